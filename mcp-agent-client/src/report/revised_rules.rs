//! The rules that report less than they did in rule version 1, which a baseline may predate.

/// The current version of the rules below. A baseline entry without a version has version 1.
pub(super) const RULE_VERSION: u64 = 2;

/// Each rule, and a rule that now reports part of what it reported.
const SPLIT_RULES: &[(&str, &str)] = &[
    ("content/mime-type", "content/metadata-format"),
    ("content/uri", "content/icon-source"),
    ("content/uri", "content/metadata-format"),
    ("http/json-body", "encoding/finite-numbers"),
    ("jsonrpc/answered", "jsonrpc/answered-in-time"),
    ("jsonrpc/answered", "jsonrpc/tool-finishes"),
    ("jsonrpc/response-id", "jsonrpc/rejection-id"),
    ("jsonrpc/stays-up", "jsonrpc/survives-invalid-input"),
    ("jsonrpc/unknown-method", "jsonrpc/method-case"),
    ("lists/pages-end", "lists/last-page-cursor"),
    ("lists/served", "lists/usable"),
    ("logging/no-secrets", "logging/likely-secret"),
    ("resources/unknown-refused", "resources/uri-validated"),
    ("sse/data-is-json", "encoding/finite-numbers"),
    ("sse/data-is-json", "sse/only-messages"),
    ("stdio/only-messages", "encoding/finite-numbers"),
    ("tools/input-error", "tools/errors-in-result"),
    ("tools/input-validated", "tools/input-constraints"),
    ("tools/listed-callable", "tools/calls-served"),
    ("tools/unknown-refused", "tools/unknown-error"),
];

/// The rules that now pass some behavior that they reported.
const RELAXED_RULES: &[&str] = &[
    "auth/metadata",
    "batch/empty",
    "batch/notifications",
    "cancellation/invalid-ignored",
    "capabilities/logging-declared",
    "content/mime-type",
    "content/uri",
    "errors/mcp-codes",
    "hosts/result-type-too-early",
    "hosts/schema-ref",
    "hosts/tool-name",
    "http/get-does-not-block",
    "http/result-status",
    "input/client-capability",
    "jsonrpc/answered",
    "jsonrpc/parse-error",
    "jsonrpc/response-id",
    "jsonrpc/stays-up",
    "logging/level-respected",
    "logging/no-secrets",
    "logging/only-on-request",
    "meta/reserved-prefix",
    "sse/endpoint-event",
    "sse/one-stream",
    "subscriptions/only-requested",
    "tasks/created",
    "tools/errors-in-result",
    "tools/input-validated",
    "tools/listed-callable",
    "tools/malformed-call-refused",
    "tools/names-case-sensitive",
    "tools/schema-patterns",
];

/// Returns the rules that were split off from the rule `id`.
pub(super) fn list_split_rules(id: &str) -> impl Iterator<Item = &'static str> {
    let pairs = SPLIT_RULES.iter();
    pairs.filter_map(move |(original, split)| original.eq_ignore_ascii_case(id).then_some(*split))
}

pub(super) fn is_relaxed(id: &str) -> bool {
    (RELAXED_RULES.iter()).any(|relaxed| relaxed.eq_ignore_ascii_case(id))
}

pub(super) fn is_revised(id: &str) -> bool {
    is_relaxed(id) || list_split_rules(id).next().is_some()
}

#[cfg(test)]
mod tests {
    use shared_protocol::conformance::rules::{find_rule, scenarios};

    use super::*;

    #[test]
    fn every_listed_rule_exists() {
        let ids = SPLIT_RULES
            .iter()
            .flat_map(|(original, split)| [original, split]);
        let is_scenario = |id: &str| scenarios::RULES.iter().any(|rule| rule.id == id);
        let unknown =
            (ids.chain(RELAXED_RULES)).filter(|id| find_rule(id).is_none() && !is_scenario(id));
        assert_eq!(Vec::from_iter(unknown), [""; 0].each_ref());
    }
}
