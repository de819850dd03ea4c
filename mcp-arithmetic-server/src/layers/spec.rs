//! Parses a layer specification: `NAME[=DURATION][@METHOD|@TOOL][:N]`.

use std::fmt;

use shared_protocol::mcp::method;

use super::faults::list_faults;
use super::middleware::layer::{Layer, Method};
use super::quirks::list_quirks;

/// An invalid specification of a quirk or a fault.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LayerError {
    /// No built-in layer has the name in the specification.
    #[error("unknown {0} {1:?}")]
    UnknownName(LayerKind, String),
    /// The specification is invalid for the reason in the last field.
    #[error("invalid {0} {1:?}: {2}")]
    InvalidSpec(LayerKind, String, &'static str),
    /// The `=DURATION` part of the specification cannot be parsed.
    #[error("invalid duration in {0} {1:?}")]
    InvalidDuration(LayerKind, String, #[source] humantime::DurationError),
}

/// The table in which a layer name is looked up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LayerKind {
    /// One of [`list_quirks`].
    Quirk,
    /// One of [`list_faults`].
    Fault,
}

impl fmt::Display for LayerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quirk => "quirk",
            Self::Fault => "fault",
        })
    }
}

pub(super) fn parse_layer(kind: LayerKind, spec: &str) -> Result<Layer, LayerError> {
    let create_error = |reason| LayerError::InvalidSpec(kind, spec.to_owned(), reason);
    let (rest, number) = match split_suffix(spec.trim(), ':') {
        // The colon is part of a tool's name, as in `hang@jira:search`.
        (rest, Some(suffix)) if rest.contains('@') && suffix.starts_with(char::is_alphabetic) => {
            (spec.trim(), None)
        }
        parts => parts,
    };
    let (rest, subject) =
        (rest.split_once('@')).map_or((rest, None), |parts| (parts.0, Some(parts.1)));
    let (name, duration) = split_suffix(rest, '=');
    let has_name = |layer: &&Layer| layer.name.eq_ignore_ascii_case(name);
    let find_quirk = || list_quirks().find(has_name);
    let find_fault = || list_faults().find(has_name);
    let mut layer = match kind {
        LayerKind::Quirk if let Some(quirk) = find_quirk() => quirk.clone(),
        LayerKind::Fault if let Some(fault) = find_fault() => fault.clone(),
        _ if find_quirk().is_some() => return Err(create_error("the name is a quirk")),
        _ if find_fault().is_some() => return Err(create_error("the name is a fault")),
        _ => return Err(LayerError::UnknownName(kind, spec.to_owned())),
    };
    if let Some(duration) = duration {
        if layer.duration.is_none() {
            return Err(create_error("the layer takes no duration"));
        }
        let to_error = |source| LayerError::InvalidDuration(kind, spec.to_owned(), source);
        layer = layer.duration(humantime::parse_duration(duration).map_err(to_error)?);
    }
    if let Some(subject) = subject {
        layer = match find_tool_name(subject) {
            Some("") => return Err(create_error("`@` requires a method or the name of a tool")),
            Some(tool) => layer.tool(tool),
            None => layer.methods([Method::new(subject.to_owned())]),
        };
    }
    match number.map(str::parse) {
        Some(Ok(number)) => Ok(layer.only_match(number)),
        Some(Err(_)) => Err(create_error("`:` requires a request number of at least 1")),
        None => Ok(layer),
    }
}

/// Returns the tool that the text after `@` names: `tools/call/TOOL`, or `TOOL` if it is not a method.
fn find_tool_name(subject: &str) -> Option<&str> {
    let is_method = subject.contains('/') || [method::INITIALIZE, method::PING].contains(&subject);
    (subject.strip_prefix("tools/call/")).or((!is_method).then_some(subject))
}

fn split_suffix(text: &str, separator: char) -> (&str, Option<&str>) {
    text.rsplit_once(separator)
        .map_or((text, None), |(rest, suffix)| (rest, Some(suffix)))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::error::Error;
    use std::num::NonZeroU64;
    use std::time::Duration;

    use shared_protocol::Transport;
    use shared_protocol::conformance::rules;

    use super::*;
    use crate::layers::{Call, ClientRequest};

    #[test]
    fn parses_duration_method_and_request_number() {
        let layer = parse_layer(LayerKind::Fault, " Latency=2s@tools/call:3").unwrap();
        assert_eq!(layer.name, "latency");
        assert_eq!(layer.duration, Some(Duration::from_secs(2)));
        assert_eq!(layer.only_match, NonZeroU64::new(3));
        for (method, is_match) in [("tools/call", true), ("ping", false)] {
            let body = format!(r#"{{"id":1,"method":"{method}"}}"#);
            let request = ClientRequest::new(Transport::Stdio, None, body.into());
            assert_eq!(layer.is_applicable(&Call::new(request)), is_match);
        }
    }

    #[test]
    fn selects_the_calls_of_one_tool() {
        for (spec, method, name, is_match) in [
            ("hang@create", "tools/call", "create", true),
            ("hang@create", "tools/call", "delete", false),
            ("hang@create", "prompts/get", "create", false),
            ("hang@tools/call/create:2", "tools/call", "create", true),
            ("hang@jira:search", "tools/call", "jira:search", true),
            ("hang@jira:search:2", "tools/call", "jira:search", true),
            ("hang@tools/call/a/b@2", "tools/call", "a/b@2", true),
            ("hang@tools/call/ping", "tools/call", "ping", true),
            ("hang@ping", "tools/call", "ping", false),
        ] {
            let body = format!(r#"{{"id":1,"method":"{method}","params":{{"name":"{name}"}}}}"#);
            let call = Call::new(ClientRequest::new(Transport::Stdio, None, body.into()));
            let layer = parse_layer(LayerKind::Fault, spec).unwrap();
            assert_eq!(layer.is_applicable(&call), is_match, "{spec} {name}");
        }
    }

    #[test]
    fn error_names_the_specification_and_the_reason() {
        for (spec, reason) in [
            ("nonsense", "unknown fault"),
            ("sse-crlf", "is a quirk"),
            ("hang=1s", "no duration"),
            ("latency=5", "unit"),
            ("hang@", "requires a method"),
            ("hang@tools/call/", "name of a tool"),
            ("hang:0", "at least 1"),
        ] {
            let error = parse_layer(LayerKind::Fault, spec).unwrap_err();
            let text = format!("{error}: {:?}", error.source().map(ToString::to_string));
            assert!(text.contains(spec) && text.contains(reason), "{text}");
        }
    }

    #[test]
    fn built_in_layers_have_unique_names_and_descriptions() {
        let mut names = HashSet::new();
        let quirks = list_quirks().map(|layer| (LayerKind::Quirk, layer));
        for (kind, layer) in quirks.chain(list_faults().map(|layer| (LayerKind::Fault, layer))) {
            let name = layer.name;
            assert!(names.insert(name), "duplicate name {name}");
            assert!(!layer.description.is_empty(), "{name} has no description");
            assert_eq!(parse_layer(kind, name).unwrap().name, name);
            assert_ne!(layer.duration, Some(Duration::ZERO), "{name}");
            let rule = layer.violated_rule;
            assert_eq!(
                rule.and_then(|rule| rules::find_rule(rule.id)),
                rule,
                "{name}"
            );
        }
    }
}
