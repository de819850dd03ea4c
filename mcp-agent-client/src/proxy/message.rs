//! Reads and replaces single members of a message, and leaves every other byte unchanged.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use shared_protocol::Revision;
use shared_protocol::jsonrpc::{ErrorObject, Failure, Frame, Message, RequestId};
use shared_protocol::mcp::{meta_key, method};

/// What routing needs to know about a message from the client.
#[derive(Default)]
pub(super) struct ClientMessage<'a> {
    pub kind: MessageKind,
    /// The ids that responses will have: one for a request, and any number for a batch.
    pub ids: Vec<RequestId>,
    pub method: Cow<'a, str>,
    pub params: Option<&'a RawValue>,
    /// The revision in `_meta`, which only a stateless request has.
    pub version: Option<Cow<'a, str>>,
    pub progress_token: Option<&'a RawValue>,
    pub has_capabilities: bool,
    pub has_log_level: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum MessageKind {
    Request,
    /// A notification, a response, or a batch of those.
    #[default]
    OneWay,
    Batch,
    Malformed,
}

/// What routing needs to know about a message from the server, which may be invalid JSON.
pub(super) struct ServerMessage<'a> {
    pub id: Option<&'a RawValue>,
    pub method: Option<Cow<'a, str>>,
    pub params: Option<&'a RawValue>,
    pub error: Option<&'a RawValue>,
}

impl<'a> ClientMessage<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Self {
        let mut this = Self::default();
        match Frame::parse(bytes) {
            Ok(Frame::Single(Message::Request(request))) => {
                (this.kind, this.ids) = (MessageKind::Request, vec![request.id]);
                (this.method, this.params) = (request.method, request.params);
            }
            Ok(Frame::Single(Message::Notification(notification))) => {
                (this.method, this.params) = (notification.method, notification.params);
            }
            Ok(Frame::Single(_)) => {}
            Ok(Frame::Batch(members)) => {
                for member in members {
                    match Message::parse(member.get().as_bytes()) {
                        Ok(Message::Request(request)) => this.ids.push(request.id),
                        Ok(_) => continue,
                        Err(malformed) => this.ids.extend(malformed.id),
                    }
                    this.kind = MessageKind::Batch;
                }
            }
            Err(malformed) if malformed.is_response => {}
            Err(malformed) => {
                (this.kind, this.ids) = (MessageKind::Malformed, Vec::from_iter(malformed.id));
            }
        }
        let names = [
            meta_key::PROTOCOL_VERSION,
            "progressToken",
            meta_key::CLIENT_CAPABILITIES,
            meta_key::LOG_LEVEL,
        ];
        let [version, token, capabilities, level] =
            get_members(to_bytes(this.get_param("_meta")), names);
        (this.version, this.progress_token) = (version.and_then(parse_string), token);
        (this.has_capabilities, this.has_log_level) = (capabilities.is_some(), level.is_some());
        this
    }

    pub(super) fn is_request(&self, method: &str) -> bool {
        self.kind == MessageKind::Request && self.method == method
    }

    /// Whether `_meta` names a revision without sessions, or an unknown one.
    pub(super) fn is_stateless(&self) -> bool {
        (self.version.as_deref())
            .is_some_and(|name| !Revision::from_name(name).is_some_and(Revision::has_handshake))
    }

    /// The id of a single message.
    pub(super) fn get_id(&self) -> Option<RequestId> {
        let is_single = self.kind != MessageKind::Batch;
        self.ids.first().filter(|_| is_single).cloned()
    }

    pub(super) fn get_param(&self, name: &str) -> Option<&'a RawValue> {
        get_member(self.params, name)
    }

    /// The value that `Mcp-Name` mirrors.
    pub(super) fn get_name(&self) -> Option<Cow<'a, str>> {
        parse_string(self.get_param(method::get_name_param(&self.method)?)?)
    }

    /// The request that this message cancels.
    pub(super) fn get_cancelled_id(&self) -> Option<RequestId> {
        (self.kind == MessageKind::OneWay && self.method == method::CANCELLED).then_some(())?;
        RequestId::from_json(self.get_param("requestId")?)
    }
}

impl<'a> ServerMessage<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Self {
        let [id, method, params, error] = get_members(bytes, ["id", "method", "params", "error"]);
        Self {
            id,
            method: method.and_then(parse_string),
            params,
            error: error.filter(|error| error.get() != "null"),
        }
    }

    pub(super) fn get_error_code(&self) -> Option<i64> {
        get_member(self.error, "code")?.get().parse().ok()
    }

    /// The id of the request that this message answers.
    pub(super) fn get_response_id(&self) -> Option<RequestId> {
        RequestId::from_json(self.id.filter(|_| self.method.is_none())?)
    }
}

/// Returns the ids of the requests that a response or a batch of responses answers.
pub(super) fn list_response_ids(bytes: &[u8]) -> Vec<RequestId> {
    let get_id = |bytes| ServerMessage::parse(bytes).get_response_id();
    if !bytes.trim_ascii_start().starts_with(b"[") {
        return Vec::from_iter(get_id(bytes));
    }
    let members: Vec<&RawValue> = serde_json::from_slice(bytes).unwrap_or_default();
    let ids = members.into_iter().map(|raw| get_id(raw.get().as_bytes()));
    ids.flatten().collect()
}

/// Returns the members `names` of a JSON object. For invalid JSON, returns those before the defect.
pub(super) fn get_members<'a, const N: usize>(
    json: &'a [u8],
    names: [&str; N],
) -> [Option<&'a RawValue>; N] {
    let mut values = [None; N];
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    if !json.is_empty() {
        let visitor = MemberVisitor(&names, &mut values);
        let _ = serde_json::Deserializer::from_slice(json).deserialize_map(visitor);
    }
    values
}

pub(super) fn get_member<'a>(object: Option<&'a RawValue>, name: &str) -> Option<&'a RawValue> {
    get_members(to_bytes(object), [name])[0]
}

pub(super) fn parse_string(raw: &RawValue) -> Option<Cow<'_, str>> {
    let text = serde_json::from_str::<Text>(raw.get());
    text.ok().map(|text| text.0)
}

/// Replaces values, each of which borrows from `json`.
pub(super) fn replace_values(json: &[u8], mut edits: Vec<(&RawValue, String)>) -> Bytes {
    edits.sort_by_key(|(old, _)| old.get().as_ptr());
    let (mut edited, mut position) = (Vec::with_capacity(json.len() + 32), 0);
    for (old, new) in edits {
        let start = old.get().as_ptr().addr() - json.as_ptr().addr();
        edited.extend_from_slice(&json[position..start]);
        edited.extend_from_slice(new.as_bytes());
        position = start + old.get().len();
    }
    edited.extend_from_slice(&json[position..]);
    edited.into()
}

/// Replaces line breaks with tabs, which JSON also allows between tokens and forbids in strings.
pub(super) fn convert_to_line(message: Bytes) -> Bytes {
    if memchr::memchr2(b'\n', b'\r', &message).is_none() {
        return message;
    }
    let replace = |byte: &u8| if b"\r\n".contains(byte) { b'\t' } else { *byte };
    message.trim_ascii().iter().map(replace).collect()
}

pub(super) fn encode_id(id: &RequestId) -> String {
    serde_json::to_string(id).expect("an id is serializable")
}

pub(super) fn encode_error(id: Option<RequestId>, error: ErrorObject) -> Bytes {
    let json = serde_json::to_vec(&Failure::new(id, error));
    json.expect("an error is serializable").into()
}

fn to_bytes(raw: Option<&RawValue>) -> &[u8] {
    raw.map_or(&[], |raw| raw.get().as_bytes())
}

/// A string that is copied only if it has an escape.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct MemberVisitor<'a, 'b>(&'b [&'b str], &'b mut [Option<&'a RawValue>]);

impl<'a> Visitor<'a> for MemberVisitor<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(Text(key)) = map.next_key()? {
            match self.0.iter().position(|name| *name == key) {
                Some(index) => self.1[index] = Some(map.next_value()?),
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
