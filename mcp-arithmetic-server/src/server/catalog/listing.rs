use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::OnceLock;

use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::{RawJson, Revision};

pub(crate) trait ListItem {
    /// The name of the list result's member that contains items of this type.
    const MEMBER: &str;
    /// The name of this item type in error messages.
    const KIND: &str;

    fn key(&self) -> &str;
    fn serialize_definition(&self, revision: Revision) -> RawJson;
}

/// Implements [`ListItem`] for a type whose `definition` field has the key `$key`.
macro_rules! impl_list_item {
    ($type:ty, $member:literal, $kind:literal, $key:ident) => {
        impl super::listing::ListItem for $type {
            const MEMBER: &str = $member;
            const KIND: &str = $kind;

            fn key(&self) -> &str {
                &self.definition.$key
            }

            fn serialize_definition(&self, revision: Revision) -> RawJson {
                RawJson::from_value(&self.definition.clone().adapt_to_revision(revision))
            }
        }
    };
}
pub(super) use impl_list_item;

/// Items in insertion order, each serialized at most once per revision.
pub(crate) struct Listing<T> {
    /// Keyed by serial number, which is also the cursor, so that a removal does not shift pages.
    entries: BTreeMap<u64, Entry<T>>,
    serials: HashMap<String, u64, hashlink::DefaultHashBuilder>,
    last_serial: u64,
}

struct Entry<T> {
    item: T,
    json: [OnceLock<RawJson>; Revision::ALL.len()],
}

const CURSOR_PREFIX: &str = "from-";
/// An upper estimate of the bytes that follow the items in a response.
const TRAILER_CAPACITY: usize = 256;

impl<T: ListItem> Listing<T> {
    pub(crate) fn get(&self, key: &str) -> Option<&T> {
        Some(&self.entries.get(self.serials.get(key)?)?.item)
    }

    pub(crate) fn require_item(&self, key: &str) -> Result<&T, ErrorObject> {
        let unknown = || ErrorObject::invalid_params(format!("unknown {}: {key}", T::KIND));
        self.get(key).ok_or_else(unknown)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries.values().map(|entry| &entry.item)
    }

    pub(crate) fn insert(&mut self, item: T) {
        let serial = *self.serials.entry(item.key().into()).or_insert_with(|| {
            self.last_serial += 1;
            self.last_serial
        });
        let json = Default::default();
        self.entries.insert(serial, Entry { item, json });
    }

    pub(crate) fn remove(&mut self, key: &str) -> bool {
        (self.serials.remove(key)).is_some_and(|serial| self.entries.remove(&serial).is_some())
    }

    /// Appends one page of a [list result](https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/pagination).
    pub(crate) fn write_page(
        &self,
        cursor: Option<&str>,
        page_size: usize,
        revision: Revision,
        out: &mut Vec<u8>,
    ) -> Result<(), ErrorObject> {
        let first = cursor.map_or(Ok(0), |cursor| self.parse_cursor(cursor))?;
        let mut remaining = self.entries.range(first..);
        let page = remaining.clone().take(page_size).map(|(_, entry)| {
            entry.json[revision as usize].get_or_init(|| entry.item.serialize_definition(revision))
        });
        let page_length: usize = page.clone().map(|json| json.as_str().len() + 1).sum();
        out.reserve(page_length + TRAILER_CAPACITY);
        for part in ["{\"", T::MEMBER, "\":["] {
            out.extend_from_slice(part.as_bytes());
        }
        for (index, json) in page.enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend_from_slice(json.as_str().as_bytes());
        }
        out.push(b']');
        if let Some((next, _)) = remaining.nth(page_size) {
            write!(out, r#","nextCursor":"{CURSOR_PREFIX}{next}""#).ok();
        }
        out.push(b'}');
        Ok(())
    }

    fn parse_cursor(&self, cursor: &str) -> Result<u64, ErrorObject> {
        (cursor.strip_prefix(CURSOR_PREFIX))
            .and_then(|serial| serial.parse().ok())
            .filter(|serial| (1..=self.last_serial).contains(serial))
            .ok_or_else(|| {
                ErrorObject::invalid_params("params.cursor is not a valid cursor for this list")
            })
    }
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            serials: HashMap::default(),
            last_serial: 0,
        }
    }
}
