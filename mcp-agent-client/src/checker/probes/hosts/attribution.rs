//! Names the products that reject what a finding reports, and links to the source.

use shared_protocol::conformance::rules::hosts::RULES;
use shared_protocol::conformance::{Host, HostSource, Rule};

use crate::report::Check;

const SOURCES_PREFIX: &str = ", as required by ";

/// Appends to `expected` the product and date of each source of `rule` that `hosts` selects.
pub(super) fn append_sources(expected: &str, rule: &Rule, hosts: &[Host]) -> String {
    let selected = (rule.sources.iter()).filter(|source| source.is_selected_by(hosts));
    let labels = Vec::from_iter(selected.map(format_source));
    format!("{expected}{SOURCES_PREFIX}{}", labels.join(" and "))
}

/// Completes the checks of host rules. A finding that names no product yet concerns every source
/// that `hosts` selects, and each check links to a source that its first finding names.
pub(crate) fn attribute_host_findings(checks: &mut [Check], hosts: &[Host]) {
    for check in checks {
        let Some(rule) = RULES.iter().find(|rule| rule.id == check.id) else {
            continue;
        };
        for finding in &mut check.findings {
            if !finding.expected.contains(SOURCES_PREFIX) {
                finding.expected = append_sources(&finding.expected, rule, hosts);
            }
        }
        let is_cited = |source: &&HostSource| match check.findings.first() {
            Some(finding) => finding.expected.contains(&format_source(source)),
            None => source.is_selected_by(hosts),
        };
        if let Some(source) = rule.sources.iter().find(is_cited) {
            check.spec = source.url.to_owned();
        }
    }
}

fn format_source(source: &HostSource) -> String {
    format!("{} ({})", source.product, source.date)
}
