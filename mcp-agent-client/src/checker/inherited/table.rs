//! The format of `table.json`, which lists the findings that each SDK causes.
//!
//! `cargo xtask interop inherited` compiles this file too, to generate and verify the table.

use serde::{Deserialize, Serialize};

/// The number of findings that a check keeps. It only counts the others.
pub(crate) const MAX_FINDINGS: usize = 3;

/// The methods for which the server's author can return the same error as the SDK.
const HANDLER_METHODS: [&str; 4] = [
    "tools/call",
    "resources/read",
    "prompts/get",
    "completion/complete",
];

/// One release line of an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sdk {
    TypeScript1,
    TypeScript2,
    Python1,
    Python2,
    Rmcp,
}

/// The layer of an SDK that a server is written against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Api {
    /// The author writes the handler of each method.
    Low,
    /// The author registers tools, resources and prompts.
    High,
    /// The FastMCP framework, which is built on the low-level API of the Python SDK.
    FastMcp,
}

/// A violation that occurs in every configuration of an SDK that exercises the rule.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub sdk: Sdk,
    pub apis: Vec<Api>,
    pub rule: String,
    pub transport: String,
    #[serde(flatten)]
    pub behavior: Behavior,
    pub revisions: Vec<String>,
}

/// What the evidence of a finding shows on the wire, independent of the finding's wording.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Behavior {
    /// The JSON-RPC method, or else `batch` or the HTTP method. In an entry, `None` matches any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The kind of the server's message, or the JSON pointer to the part of it that is at fault.
    pub response: String,
    /// The server's own text, where only that tells the SDK from the author. In an entry, a prefix.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

/// Returns the name of the SDK, and the releases in which its behavior was observed.
pub(crate) fn get_label(sdk: Sdk, api: Api) -> &'static str {
    match (sdk, api) {
        (Sdk::TypeScript1, _) => "TypeScript SDK 1.10 to 1.32",
        (Sdk::TypeScript2, _) => "TypeScript SDK 2.0 to 2.6",
        (Sdk::Python1, Api::FastMcp) => "FastMCP 2.14 to 3.4",
        (Sdk::Python1, _) => "Python SDK 1.10 to 1.30",
        (Sdk::Python2, Api::FastMcp) => "FastMCP 4.0 to 4.2",
        (Sdk::Python2, _) => "Python SDK 2.0 to 2.4",
        (Sdk::Rmcp, _) => "rmcp 3.5 to 3.18",
    }
}

/// An author can always validate `Origin` and credentials in front of the SDK, and must.
pub(crate) fn is_inheritable(rule_id: &str) -> bool {
    !(rule_id.split(['/', '-'])).any(|word| ["auth", "origin", "cors"].contains(&word))
}

/// Whether a check may have findings other than the `kept_count` that it shows.
pub(crate) fn has_omitted_findings(kept_count: usize, occurrences: usize) -> bool {
    kept_count >= MAX_FINDINGS && occurrences > kept_count
}

impl Behavior {
    /// Reads the two sides of a finding's evidence. Returns `None` if both are empty.
    ///
    /// Evidence is truncated, so its JSON is searched and not parsed.
    pub(crate) fn from_evidence(sent: &str, received: &str) -> Option<Self> {
        if sent.is_empty() && received.is_empty() {
            return None;
        }
        let ((request_line, sent), (status_line, received)) =
            (split_head(sent), split_head(received));
        // These violations are independent of the request, and concurrent requests race to show them.
        let without_request = |response, text: &str| Self {
            request: None,
            status: None,
            response,
            text: read_string(text).to_owned(),
        };
        if let Some((pointer, value)) = received
            .split_once(": ")
            .filter(|_| received.starts_with('/'))
        {
            let tokens = (pointer.split('/')).filter(|token| token.parse::<usize>().is_err());
            return Some(without_request(Vec::from_iter(tokens).join("/"), value));
        }
        if let Some(id) = received
            .strip_prefix(r#"{"jsonrpc":"2.0","id":"#)
            .filter(|id| !sent.contains(read_string(id)))
        {
            return Some(without_request("unknown id".to_owned(), id));
        }
        let request = match find_member(sent, "method") {
            _ if sent.starts_with('[') => "batch",
            Some(method) if method.starts_with('"') => read_string(method),
            _ => request_line.split(' ').next().unwrap_or_default(),
        };
        let (response, text) = classify_message(received, request);
        let status = status_line.strip_prefix("HTTP ");
        Some(Self {
            request: Some(request.to_owned()),
            status: status.and_then(|status| status.parse().ok()),
            response,
            text: text.map(read_string).unwrap_or_default().to_owned(),
        })
    }
}

/// Returns the HTTP start line, which may be empty, and the body.
fn split_head(text: &str) -> (&str, &str) {
    if !text.starts_with(|first: char| first.is_ascii_uppercase()) {
        return ("", text);
    }
    let body = text.split_once("\n\n").map_or("", |(_, body)| body);
    (text.lines().next().unwrap_or_default(), body)
}

/// Returns the kind of the message in `body`, and the JSON text that starts at the server's text.
fn classify_message<'a>(body: &'a str, request: &str) -> (String, Option<&'a str>) {
    let is_from_handler = HANDLER_METHODS.contains(&request);
    let members = ["error", "result", "method"].map(|key| Some((key, find_member(body, key)?)));
    let first_member = (members.into_iter().flatten()).max_by_key(|(_, rest)| rest.len());
    let find_handler_text = |value, key| find_member(value, key).filter(|_| is_from_handler);
    match first_member {
        // No handler sees a rejected batch, and the releases of an SDK differ in the code.
        Some(("error", _)) if request == "batch" => ("error".to_owned(), None),
        Some(("error", error)) => {
            let code = find_member(error, "code").and_then(|code| code.split([',', '}']).next());
            let kind = format!("error {}", code.unwrap_or_default());
            (kind, find_handler_text(error, "message"))
        }
        Some(("result", result)) if result.contains(r#""isError":true"#) => {
            ("tool error".to_owned(), find_handler_text(result, "text"))
        }
        Some(("result", _)) => ("result".to_owned(), None),
        Some((_, method)) => (read_string(method).to_owned(), find_member(body, "data")),
        None => ("none".to_owned(), None),
    }
}

/// Returns the rest of `json` from the value of the first member named `key`.
fn find_member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    Some(json.split_once(&format!("\"{key}\":"))?.1)
}

/// Returns the string at the start of `json` up to its first escape, or "" for another type.
fn read_string(json: &str) -> &str {
    let content = json.strip_prefix('"').unwrap_or_default();
    content.split(['"', '\\']).next().unwrap_or_default()
}
