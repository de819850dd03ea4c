//! The rule table, with one module per area of the specification.
//!
//! Each server rule has a check in the checker and a fault in the reference server. A test verifies
//! that the check detects the fault.

/// Declares each rule as a `static`, and `RULES` as the list of them in order.
macro_rules! rules {
    ($($name:ident = $rule:expr;)*) => {
        $(
            #[doc = concat!("```text\n", stringify!($rule), "\n```")]
            pub static $name: $crate::conformance::Rule = $rule;
        )*
        /// The rules of this module, in report order.
        pub static RULES: &[&$crate::conformance::Rule] = &[$(&$name),*];
    };
}

pub mod apps;
pub mod arithmetic;
pub mod auth;
pub mod behavior;
pub mod caching;
pub mod cancellation;
pub mod capabilities;
pub mod client;
pub mod client_oauth;
pub mod completion;
pub mod content;
pub mod headers;
pub mod hosts;
pub mod http;
pub mod input;
pub mod jsonrpc;
pub mod lifecycle;
pub mod lists;
pub mod logging;
pub mod meta;
pub mod oauth_scenarios;
pub mod progress;
pub mod prompts;
pub mod resources;
pub mod scenarios;
pub mod session;
pub mod shape;
pub mod sse;
pub mod stateless;
pub mod stdio;
pub mod subscriptions;
pub mod task_extension;
pub mod tasks;
pub mod tools;
mod unobservable;

use super::{Rule, UnobservableClause};
use crate::{Revision, Transport};

static SERVER_AREAS: &[&[&Rule]] = &[
    jsonrpc::RULES,
    lifecycle::RULES,
    stateless::RULES,
    stdio::RULES,
    http::RULES,
    headers::RULES,
    session::RULES,
    sse::RULES,
    auth::RULES,
    shape::RULES,
    content::RULES,
    meta::RULES,
    capabilities::RULES,
    lists::RULES,
    caching::RULES,
    tools::RULES,
    behavior::RULES,
    resources::RULES,
    prompts::RULES,
    completion::RULES,
    logging::RULES,
    progress::RULES,
    cancellation::RULES,
    subscriptions::RULES,
    input::RULES,
    tasks::RULES,
    task_extension::RULES,
    apps::RULES,
    hosts::RULES,
    arithmetic::RULES,
];

const STREAMABLE: &[Transport] = &[Transport::Http];
const ANY_HTTP: &[Transport] = &[Transport::Http, Transport::Sse];

/// Limits a rule to Streamable HTTP, and links it to `$anchor` on the transports page.
///
/// Servers also support 2024-11-05 over this transport. That revision links to 2025-03-26, which introduced it.
macro_rules! limit_to_streamable {
    ($rule:expr, $anchor:literal) => {
        $rule
            .over($crate::conformance::rules::STREAMABLE)
            .spec(concat!("/2025-03-26/basic/transports#", $anchor))
            .spec_since(
                $crate::Revision::V2025_03_26,
                concat!("basic/transports#", $anchor),
            )
    };
}
use limit_to_streamable;

/// Links a rule to `$anchor` on the messages page, which 2025-03-26 merged into the overview.
macro_rules! link_to_messages {
    ($rule:expr, $anchor:literal) => {
        $rule
            .spec(concat!("basic/messages#", $anchor))
            .spec_since($crate::Revision::V2025_03_26, concat!("basic#", $anchor))
    };
}
use link_to_messages;

/// Limits a rule to the stateless revision, and links it to `$anchor` in the tasks extension.
macro_rules! limit_to_tasks {
    ($rule:expr, $anchor:literal) => {
        $crate::conformance::rules::limit_to_stateless($rule).spec(concat!(
            "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#",
            $anchor
        ))
    };
}
use limit_to_tasks;

const fn limit_to_handshake(rule: Rule) -> Rule {
    rule.until(Revision::LATEST_WITH_HANDSHAKE)
}

const fn limit_to_stateless(rule: Rule) -> Rule {
    rule.since(Revision::V2026_07_28)
}

/// Returns every rule that applies to servers, in report order.
pub fn list_server_rules() -> impl Iterator<Item = &'static Rule> {
    SERVER_AREAS.iter().flat_map(|area| area.iter().copied())
}

/// Returns the server requirements that no client can observe.
pub fn list_unobservable_clauses() -> impl Iterator<Item = &'static UnobservableClause> {
    unobservable::protocol::UNOBSERVABLE
        .iter()
        .chain(unobservable::features::UNOBSERVABLE)
}

/// Returns the server rule or client rule with this `id`. Does not search [`scenarios`].
pub fn find_rule(id: &str) -> Option<&'static Rule> {
    list_rules().find(|rule| rule.id == id)
}

fn list_rules() -> impl Iterator<Item = &'static Rule> {
    list_server_rules().chain(list_client_rules())
}

/// Returns every rule that applies to clients in any scenario, in report order.
pub fn list_client_rules() -> impl Iterator<Item = &'static Rule> {
    client::RULES.iter().chain(client_oauth::RULES).copied()
}

/// Returns the rule of each `check-client` scenario, in report order.
pub fn list_scenario_rules() -> impl Iterator<Item = &'static Rule> {
    oauth_scenarios::RULES
        .iter()
        .chain(scenarios::RULES)
        .copied()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_rule_is_complete_and_has_a_unique_id() {
        let mut ids = HashSet::new();
        for rule in list_rules().chain(list_scenario_rules()) {
            let id = rule.id;
            let is_slug_char = |character| matches!(character, 'a'..='z' | '0'..='9' | '-' | '/');
            assert!(id.contains('/') && id.chars().all(is_slug_char), "{id}");
            assert!(ids.insert(id), "{id} is declared twice");
            assert!(rule.clause.ends_with('.'), "{id} needs a clause");
            assert!(rule.fix.ends_with('.'), "{id} needs a fix");
            assert!(rule.list_revisions().next().is_some(), "{id} never applies");
            for revision in rule.list_revisions() {
                assert!(
                    !rule.get_spec_url(revision).is_empty()
                        || rule.get_level(revision) == Some(super::super::Level::Behavior),
                    "{id} needs a link"
                );
            }
        }
    }
}
