use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::jsonrpc::code;

/// A revision of the MCP specification, ordered by date. Its predicates describe the differences between revisions.
#[non_exhaustive]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Revision {
    /// The first revision, with the HTTP+SSE transport.
    V2024_11_05,
    /// Adds Streamable HTTP, authorization and batches.
    V2025_03_26,
    /// Adds structured tool output and elicitation, and removes batches.
    V2025_06_18,
    /// Adds icons, URL mode elicitation and experimental tasks.
    V2025_11_25,
    /// The first stateless revision.
    V2026_07_28,
}

/// A string that is not the name of a known [`Revision`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown revision {0:?}; expected one of {names}", names = Revision::ALL.map(Revision::as_str).join(", "))]
#[non_exhaustive]
pub struct UnknownRevision(pub String);

impl Revision {
    /// Every revision, oldest first.
    pub const ALL: [Self; 5] = [
        Self::V2024_11_05,
        Self::V2025_03_26,
        Self::V2025_06_18,
        Self::V2025_11_25,
        Self::V2026_07_28,
    ];
    /// The latest revision.
    pub const LATEST: Self = Self::V2026_07_28;
    /// The latest handshake revision.
    pub const LATEST_WITH_HANDSHAKE: Self = Self::V2025_11_25;
    /// The revision of an HTTP request that has neither `MCP-Protocol-Version` nor a session.
    pub const HTTP_DEFAULT: Self = Self::V2025_03_26;

    /// Returns the revision's name, such as `2025-03-26`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Returns the revision called `name`, if it is known.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .rfind(|revision| revision.as_str() == name)
    }

    /// Returns the URL of `page` in this revision, such as `basic/lifecycle#initialization`.
    pub fn format_spec_url(self, page: &str) -> String {
        format!("https://modelcontextprotocol.io/specification/{self}/{page}")
    }

    /// Returns the error code of `resources/read` for an unknown resource.
    pub fn get_resource_not_found_code(self) -> i64 {
        if self.has_strict_error_mapping() {
            code::INVALID_PARAMS
        } else {
            code::RESOURCE_NOT_FOUND
        }
    }

    /// A connection starts with `initialize`, which negotiates the revision and the capabilities.
    pub fn has_handshake(self) -> bool {
        self < Self::V2026_07_28
    }

    /// The server may keep per-client state: `logging/setLevel`, `resources/subscribe` and, over Streamable
    /// HTTP, `Mcp-Session-Id`, the `GET` stream and stream resumption.
    pub fn has_sessions(self) -> bool {
        self < Self::V2026_07_28
    }

    /// A server may send requests, such as `elicitation/create`, instead of returning `input_required`.
    pub fn has_server_requests(self) -> bool {
        self < Self::V2026_07_28
    }

    /// Each request has the revision, the client's capabilities and an optional log level in `_meta`.
    pub fn has_request_metadata(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Results have `resultType`, and cacheable results also have `ttlMs` and `cacheScope`.
    pub fn has_result_type(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// HTTP requests mirror body members in `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*`.
    pub fn has_mirrored_headers(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Change notifications are requested with `subscriptions/listen`.
    pub fn has_subscriptions_listen(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Each protocol error has a specified JSON-RPC code and HTTP status, such as 404 for an unknown method.
    pub fn has_strict_error_mapping(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Capabilities may declare `extensions`.
    pub fn has_extensions(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// A message may be a JSON-RPC batch.
    pub fn has_batches(self) -> bool {
        self == Self::V2025_03_26
    }

    /// Streamable HTTP replaces HTTP+SSE as the HTTP transport.
    pub fn has_streamable_http(self) -> bool {
        self >= Self::V2025_03_26
    }

    /// Tools may have `annotations`, such as `readOnlyHint`.
    pub fn has_tool_annotations(self) -> bool {
        self >= Self::V2025_03_26
    }

    /// Content may be audio.
    pub fn has_audio(self) -> bool {
        self >= Self::V2025_03_26
    }

    /// Completion is declared as a capability.
    pub fn has_completions_capability(self) -> bool {
        self >= Self::V2025_03_26
    }

    /// Whether the `tasks` capability exists. Later revisions define tasks in an extension.
    pub fn has_tasks_capability(self) -> bool {
        self == Self::V2025_11_25
    }

    /// Progress notifications may have a `message`.
    pub fn has_progress_message(self) -> bool {
        self >= Self::V2025_03_26
    }

    /// HTTP requests have an `MCP-Protocol-Version` header.
    pub fn has_version_header(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Tools, resources and prompts may have `title` and `_meta`.
    pub fn has_titles(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Tools have `outputSchema` and return `structuredContent`.
    pub fn has_structured_output(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Content may be a `resource_link`.
    pub fn has_resource_links(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// A server may request user input with `elicitation/create`.
    pub fn has_elicitation(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Tools, resources, prompts and implementations may have `icons`; implementations may also have
    /// `description` and `websiteUrl`.
    pub fn has_icons(self) -> bool {
        self >= Self::V2025_11_25
    }

    /// Elicitation has a `mode`, which may be `url`.
    pub fn has_url_elicitation(self) -> bool {
        self >= Self::V2025_11_25
    }

    /// An SSE stream starts with a priming event, and the server may close it for the client to resume.
    pub fn has_stream_polling(self) -> bool {
        self == Self::V2025_11_25
    }

    /// Arguments that violate a tool's `inputSchema` produce a result with `isError`, not a JSON-RPC error.
    pub fn has_argument_errors_in_result(self) -> bool {
        self >= Self::V2025_11_25
    }

    /// An error response omits `id`, instead of sending null, if the request's id could not be parsed.
    pub fn has_optional_error_id(self) -> bool {
        self >= Self::V2025_11_25
    }

    /// A schema without `$schema` is JSON Schema 2020-12.
    pub fn has_default_schema_dialect(self) -> bool {
        self >= Self::V2025_11_25
    }

    /// `structuredContent` may be any JSON value, not only an object.
    pub fn has_non_object_structured_content(self) -> bool {
        self >= Self::V2026_07_28
    }
}

impl FromStr for Revision {
    type Err = UnknownRevision;

    fn from_str(name: &str) -> Result<Self, UnknownRevision> {
        Self::from_name(name).ok_or_else(|| UnknownRevision(name.to_owned()))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Revision {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
