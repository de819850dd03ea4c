//! Renders the part of the traffic that a finding shows.

use std::borrow::Cow;

use http::HeaderMap;
use http::header::{AUTHORIZATION, CONTENT_TYPE, ORIGIN, WWW_AUTHENTICATE};
use serde_json::Value;
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::headers;
use shared_protocol::mcp::method;
use shared_protocol::redact::MASK;

use super::exchange::{Exchange, MessageEntry};
use super::json::{EXCERPT_BYTES, format_bytes, format_json};
use super::message::Message;
use super::request::UNKNOWN_NAME;

/// The traffic that a verdict is based on.
pub(super) trait EvidenceSource {
    fn to_evidence(&self) -> Evidence;

    /// Returns the name of the tool that the traffic concerns.
    fn get_tool(&self) -> Option<&str> {
        None
    }
}

/// The part of a server's message at a JSON pointer.
pub(super) struct MessagePart<'a, T>(&'a T, String);

/// Received bytes, and the exchange that they belong to.
pub(super) struct RawBytes<'a>(pub Option<&'a Exchange>, pub &'a [u8]);

impl Exchange {
    /// Selects the part of the response at `pointer` as evidence.
    pub(super) fn select_part(&self, pointer: impl Into<String>) -> MessagePart<'_, Self> {
        MessagePart(self, pointer.into())
    }
}

impl MessageEntry {
    /// Selects the part of the message at `pointer` as evidence.
    pub(super) fn select_part(&self, pointer: impl Into<String>) -> MessagePart<'_, Self> {
        MessagePart(self, pointer.into())
    }
}

impl Message {
    pub(super) fn format_excerpt(&self) -> String {
        format_json(&self.expand_lists(EXCERPT_BYTES))
    }
}

impl<T: EvidenceSource> EvidenceSource for &T {
    fn to_evidence(&self) -> Evidence {
        T::to_evidence(self)
    }

    fn get_tool(&self) -> Option<&str> {
        T::get_tool(self)
    }
}

impl EvidenceSource for Evidence {
    fn to_evidence(&self) -> Evidence {
        self.clone()
    }
}

impl EvidenceSource for Exchange {
    fn to_evidence(&self) -> Evidence {
        let replies = self.replies.iter().map(|reply| reply.format_excerpt());
        match self.replies.is_empty() {
            true => build_evidence(self, format_bytes(&self.body)),
            false => build_evidence(self, Vec::from_iter(replies).join("\n")),
        }
    }

    fn get_tool(&self) -> Option<&str> {
        get_called_tool(self.request())
    }
}

impl EvidenceSource for MessagePart<'_, Exchange> {
    fn to_evidence(&self) -> Evidence {
        match self.0.reply() {
            Some(reply) => build_evidence(self.0, format_part(reply, &self.1)),
            None => self.0.to_evidence(),
        }
    }

    fn get_tool(&self) -> Option<&str> {
        (self.0.get_tool()).or_else(|| get_listed_tool(self.0.reply()?, &self.1))
    }
}

impl EvidenceSource for MessageEntry {
    fn to_evidence(&self) -> Evidence {
        self.select_part("").to_evidence()
    }

    fn get_tool(&self) -> Option<&str> {
        get_called_tool(self.request()?)
    }
}

impl EvidenceSource for MessagePart<'_, MessageEntry> {
    fn to_evidence(&self) -> Evidence {
        let Self(entry, pointer) = self;
        let part = format_part(&entry.message, pointer);
        let (sent, received) = match entry.is_from_server {
            true => (entry.request().map(format_json).unwrap_or_default(), part),
            false => (part, String::new()),
        };
        Evidence { sent, received }
    }

    fn get_tool(&self) -> Option<&str> {
        (self.0.get_tool()).or_else(|| get_listed_tool(&self.0.message, &self.1))
    }
}

impl EvidenceSource for RawBytes<'_> {
    fn to_evidence(&self) -> Evidence {
        let (sent, received) = (String::new(), format_bytes(self.1));
        match self.0 {
            Some(exchange) => build_evidence(exchange, received),
            None => Evidence { sent, received },
        }
    }
}

/// Returns the tool of a `tools/call` request, unless the checker made up its name.
fn get_called_tool(request: &Value) -> Option<&str> {
    let name = request["params"]["name"].as_str()?;
    (request["method"] == method::TOOLS_CALL && name != UNKNOWN_NAME).then_some(name)
}

/// Returns the name of the list item that contains `pointer`, if that item is a tool.
fn get_listed_tool<'a>(message: &'a Message, pointer: &str) -> Option<&'a str> {
    let index = pointer.strip_prefix("/result/tools/")?.split('/').next()?;
    let item = message
        .get_items("tools")
        .get(index.parse::<usize>().ok()?)?;
    item.key.as_deref()
}

/// Formats the value at `pointer`, or its closest existing ancestor.
fn format_part(message: &Message, pointer: &str) -> String {
    let find_item = || {
        let mut tokens = pointer.strip_prefix("/result/")?.split('/');
        let (member, index) = (tokens.next()?, tokens.next()?.parse::<usize>().ok()?);
        let item = message.get_items(member).get(index)?.parse_json();
        Some((format!("/result/{member}/{index}"), Cow::Owned(item)))
    };
    let (prefix, root) =
        find_item().unwrap_or_else(|| (String::new(), message.expand_lists(EXCERPT_BYTES)));
    let mut pointer = pointer.strip_prefix(&prefix).unwrap_or_default();
    let value = loop {
        match root.pointer(pointer) {
            Some(value) => break value,
            None => pointer = pointer.rsplit_once('/').map_or("", |(parent, _)| parent),
        }
    };
    match format!("{prefix}{pointer}") {
        location if location.is_empty() => format_json(value),
        location => format!("{location}: {}", format_json(value)),
    }
}

/// Pairs `received` with the exchange's request, and adds the HTTP heads.
fn build_evidence(exchange: &Exchange, received: String) -> Evidence {
    let (request, mut sent) = (&exchange.sent, format_bytes(&exchange.sent.to_body()));
    let Some(head) = &exchange.head else {
        if sent.is_empty() {
            sent = request.http_method.to_string();
        }
        return Evidence { sent, received };
    };
    let path = request.url.as_ref().map_or("", |url| url.path());
    let request_line = format!("{} {path}", request.http_method);
    Evidence {
        sent: format_http_message(request_line.trim_end(), &request.headers, &sent),
        received: format_http_message(&format!("HTTP {}", head.status), &head.headers, &received),
    }
}

/// Includes only the headers that some rule covers.
fn format_http_message(start_line: &str, header_map: &HeaderMap, body: &str) -> String {
    let standard_names = [CONTENT_TYPE, ORIGIN, WWW_AUTHENTICATE, AUTHORIZATION];
    let mut text = start_line.to_owned();
    for (name, value) in header_map {
        let is_mcp = name.as_str().starts_with("mcp-") || name == headers::LAST_EVENT_ID;
        if name == headers::SESSION_ID {
            text += &format!("\n{name}: {MASK}");
        } else if is_mcp || standard_names.contains(name) {
            text += &format!("\n{name}: {}", format_bytes(value.as_bytes()));
        }
    }
    format!("{text}\n\n{body}").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn formats_closest_ancestor_of_missing_member() {
        let reply = json!({"result": {"tools": [{"name": "private"}, {"title": "t"}]}});
        let reply = Message::parse(&reply.to_string(), &Default::default()).unwrap();
        let part = format_part(&reply, "/result/tools/1/name");
        assert_eq!(part, r#"/result/tools/1: {"title":"t"}"#);
    }
}
