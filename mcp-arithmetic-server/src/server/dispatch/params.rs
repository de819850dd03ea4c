//! Single-pass, zero-copy parsing of a request and the params that routing needs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use serde_json::value::RawValue;
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::{ErrorObject, RequestId};
use shared_protocol::mcp::{LoggingLevel, ProgressToken, meta_key, method};

use crate::server::capability::DeclaredCapabilities;
use crate::server::config::Config;

pub(super) struct ParsedRequest<'a> {
    pub id: RequestId,
    pub method: Cow<'a, str>,
    pub params: Params<'a>,
    /// The complete serialized message.
    pub bytes: &'a [u8],
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params<'a> {
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
    name: Option<BorrowedString<'a>>,
    uri: Option<BorrowedString<'a>>,
    task_id: Option<BorrowedString<'a>>,
    arguments: Option<&'a RawValue>,
    pub cursor: Option<BorrowedString<'a>>,
    pub protocol_version: Option<BorrowedString<'a>>,
    pub capabilities: Option<DeclaredCapabilities>,
    pub client_info: Option<ClientInfo<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object as _meta")]
pub(super) struct Meta<'a> {
    #[serde(borrow, rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<BorrowedString<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<DeclaredCapabilities>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientInfo")]
    pub client: Option<ClientInfo<'a>>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<LoggingLevel>,
    #[serde(rename = "progressToken")]
    pub progress_token: Option<ProgressToken>,
    pub traceparent: Option<BorrowedString<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a name")]
pub(super) struct ClientInfo<'a> {
    #[serde(borrow)]
    pub name: BorrowedString<'a>,
}

/// serde borrows a `Cow` only when it is the field's exact type, not inside an `Option`.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct BorrowedString<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> ParsedRequest<'a> {
    /// Parses a well-formed request. Returns `None` for any other input, which `Frame::parse`
    /// then classifies at the cost of a second pass over the params.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            jsonrpc: &'a str,
            #[serde(deserialize_with = "deserialize_simple_id")]
            id: RequestId,
            method: &'a str,
            #[serde(borrow, default, deserialize_with = "deserialize_object")]
            params: Params<'a>,
        }

        let text = str::from_utf8(bytes).ok();
        let text = text.filter(|text| text.starts_with('{'))?;
        let envelope: Envelope = serde_json::from_str(text).ok()?;
        (envelope.jsonrpc == "2.0").then_some(Self {
            id: envelope.id,
            method: envelope.method.into(),
            params: envelope.params,
            bytes,
        })
    }
}

impl<'a> Params<'a> {
    pub(super) fn meta(&self) -> &Meta<'a> {
        self.meta.as_ref().unwrap_or(&NO_META)
    }

    /// Returns the tool name, prompt name, resource URI or task id that a request for `method` refers to.
    pub(super) fn get_subject(&self, method: &str) -> Result<&str, ErrorObject> {
        let (member, value) = match method::get_name_param(method) {
            Some("name") => ("name", &self.name),
            Some("taskId") => ("taskId", &self.task_id),
            _ => ("uri", &self.uri),
        };
        require_param(member, value.as_deref())
    }

    pub(super) fn get_arguments(&self) -> Result<&'a RawValue, ErrorObject> {
        match self.arguments {
            None => Ok(serde_json::from_str("{}").expect("an empty object is valid JSON")),
            Some(arguments) if arguments.get().starts_with('{') => Ok(arguments),
            Some(_) => Err(ErrorObject::invalid_params(
                "params.arguments must be an object",
            )),
        }
    }
}

impl Deref for BorrowedString<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Removes the members of `params` that are defined only for other methods or revisions, because
/// such members may have any type.
pub(super) fn filter_params(params: &RawValue, method: &str, config: &Config) -> Option<RawJson> {
    type Object<'a> = BTreeMap<String, &'a RawValue>;

    let mut members: Object = serde_json::from_str(params.get()).ok()?;
    let meta =
        (members.get("_meta")).and_then(|meta| serde_json::from_str::<Object>(meta.get()).ok());
    let version = meta.and_then(|meta| {
        serde_json::from_str::<String>(meta.get(meta_key::PROTOCOL_VERSION)?.get()).ok()
    });
    if let Some(unknown) = version.filter(|version| config.find_revision(version).is_none()) {
        let params = json!({ "_meta": { meta_key::PROTOCOL_VERSION: unknown } });
        return Some(RawJson::from_value(&params));
    }
    let defined: &[_] = match method {
        method::INITIALIZE => &["protocolVersion", "capabilities", "clientInfo"],
        method::TOOLS_CALL | method::PROMPTS_GET => &["name", "arguments"],
        method::RESOURCES_READ | method::RESOURCES_SUBSCRIBE | method::RESOURCES_UNSUBSCRIBE => {
            &["uri"]
        }
        method::TOOLS_LIST
        | method::PROMPTS_LIST
        | method::RESOURCES_LIST
        | method::RESOURCES_TEMPLATES_LIST => &["cursor"],
        _ if method::is_task_method(method) => &["taskId"],
        _ => &[],
    };
    members.retain(|name, _| name == "_meta" || defined.contains(&name.as_str()));
    Some(RawJson::from_value(&members))
}

pub(super) fn require_param<T>(member: &str, value: Option<T>) -> Result<T, ErrorObject> {
    value.ok_or_else(|| ErrorObject::invalid_params(format!("params.{member} is missing")))
}

/// Deserializes the common id types directly, avoiding the two passes of a `RawValue`.
fn deserialize_simple_id<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<RequestId, D::Error> {
    struct IdVisitor;

    impl Visitor<'_> for IdVisitor {
        type Value = RequestId;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a small integer or a string")
        }

        fn visit_u64<E: de::Error>(self, id: u64) -> Result<RequestId, E> {
            id.try_into().map(RequestId::Integer).map_err(E::custom)
        }

        fn visit_str<E>(self, id: &str) -> Result<RequestId, E> {
            Ok(id.into())
        }
    }

    deserializer.deserialize_any(IdVisitor)
}

/// Accepts only an object; a derived struct would also accept a positional array.
fn deserialize_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Params<'de>, D::Error> {
    struct ObjectVisitor;

    impl<'de> Visitor<'de> for ObjectVisitor {
        type Value = Params<'de>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            Params::deserialize(MapAccessDeserializer::new(map))
        }
    }

    deserializer.deserialize_map(ObjectVisitor)
}

static NO_META: Meta = Meta {
    version: None,
    capabilities: None,
    client: None,
    log_level: None,
    progress_token: None,
    traceparent: None,
};
