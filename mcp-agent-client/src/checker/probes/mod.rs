//! Probes send requests and check the responses. There is one module per rule area.

/// `probe!(function: RULE, OTHER_RULE)` declares a [`Probe`], and `probe!(always function)` an unconditional one.
macro_rules! probe {
    (always $function:ident) => {
        $crate::checker::probes::Probe {
            is_unconditional: true,
            ..probe!($function)
        }
    };
    ($function:ident $(: $($rule:path),* $(,)?)?) => {
        $crate::checker::probes::Probe {
            rules: &[$($(&$rule),*)?],
            is_unconditional: false,
            run: |cx| Box::pin($function(cx)),
        }
    };
}

mod apps;
mod arithmetic;
mod auth;
mod behavior;
mod cancellation;
mod capabilities;
mod completion;
mod fingerprint;
mod headers;
mod hosts;
mod http;
mod input;
mod jsonrpc;
mod lifecycle;
mod lists;
mod logging;
mod prelude;
mod progress;
mod prompts;
mod resources;
mod session;
mod sse;
mod stateless;
mod stdio;
mod subscriptions;
mod support;
mod task_extension;
mod tasks;
mod tools;

#[cfg(feature = "recording")]
pub(super) use self::tools::definitions::{validate_tool_names, validate_tool_schemas};
use futures_util::future::BoxFuture;
use shared_protocol::conformance::Rule;

use super::context::ProbeContext;
use super::skip::ProbeResult;

pub(super) use {
    auth::{check_without_credentials, describe_denied_access},
    fingerprint::get_sdk,
    hosts::{AnalysisCache, attribute_host_findings},
    input::build_retry_params,
    jsonrpc::check_any_served,
    stateless::build_unknown_version_request,
    support::{is_readable, list_allowed_tools, seed_pool},
};

/// A function that sends requests, and the rules that it checks.
pub(super) struct Probe {
    /// The rules that this probe exercises without the help of another.
    pub rules: &'static [&'static Rule],
    /// Whether the probe runs regardless of the selected rules.
    pub is_unconditional: bool,
    pub run: fn(&ProbeContext) -> BoxFuture<'_, ProbeResult>,
}

/// Over Streamable HTTP, the phases run in this order, and the probes of a phase concurrently.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// Finds out whether the server accepts concurrent requests.
    Concurrency,
    /// Fetches the lists, which most other probes need.
    Opening,
    /// Opens the GET stream while nothing else is in flight in its session, because it may block
    /// other requests. The other sessions open meanwhile.
    GetStream,
    /// Sends only what a conforming client might send.
    Conforming,
    /// Uses earlier traffic, or may crash the server.
    Invalid,
}

/// Every probe, in the order of a sequential run. No probe requires that another has run.
pub(super) static PROBE_GROUPS: &[(Phase, &[Probe])] = &[
    (Phase::Opening, lifecycle::PROBES),
    (Phase::GetStream, lifecycle::NEGOTIATION_PROBES),
    (Phase::Conforming, jsonrpc::PROBES),
    (Phase::Conforming, stdio::PROBES),
    (Phase::Concurrency, jsonrpc::CONCURRENCY_PROBES),
    (Phase::Conforming, http::PROBES),
    (Phase::GetStream, http::GET_STREAM_PROBES),
    (Phase::Conforming, capabilities::PROBES),
    (Phase::Opening, lists::PROBES),
    (Phase::Conforming, tools::definitions::PROBES),
    (Phase::Conforming, hosts::PROBES),
    (Phase::Conforming, apps::PROBES),
    // These precede every tool call, so that they observe the changes that the calls make.
    (Phase::Conforming, subscriptions::PROBES),
    (Phase::Conforming, tools::COVERAGE_PROBES),
    (Phase::Conforming, tools::PROBES),
    (Phase::Conforming, resources::PROBES),
    (Phase::Conforming, prompts::PROBES),
    (Phase::Conforming, completion::PROBES),
    (Phase::Conforming, progress::PROBES),
    (Phase::Conforming, logging::PROBES),
    (Phase::Conforming, input::PROBES),
    (Phase::Conforming, lists::CONSISTENCY_PROBES),
    (Phase::Conforming, tasks::PROBES),
    (Phase::Conforming, arithmetic::PROBES),
    (Phase::Invalid, behavior::PROBES),
    (Phase::Invalid, tools::INVALID_PROBES),
    (Phase::Invalid, cancellation::PROBES),
    (Phase::Invalid, lists::INVALID_PROBES),
    (Phase::Invalid, resources::INVALID_PROBES),
    (Phase::Invalid, prompts::INVALID_PROBES),
    (Phase::Invalid, completion::INVALID_PROBES),
    (Phase::Invalid, logging::INVALID_PROBES),
    (Phase::Invalid, tasks::INVALID_PROBES),
    (Phase::Invalid, task_extension::PROBES),
    (Phase::Invalid, sse::PROBES),
    (Phase::Invalid, stateless::PROBES),
    (Phase::Invalid, fingerprint::PROBES),
    (Phase::Invalid, http::NONCONFORMING_PROBES),
    (Phase::Invalid, hosts::CORS_PROBES),
    (Phase::Invalid, headers::PROBES),
    (Phase::Invalid, auth::PROBES),
    (Phase::Invalid, session::PROBES),
    (Phase::Invalid, jsonrpc::MALFORMED_PROBES),
];
