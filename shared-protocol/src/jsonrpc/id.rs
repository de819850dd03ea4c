use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// A string or an integer of any size. Serialization preserves the received type and value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RequestId {
    /// An integer that fits `i64`.
    Integer(i64),
    /// The JSON text of an integer that overflows `i64`, or has a notation such as `1.0`.
    Digits(Box<str>),
    /// A string.
    String(String),
}

impl RequestId {
    /// Parses an id. Returns `None` unless `raw` is a string or an integer.
    pub fn from_json(raw: &RawValue) -> Option<Self> {
        let text = raw.get();
        if text.starts_with('"') {
            return serde_json::from_str(text).ok().map(Self::String);
        }
        if let Ok(integer) = text.parse() {
            return Some(Self::Integer(integer));
        }
        is_integer(text).then(|| Self::Digits(text.into()))
    }
}

/// Inspects only the notation, because evaluating a number such as `7e9999` is expensive.
fn is_integer(json: &str) -> bool {
    if !json.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return false;
    }
    let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
    let fraction_length = mantissa
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    let digits = mantissa.bytes().filter(u8::is_ascii_digit);
    let trailing_zeros = digits.rev().position(|digit| digit != b'0');
    trailing_zeros.is_none_or(|zeros| {
        (exponent.parse::<f64>())
            .is_ok_and(|exponent| exponent + zeros as f64 >= fraction_length as f64)
    })
}

impl From<i64> for RequestId {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<String> for RequestId {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<&str> for RequestId {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

/// Quotes strings, to distinguish `1` from `"1"`.
impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Digits(digits) => digits.fmt(f),
            Self::String(text) => write!(f, "{text:?}"),
        }
    }
}

impl Serialize for RequestId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Integer(integer) => serializer.serialize_i64(*integer),
            Self::Digits(digits) => serde_json::from_str::<&RawValue>(digits)
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
        }
    }
}

impl<'de> Deserialize<'de> for RequestId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Box::<RawValue>::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("expected a string or an integer"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_integer_id_in_any_notation() {
        let is_id = |json| RequestId::from_json(serde_json::from_str(json).unwrap()).is_some();
        for json in ["1.0", "-0.00", "0e-9", "1.5E1", "100e-2", "7e99999999999"] {
            assert!(is_id(json), "{json}");
        }
        for json in ["1.5", "1.25e1", "100e-3", "1e-99999999999", "true", "[1]"] {
            assert!(!is_id(json), "{json}");
        }
    }
}
