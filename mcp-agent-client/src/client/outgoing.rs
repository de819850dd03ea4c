//! Request serialization for each revision.

use std::{fmt, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::json;
use shared_protocol::mcp::{RequestMeta, method};
use shared_protocol::{Revision, headers};

use super::{CallOptions, Error, ServerDescription, options::ClientOptions};

/// A request without its id and revision. JSON objects are stored without their braces.
#[derive(Clone, Copy, Default)]
pub(super) struct Call<'a> {
    pub method: &'a str,
    /// The name of the tool or prompt, or the URI of the resource.
    pub name: Option<&'a str>,
    /// A JSON object including its braces, sent as `arguments` next to `name`.
    pub arguments: Option<&'a str>,
    pub params: &'a str,
    /// The `inputResponses` and `requestState` of a multi round-trip request.
    pub input: &'a str,
    pub meta: &'a str,
    /// The arguments that `x-mcp-header` mirrors.
    pub mirrored_headers: &'a [(HeaderName, HeaderValue)],
    pub progress_token: Option<u64>,
    pub options: Option<&'a CallOptions>,
    /// Restricts the call to the session with this description, compared by address.
    pub required_session: Option<&'a ServerDescription>,
}

/// The revision and its pre-serialized `_meta` members, which every request carries.
pub(super) struct RequestTemplate {
    pub revision: Revision,
    meta: String,
}

/// A request, ready to send.
#[derive(Clone, Copy)]
pub(super) struct OutgoingRequest<'a> {
    pub id: u64,
    pub call: &'a Call<'a>,
    pub template: &'a RequestTemplate,
}

impl RequestTemplate {
    pub(super) fn new(options: &ClientOptions, revision: Revision) -> Self {
        let mut meta = RequestMeta::default();
        if revision.has_request_metadata() {
            meta.protocol_version = Some(revision.to_string());
            meta.client_info = Some(options.info.clone());
            meta.client_capabilities = Some(options.handlers.build_capabilities(revision));
            meta.log_level = options.handlers.log.as_ref().map(|(level, _)| *level);
        }
        Self {
            revision,
            meta: strip_braces(&json!(meta).to_string()).to_owned(),
        }
    }
}

impl OutgoingRequest<'_> {
    pub(super) fn encode_body(self) -> Bytes {
        let call = self.call;
        let per_call = call.encode_call_meta();
        let meta = [&*self.template.meta, call.meta, &per_call];
        let [name, arguments] = [call.name, call.arguments].map(Option::unwrap_or_default);
        let parts = [name, arguments, call.params, call.input];
        let size: usize = parts.iter().chain(&meta).map(|part| part.len()).sum();

        let mut body = Vec::with_capacity(size + 128);
        body.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
        let _ = serde_json::to_writer(&mut body, &self.id);
        body.extend_from_slice(br#","method":"#);
        let _ = serde_json::to_writer(&mut body, call.method);
        body.extend_from_slice(br#","params":{"#);
        if let Some(arguments) = call.arguments {
            body.extend_from_slice(br#""name":"#);
            let _ = serde_json::to_writer(&mut body, &call.name);
            body.extend_from_slice(br#","arguments":"#);
            body.extend_from_slice(arguments.as_bytes());
        }
        append_members(&mut body, &[call.params, call.input]);
        if meta.iter().any(|members| !members.is_empty()) {
            append_members(&mut body, &[r#""_meta":{"#]);
            append_members(&mut body, &meta);
            body.push(b'}');
        }
        body.extend_from_slice(b"}}");
        body.into()
    }

    pub(super) fn add_headers(self, header_map: &mut HeaderMap) {
        let call = self.call;
        // In a session, the endpoint adds the negotiated version header instead.
        let revision = self.template.revision;
        if revision.has_mirrored_headers() {
            let method = match call.method {
                method::TOOLS_CALL => const { HeaderValue::from_static(method::TOOLS_CALL) },
                other => headers::encode_value(other),
            };
            let version = HeaderValue::from_static(revision.as_str());
            header_map.insert(headers::PROTOCOL_VERSION, version);
            header_map.insert(headers::METHOD, method);
            if let Some(name) = call.name {
                header_map.insert(headers::NAME, headers::encode_value(name));
            }
            for (name, value) in call.mirrored_headers {
                header_map.insert(name, value.clone());
            }
        }
        for (name, value) in call.get_trace_context() {
            if let Ok(value) = HeaderValue::from_str(value) {
                header_map.insert(name, value);
            }
        }
    }
}

impl<'a> Call<'a> {
    pub(super) fn new(method: &'a str, params: &'a str) -> Self {
        Self {
            method,
            params,
            ..Self::default()
        }
    }

    pub(super) fn get_timeout(&self, defaults: &ClientOptions) -> Duration {
        let timeout = self.options.and_then(|options| options.timeout);
        timeout.unwrap_or(defaults.timeout)
    }

    fn encode_call_meta(&self) -> String {
        let mut members = Vec::new();
        if let Some(token) = self.progress_token {
            members.push(format!(r#""progressToken":{token}"#));
        }
        for (key, value) in self.get_trace_context() {
            members.push(format!(r#""{key}":{}"#, json!(value)));
        }
        members.join(",")
    }

    fn get_trace_context(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let options = self.options.into_iter();
        let values = options.flat_map(|options| [&options.traceparent, &options.tracestate]);
        let fields = std::iter::zip(["traceparent", "tracestate"], values);
        fields.filter_map(|(key, value)| Some((key, value.as_deref()?)))
    }
}

/// Formats the step for error messages.
impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.method)?;
        self.name.map_or(Ok(()), |name| write!(f, " {name:.200}"))
    }
}

/// Serializes the arguments of a tool or prompt, treating `null` as an empty object.
pub(super) fn encode_arguments(arguments: impl Serialize) -> Result<String, Error> {
    let json = serde_json::to_string(&arguments).map_err(|error| {
        Error::invalid_input(format!("`arguments` cannot be serialized: {error}"))
            .with_source(error)
    })?;
    // The message names only the type, because the value may be a secret.
    let actual = match json.as_bytes() {
        [b'{', ..] => return Ok(json),
        b"null" => return Ok("{}".to_owned()),
        [b'[', ..] => "an array",
        [b'"', ..] => "a string",
        b"true" | b"false" => "a boolean",
        _ => "a number",
    };
    let message = format!("`arguments` must be a JSON object, not {actual}");
    Err(Error::invalid_input(message))
}

/// Returns the text of a JSON object without its braces.
pub(super) fn strip_braces(object: &str) -> &str {
    object[1..object.len() - 1].trim()
}

fn append_members(body: &mut Vec<u8>, groups: &[&str]) {
    for group in groups.iter().filter(|group| !group.is_empty()) {
        if body.last() != Some(&b'{') {
            body.push(b',');
        }
        body.extend_from_slice(group.as_bytes());
    }
}
