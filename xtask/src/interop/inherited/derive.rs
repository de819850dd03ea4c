//! Derives the table of inherited findings from the reports on the minimal servers.

use std::collections::{BTreeMap, BTreeSet};

use super::servers::Configuration;
use super::table::{Api, Behavior, Entry, Sdk, has_omitted_findings, is_inheritable};
use crate::interop::report::{Check, Finding, Report};

/// One rule, on one transport, in one revision of one SDK.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Subject<'a> {
    sdk: Sdk,
    rule: &'a str,
    transport: &'a str,
    revision: &'a str,
}

type Behaviors = BTreeSet<Behavior>;

pub(super) fn derive_entries(reports: &[(Configuration, Report)]) -> Vec<Entry> {
    let mut revisions = BTreeMap::<_, Vec<String>>::new();
    for (subject, checks_by_api) in group_checks(reports) {
        let find_behaviors = |api| find_unavoidable_behaviors(checks_by_api.get(&api)?);
        let mut apis = BTreeMap::<Behavior, Vec<Api>>::new();
        for &api in checks_by_api.keys() {
            // Every API runs on the low level, whose violations its own may have masked.
            let low_level = find_behaviors(Api::Low).unwrap_or_default();
            let behaviors = find_behaviors(api).map(|behaviors| &behaviors | &low_level);
            for behavior in behaviors.into_iter().flatten() {
                apis.entry(behavior).or_default().push(api);
            }
        }
        for (behavior, apis) in apis {
            let key = (subject.sdk, subject.rule, subject.transport, behavior, apis);
            revisions
                .entry(key)
                .or_default()
                .push(subject.revision.to_owned());
        }
    }
    (revisions.into_iter())
        .map(
            |((sdk, rule, transport, behavior, apis), revisions)| Entry {
                sdk,
                apis,
                rule: rule.to_owned(),
                transport: transport.to_owned(),
                behavior,
                revisions,
            },
        )
        .collect()
}

/// Returns the checks that were exercised: one for each configuration.
fn group_checks(
    reports: &[(Configuration, Report)],
) -> BTreeMap<Subject<'_>, BTreeMap<Api, Vec<&Check>>> {
    let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (Configuration { sdk, api, .. }, report) in reports {
        for check in &report.checks {
            let subject = Subject {
                sdk: *sdk,
                rule: &check.id,
                transport: report.transport.as_deref().unwrap_or_default(),
                revision: &check.revision,
            };
            if check.status != "skip" && is_inheritable(&check.id) {
                groups
                    .entry(subject)
                    .or_default()
                    .entry(*api)
                    .or_default()
                    .push(check);
            }
        }
    }
    groups
}

/// Returns the responses to the requests that violate the rule in all of `checks`, or `None` if a
/// configuration passes.
fn find_unavoidable_behaviors(checks: &[&Check]) -> Option<Behaviors> {
    let observed = Vec::from_iter(checks.iter().map(|check| list_behaviors(check)));
    let is_in_every_check = |candidate: &&Behavior| {
        let has_same_request = |other: &Behavior| match (&candidate.request, &other.request) {
            (Some(request), Some(other_request)) => request == other_request,
            _ => true,
        };
        (observed.iter()).all(|behaviors| behaviors.iter().any(has_same_request))
    };
    let is_always_violated = observed.iter().all(|behaviors| !behaviors.is_empty());
    is_always_violated.then(|| {
        observed
            .iter()
            .flatten()
            .filter(is_in_every_check)
            .cloned()
            .collect()
    })
}

fn list_behaviors(check: &Check) -> Behaviors {
    let read_behavior = |Finding { evidence }: &Finding| {
        let mut behavior = Behavior::from_evidence(&evidence.sent, &evidence.received)?;
        behavior.text = strip_variable_text(&behavior.text);
        // So many findings are not specific to a request.
        if has_omitted_findings(check.findings.len(), check.occurrences) {
            behavior.request = None;
        }
        Some(behavior)
    };
    check.findings.iter().filter_map(read_behavior).collect()
}

/// Returns the words before the first one that the server or the checker chose, which are the SDK's.
/// Every name and message of a minimal server contains `peer_`, and it logs at `info`.
fn strip_variable_text(text: &str) -> String {
    let is_constant =
        |word: &&str| !(word.contains("peer_") || word.contains("mcp-check") || *word == "info");
    text.split_inclusive(' ').take_while(is_constant).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Builds a report whose check of `rule` has an error finding for each of `methods`.
    fn build_report(api: Api, rule: &str, methods: &[&str]) -> (Configuration, Report) {
        let findings = methods.iter().map(|method| {
            let sent = json!({"method": method}).to_string();
            let received = r#"{"error":{"code":0,"message":"Unknown item: peer_a here"}}"#;
            json!({"evidence": {"sent": sent, "received": received}})
        });
        let status = if methods.is_empty() { "pass" } else { "warn" };
        let findings = Vec::from_iter(findings);
        let check = json!({"id": rule, "revision": "R", "status": status, "findings": findings});
        let report = serde_json::from_value(json!({"transport": "http", "checks": [check]}));
        let (sdk, mode) = (Sdk::Python1, "stateful");
        (Configuration { sdk, api, mode }, report.unwrap())
    }

    #[test]
    fn derives_only_violations_of_every_configuration() {
        let entries = derive_entries(&[
            build_report(Api::High, "a/always", &["prompts/get", "ping"]),
            build_report(Api::High, "a/always", &["prompts/get"]),
            build_report(Api::Low, "a/always", &[]),
            build_report(Api::High, "a/avoidable", &["ping"]),
            build_report(Api::High, "a/avoidable", &[]),
            build_report(Api::High, "http/origin", &["ping"]),
        ]);
        let expected: Value = json!([{
            "sdk": "python1", "apis": ["high"], "rule": "a/always", "transport": "http",
            "request": "prompts/get", "response": "error 0", "text": "Unknown item: ",
            "revisions": ["R"],
        }]);
        assert_eq!(json!(entries), expected);
    }
}
