//! A received message, parsed within a memory limit.
//!
//! A parsed schema takes up to 25 times the size of its text, and a check reads each list about
//! 40 times. So the items of a list stay text, are stored once, and are parsed one at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use shared_protocol::redact::find_closing_quote;

use super::json::{format_bytes, get_elements};
use crate::client::json_defect::{DefectKind, JsonDefect, repair_json};
use crate::transport::Reservation;
use crate::{Error, ErrorKind};

/// The members of a result that contain a list, each with the member that identifies an item.
const LIST_MEMBERS: [(&str, &str); 4] = [
    ("tools", "name"),
    ("prompts", "name"),
    ("resources", "uri"),
    ("resourceTemplates", "uriTemplate"),
];

/// The limit on one parsed message without its lists, and on one parsed item.
const MAX_PARSED_BYTES: usize = 256 << 20;
/// The cost of storing a message or an item, beyond its content.
const OVERHEAD_BYTES: usize = 128;

/// Dereferences to the message's JSON, in which each list of a result is empty.
#[derive(Default)]
pub(super) struct Message {
    value: Value,
    lists: Vec<(&'static str, Vec<Arc<RawItem>>)>,
    /// The value that was replaced in order to parse the message, and an excerpt of the original text.
    pub defect: Option<Box<(JsonDefect, String)>>,
    /// For a batch, the first message owns the entire reservation.
    _reservation: Reservation,
}

/// One item of a list.
pub(super) struct RawItem {
    json: Arc<str>,
    /// The member that identifies the item, if that is a string.
    pub key: Option<Box<str>>,
    _reservation: Reservation,
}

/// The distinct items that one run has received, for each kind of list.
#[derive(Default)]
pub(super) struct ItemPool {
    items: [Mutex<ItemMap>; LIST_MEMBERS.len()],
    /// Set once messages are so large that the revisions must run sequentially to bound their memory.
    pub has_large_messages: AtomicBool,
}

/// The items of one kind of list, by their JSON text.
type ItemMap = HashMap<Arc<str>, Arc<RawItem>>;

#[derive(Debug, thiserror::Error)]
pub(super) enum ParseError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    TooLarge(#[from] Error),
}

#[derive(Deserialize)]
struct ListResponse<'a> {
    #[serde(borrow)]
    result: ListResult<'a>,
}

/// In the order of [`LIST_MEMBERS`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListResult<'a> {
    #[serde(borrow)]
    tools: Option<&'a RawValue>,
    #[serde(borrow)]
    prompts: Option<&'a RawValue>,
    #[serde(borrow)]
    resources: Option<&'a RawValue>,
    #[serde(borrow)]
    resource_templates: Option<&'a RawValue>,
}

impl Message {
    /// Parses `text`. If that requires a repair, [`Message::defect`] is set.
    pub(super) fn parse(text: &str, pool: &ItemPool) -> Result<Self, ParseError> {
        match Self::parse_strictly(text, pool) {
            Err(ParseError::Json(error)) => {
                let (repaired, defect) = repair_json(text).ok_or(error)?;
                let mut message = Self::parse_strictly(&repaired, pool)?;
                message.defect = Some(Box::new((defect, format_bytes(text.as_bytes()))));
                Ok(message)
            }
            outcome => outcome,
        }
    }

    fn parse_strictly(text: &str, pool: &ItemPool) -> Result<Self, ParseError> {
        let (mut remainder, mut position) = (Cow::Borrowed(""), 0);
        let (mut lists, mut item_count) = (Vec::new(), 0);
        for (list_index, array) in find_lists(text) {
            let start = array.as_ptr().addr() - text.as_ptr().addr();
            remainder.to_mut().extend([&text[position..start], "[]"]);
            position = start + array.len();
            let items = pool.insert_all(list_index, array)?;
            item_count += items.len();
            lists.push((LIST_MEMBERS[list_index].0, items));
        }
        remainder += &text[position..];
        let size = estimate_parsed_size(&remainder)? + item_count * size_of::<Arc<RawItem>>();
        let reservation = Reservation::new(size + OVERHEAD_BYTES)?;
        let mut message = Self {
            value: serde_json::from_str(&remainder)?,
            lists,
            defect: None,
            _reservation: reservation,
        };
        message.move_lists_to_pool(pool)?;
        Ok(message)
    }

    /// Returns the messages of a batch, or `Err(self)` if it is not an array.
    pub(super) fn split_batch(self, pool: &ItemPool) -> Result<Vec<Self>, Self> {
        let Value::Array(batch) = self.value else {
            return Err(self);
        };
        let mut reservation = self._reservation;
        let convert = |value| {
            let mut message = Self::from(value);
            message._reservation = std::mem::take(&mut reservation);
            // Past the memory limit, the list stays in the message and reads as empty.
            message.move_lists_to_pool(pool).ok();
            message
        };
        Ok(batch.into_iter().map(convert).collect())
    }

    pub(super) fn value_mut(&mut self) -> &mut Value {
        &mut self.value
    }

    pub(super) fn get_items(&self, member: &str) -> &[Arc<RawItem>] {
        let list = self.lists.iter().find(|(name, _)| *name == member);
        list.map_or(&[], |(_, items)| items)
    }

    /// Returns the message with enough leading items of each list to fill `bytes` of text.
    pub(super) fn expand_lists(&self, bytes: usize) -> Cow<'_, Value> {
        let mut expanded = Cow::Borrowed(&self.value);
        for (member, items) in &self.lists {
            let mut length = 0;
            let first_items = items.iter().take_while(|item| {
                length += item.len();
                length - item.len() < bytes
            });
            if let Some(list) = expanded.to_mut().pointer_mut(&format!("/result/{member}")) {
                *list = first_items.map(|item| item.parse_json()).collect();
            }
        }
        expanded
    }

    /// Moves the lists that [`find_lists`] misses: in a batch, or beside a repeated member.
    fn move_lists_to_pool(&mut self, pool: &ItemPool) -> Result<(), ParseError> {
        for (list_index, (member, _)) in LIST_MEMBERS.into_iter().enumerate() {
            let result = self.value.get_mut("result");
            let list = result.and_then(|result| result.get_mut(member));
            if let Some(list) = list.filter(|list| !get_elements(list).is_empty()) {
                self.lists
                    .push((member, pool.insert_all(list_index, &list.to_string())?));
                *list = Value::Array(Vec::new());
            }
        }
        Ok(())
    }
}

impl From<Value> for Message {
    fn from(value: Value) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }
}

impl Deref for Message {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl RawItem {
    pub(super) fn parse_json(&self) -> Value {
        serde_json::from_str(&self.json).expect("the item was parsed before it was stored")
    }

    /// The length of its JSON.
    pub(super) fn len(&self) -> usize {
        self.json.len()
    }
}

impl ItemPool {
    fn insert_all(&self, list_index: usize, array: &str) -> Result<Vec<Arc<RawItem>>, ParseError> {
        // Reserves memory for the two vectors below while they grow.
        let max_item_count = memchr::memchr_iter(b',', array.as_bytes()).count() + 1;
        let _vectors = Reservation::new(max_item_count * 3 * size_of::<&RawValue>())?;
        let items: Vec<&RawValue> = serde_json::from_str(array)?;
        let mut pool = self.items[list_index].lock();
        let insert = |json: &str| {
            if let Some(item) = pool.get(json) {
                return Ok(Arc::clone(item));
            }
            estimate_parsed_size(json)?;
            let key = serde_json::from_str::<Value>(json)?[LIST_MEMBERS[list_index].1]
                .as_str()
                .map(Box::<str>::from);
            let size = json.len() + key.as_deref().map_or(0, str::len) + OVERHEAD_BYTES;
            let item = Arc::new(RawItem {
                _reservation: Reservation::new(size)?,
                json: json.into(),
                key,
            });
            pool.insert(Arc::clone(&item.json), Arc::clone(&item));
            Ok(item)
        };
        items.into_iter().map(RawValue::get).map(insert).collect()
    }
}

/// Parses a server's JSON without a memory reservation, unless it exceeds [`MAX_PARSED_BYTES`].
/// Lone surrogates are replaced as in a message, so that the two compare equal.
pub(super) fn parse_value(text: &str) -> Result<Value, ParseError> {
    estimate_parsed_size(text)?;
    let parse_repaired = |error| match repair_json(text) {
        Some((repaired, defect)) if defect.kind == DefectKind::LoneSurrogate => {
            serde_json::from_str(&repaired)
        }
        _ => Err(error),
    };
    Ok(serde_json::from_str(text).or_else(parse_repaired)?)
}

/// Returns the arrays in the result of `text`, in order of position, each with its index in [`LIST_MEMBERS`].
fn find_lists(text: &str) -> Vec<(usize, &str)> {
    let may_have_list = ["\"tools\"", "\"prompts\"", "\"resource"]
        .iter()
        .any(|name| text.contains(name));
    // serde would read a batch as the fields of a struct.
    let is_object = text.trim_ascii_start().starts_with('{');
    let response = (may_have_list && is_object).then(|| serde_json::from_str(text));
    let Some(Ok(ListResponse { result })) = response else {
        return Vec::new();
    };
    let members = [
        result.tools,
        result.prompts,
        result.resources,
        result.resource_templates,
    ];
    let mut lists: Vec<_> = (members.into_iter().enumerate())
        .filter_map(|(index, member)| Some((index, member?.get())))
        .filter(|(_, json)| json.starts_with('['))
        .collect();
    lists.sort_by_key(|(_, json)| json.as_ptr());
    lists
}

/// Returns an upper estimate of the memory that `text` takes as a [`Value`]. Fails if that exceeds
/// [`MAX_PARSED_BYTES`].
fn estimate_parsed_size(text: &str) -> Result<usize, Error> {
    // A container allocates room for four entries at once, and doubles as it grows.
    const ENTRY_BYTES: usize =
        2 * (size_of::<Value>() + size_of::<String>() + 2 * size_of::<usize>());
    let (mut size, mut rest) = (text.len(), text.as_bytes());
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'{' | b'[' => size += 2 * ENTRY_BYTES,
            b',' => size += ENTRY_BYTES,
            b'"' => {
                let start = text.len() - rest.len() - 1;
                rest = rest
                    .get(find_closing_quote(rest, 0, b'"') + 1..)
                    .unwrap_or_default();
                if is_raw_value_token(&text[start..text.len() - rest.len()]) {
                    let message = format!("a message has the reserved string {RAW_VALUE_TOKEN}");
                    return Err(Error::new(ErrorKind::Protocol, message));
                }
            }
            _ => {}
        }
    }
    let message = "a message would take over 256 MiB when parsed";
    (size <= MAX_PARSED_BYTES).ok_or_else(|| Error::new(ErrorKind::Protocol, message))?;
    Ok(size)
}

/// serde_json parses the string under this key as JSON, which the estimate would miss.
const RAW_VALUE_TOKEN: &str = "$serde_json::private::RawValue";

fn is_raw_value_token(quoted: &str) -> bool {
    (quoted.starts_with("\"$s") && quoted.len() > RAW_VALUE_TOKEN.len()
        || quoted.starts_with("\"$\\")
        || quoted.starts_with("\"\\u0024"))
        && serde_json::from_str::<String>(quoted).is_ok_and(|text| text == RAW_VALUE_TOKEN)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stores_items_once_and_expands_to_original() {
        let pool = ItemPool::default();
        let original = json!({"id": 1, "result": {
            "resourceTemplates": [{"uriTemplate": "a://{b}"}],
            "tools": [{"name": "add"}, 7],
            "prompts": "none",
        }});
        let first = Message::parse(&original.to_string(), &pool).unwrap();
        let batch = Message::parse(&json!([original]).to_string(), &pool).unwrap();
        let second = batch.split_batch(&pool).ok().unwrap().remove(0);
        for message in [&first, &second] {
            let keys = message
                .get_items("tools")
                .iter()
                .map(|item| item.key.as_deref());
            assert_eq!(Vec::from_iter(keys), [Some("add"), None]);
            assert_eq!(message["result"]["tools"], json!([]));
            assert_eq!(*message.expand_lists(usize::MAX), original);
        }
        assert!(Arc::ptr_eq(
            &first.get_items("tools")[0],
            &second.get_items("tools")[0]
        ));
    }

    #[test]
    fn limits_size_by_structure_not_string_content() {
        let elements = "{},".repeat(1 << 20);
        let error = parse_value(&format!("[{elements}0]")).unwrap_err();
        assert!(matches!(error, ParseError::TooLarge(_)), "{error}");
        assert!(parse_value(r#"{"\u0024serde_json::private::RawValue": "[0]"}"#).is_err());
        assert!(parse_value(&format!(r#"["\"{elements}"]"#)).is_ok());
    }
}
