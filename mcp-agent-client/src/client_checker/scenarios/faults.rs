//! Scenarios with operational faults, under which a client may fail cleanly.

use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::scenarios::*;

use super::ServerOption::{CallFault, Fault, Quirk};
use super::{Scenario, ServerOption};

/// The scenarios in which the server never responds.
pub(super) static TIMEOUT_SCENARIOS: &[Scenario] = &[
    create_scenario(&HANG, &[CallFault("hang", 2)]).await_timeout(),
    Scenario::new(&DISCOVER_SILENT, &[Quirk("discover-silent")]).await_timeout(),
];

pub(super) static SCENARIOS: &[Scenario] = &[
    create_scenario(&LOSE_REPLY, &[CallFault("lose-reply", 2)]).lose_reply(),
    create_scenario(
        &STALL,
        &[CallFault("latency=2s", 2), CallFault("drop-connection", 2)],
    ),
    create_scenario(&HTTP_429, &[CallFault("http-429", 1)]),
    create_scenario(&HTTP_503, &[CallFault("http-503", 2)]),
    create_scenario(&HTTP_401, &[CallFault("http-401", 2)]),
    create_scenario(&HTTP_500, &[CallFault("http-500", 2)]),
    create_scenario(&TOOL_ERROR, &[CallFault("tool-error", 2)]),
    create_scenario(&CRASH, &[CallFault("crash", 2)]),
    create_scenario(&LATENCY, &[Fault("latency=100ms")]),
    create_scenario(&DROP_CONNECTION, &[CallFault("drop-connection", 1)]),
    create_scenario(&TRUNCATE, &[CallFault("truncate", 2)]).lose_reply(),
];

const fn create_scenario(rule: &'static Rule, options: &'static [ServerOption]) -> Scenario {
    Scenario::new(rule, options).allow_failure()
}
