//! [Pagination](https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/pagination) of list methods.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use shared_protocol::{RawJson, jsonrpc::code, mcp::method};

use super::{Client, Error, ErrorKind, ServerDescription, outgoing::Call, repair};
use crate::transport::MAX_MESSAGE_BYTES;

/// The maximum number of pages in one list.
pub const MAX_PAGES: usize = 1000;

/// Bounds memory, since [`MAX_PAGES`] pages of the maximum size would exhaust it.
const MAX_LIST_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// The maximum number of sessions in which one listing is attempted.
const MAX_SESSION_ATTEMPTS: usize = 4;

/// The items of one page, and its `nextCursor`.
type Page = (Vec<Box<RawValue>>, Option<Value>);

/// The unparsed items from all pages of a list.
pub(crate) struct Listing {
    pub items: Vec<Box<RawValue>>,
    /// Set if pagination stopped at a cursor cycle, so that items may be missing.
    pub cursor_error: Option<Error>,
}

impl Client {
    /// Returns the unparsed items from all pages of a list method, such as `tools/list`.
    pub async fn list_raw(&self, method: &str) -> Result<Vec<Box<RawValue>>, Error> {
        let listing = self.read_listing(method).await?;
        if let Some(error) = listing.cursor_error {
            self.0
                .context
                .emit_warning(format_args!("{}", error.message()));
        }
        Ok(listing.items)
    }

    /// Like [`Client::list_raw`], but leaves a cursor cycle to the caller.
    pub(crate) async fn read_listing(&self, method: &str) -> Result<Listing, Error> {
        let context = &self.0.context;
        let outcome = match self.fetch_list(method).await {
            // A cursor can become stale, especially one from a cached page.
            Err(error) if error.rpc_code() == Some(code::INVALID_PARAMS) => {
                context.cache.invalidate();
                self.fetch_list(method).await
            }
            outcome => outcome,
        };
        outcome.map_err(|error| context.add_location(error, method))
    }

    /// Skips, with a warning, each item that lacks the member `key`.
    pub(super) async fn list_items<T: DeserializeOwned>(
        &self,
        method: &str,
        key: &str,
    ) -> Result<Vec<T>, Error> {
        let items = self.list_raw(method).await?;
        let decode = |item: Box<RawValue>| self.decode_item(method, &item, key);
        Ok(items.into_iter().filter_map(decode).collect())
    }

    pub(super) fn decode_item<T: DeserializeOwned>(
        &self,
        method: &str,
        item: &RawValue,
        key: &str,
    ) -> Option<T> {
        let context = &self.0.context;
        repair::decode_json(item)
            .or_else(|_| repair::decode_valid_members(&repair::decode_json(item)?, &[key]))
            .inspect_err(|_| {
                let item = context.format_excerpt(item.get().as_bytes());
                context.emit_warning(format_args!(
                    "{method}: skipped an item without a valid `{key}`: {item}"
                ));
            })
            .ok()
    }

    async fn fetch_list(&self, method: &str) -> Result<Listing, Error> {
        for _ in 0..MAX_SESSION_ATTEMPTS {
            if let Some(listing) = self.fetch_pages(method).await? {
                return Ok(listing);
            }
        }
        Err(Error::protocol(format!(
            "{MAX_SESSION_ATTEMPTS} consecutive sessions expired before the last page"
        )))
    }

    /// Returns `None` if the session expires midway, because a cursor is valid only in its session.
    async fn fetch_pages(&self, method: &str) -> Result<Option<Listing>, Error> {
        let mut cursor_session: Option<Arc<ServerDescription>> = None;
        let (mut items, mut seen, mut bytes) = (Vec::new(), HashSet::new(), 0);
        let (mut params, mut cursors) = (String::new(), HashSet::new());
        let is_replaced = |session: &Arc<_>| !Arc::ptr_eq(session, &self.server());
        for _ in 0..MAX_PAGES {
            let call = Call {
                required_session: cursor_session.as_deref(),
                ..Call::new(method, &params)
            };
            let result: Box<RawValue> = match self.execute_call(call).await {
                Err(_) if cursor_session.as_ref().is_some_and(is_replaced) => return Ok(None),
                // Some servers return `"nextCursor": ""` on the last page, and then reject that cursor.
                Err(error) if params == r#""cursor":"""# && error.kind() == ErrorKind::Rejected => {
                    return Ok(Some(Listing {
                        items,
                        cursor_error: None,
                    }));
                }
                result => result?,
            };
            bytes += result.get().len();
            if bytes > MAX_LIST_BYTES {
                let message = format!("the list exceeds the limit of {} MiB", MAX_LIST_BYTES >> 20);
                return Err(Error::protocol(message));
            }
            let (page, next_cursor) = self.parse_page(method, &result)?;
            let previous_count = items.len();
            let page = page.into_iter();
            items.extend(page.filter(|item| seen.insert(item.get().to_owned())));
            let Some(cursor) = next_cursor else {
                return Ok(Some(Listing {
                    items,
                    cursor_error: None,
                }));
            };
            params = format!(r#""cursor":{}"#, json!(cursor));
            cursor_session = cursor_session
                .or(Some(self.server()).filter(|server| server.revision.has_sessions()));
            // A repeated cursor with no new items indicates a cycle.
            if !cursors.insert(params.clone()) && items.len() == previous_count {
                let message =
                    format!("{method}: the server repeated a `nextCursor`, so pagination stopped");
                let cursor_error = (cursor != "").then(|| Error::protocol(message));
                return Ok(Some(Listing {
                    items,
                    cursor_error,
                }));
            }
        }
        let message = format!("the list exceeds the limit of {MAX_PAGES} pages");
        Err(Error::protocol(message))
    }

    fn parse_page(&self, method: &str, result: &RawValue) -> Result<Page, Error> {
        if result.get().starts_with('[') {
            return Ok((repair::decode_json(result)?, None));
        }
        let key = match method {
            method::RESOURCES_TEMPLATES_LIST => "resourceTemplates",
            other => other.trim_end_matches("/list"),
        };
        let members: HashMap<String, RawJson> = repair::decode_json(result)?;
        let is_array = |value: &RawJson| value.as_str().starts_with('[');
        let items: Option<_> = match members.get(key) {
            Some(items) => repair::decode_json(&items.0)?,
            // A missing `key` means an empty list, unless the result has an array under another name.
            None if !members.values().any(is_array) => None,
            None => {
                let excerpt = self.0.context.format_excerpt(result.get().as_bytes());
                let message = format!("the result has no `{key}`: {excerpt}");
                return Err(Error::protocol(message));
            }
        };
        let cursor = members.get("nextCursor");
        let cursor = cursor.and_then(|cursor| cursor.decode_value::<Value>().ok());
        let next_cursor = cursor.filter(|cursor| cursor.is_string() || cursor.is_number());
        Ok((items.unwrap_or_default(), next_cursor))
    }
}
