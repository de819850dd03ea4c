//! Serde encodings of the transcript's fields.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Transcript;

/// Bytes as a string if they are valid UTF-8, and otherwise as `{"base64": "..."}`.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Payload {
    Text(String),
    Binary { base64: String },
}

impl Payload {
    fn from_bytes(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::Binary {
                base64: BASE64_STANDARD.encode(bytes),
            },
        }
    }

    fn into_bytes<E: Error>(self) -> Result<Vec<u8>, E> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Binary { base64 } => BASE64_STANDARD.decode(base64).map_err(E::custom),
        }
    }
}

pub(super) fn deserialize_version<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    match u32::deserialize(input)? {
        Transcript::VERSION => Ok(Transcript::VERSION),
        version => Err(D::Error::custom(format_args!(
            "unsupported transcript version {version}: expected {}",
            Transcript::VERSION
        ))),
    }
}

pub(super) mod payload {
    use super::*;

    pub(crate) fn serialize<S: Serializer>(bytes: &Bytes, output: S) -> Result<S::Ok, S::Error> {
        Payload::from_bytes(bytes).serialize(output)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Bytes, D::Error> {
        Ok(Payload::deserialize(input)?.into_bytes()?.into())
    }
}

/// Headers as `[name, value]` pairs, which preserves repeated names.
pub(super) mod headers {
    use http::{HeaderMap, HeaderName};

    use super::*;

    pub(crate) fn serialize<S: Serializer>(
        headers: &HeaderMap,
        output: S,
    ) -> Result<S::Ok, S::Error> {
        let pairs = headers.iter();
        output.collect_seq(
            pairs.map(|(name, value)| (name.as_str(), Payload::from_bytes(value.as_bytes()))),
        )
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<HeaderMap, D::Error> {
        let mut headers = HeaderMap::new();
        for (name, value) in Vec::<(String, Payload)>::deserialize(input)? {
            let name = HeaderName::try_from(name).map_err(D::Error::custom)?;
            let value = value.into_bytes()?.try_into().map_err(D::Error::custom)?;
            headers.try_append(name, value).map_err(D::Error::custom)?;
        }
        Ok(headers)
    }
}
