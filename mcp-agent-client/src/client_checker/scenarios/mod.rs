//! The scenarios, in groups. A group with its own server options is a file here and a row of [`GROUPS`].

mod faults;
mod oauth;
mod tasks;
mod variations;

use mcp_arithmetic_server::Builder;
use shared_protocol::Revision;
use shared_protocol::conformance::{Rule, rules::scenarios};

use super::backend::Backend;
use super::options::ClientCheckOptions;
use super::traffic::Traffic;

static PLAIN: Scenario = Scenario::new(&scenarios::BASIC, &[]);

/// Ordered slowest first, so that slow scenarios overlap with the others.
static GROUPS: &[ScenarioGroup] = &[
    ScenarioGroup {
        scenarios: faults::TIMEOUT_SCENARIOS,
        is_enabled: |options| options.request_timeout.is_some(),
    },
    ScenarioGroup {
        scenarios: faults::SCENARIOS,
        is_enabled: |_| true,
    },
    ScenarioGroup {
        scenarios: tasks::SCENARIOS,
        is_enabled: |_| true,
    },
    ScenarioGroup {
        scenarios: variations::SCENARIOS,
        is_enabled: |_| true,
    },
    ScenarioGroup {
        scenarios: oauth::SCENARIOS,
        is_enabled: |options| options.oauth,
    },
];

/// Scenarios that are enabled together. The rules of a disabled group are absent from the report.
struct ScenarioGroup {
    scenarios: &'static [Scenario],
    is_enabled: fn(&ClientCheckOptions) -> bool,
}

/// A server configuration, and the rule that its verdict is reported under. It runs in the
/// revisions and over the transports of that rule.
pub(super) struct Scenario {
    pub rule: &'static Rule,
    pub options: &'static [ServerOption],
    /// Whether a clean failure is acceptable in place of the expected result.
    pub allows_failure: bool,
    /// Whether the server withholds a result, so that the run also lasts for the client's request timeout.
    pub awaits_timeout: bool,
    /// Whether the server executes a call whose reply the client does not receive.
    pub loses_reply: bool,
    /// A client rule that a run must evaluate, or else it has not exercised the scenario.
    pub exercised_rule: Option<&'static Rule>,
    precondition: Precondition,
}

/// Returns the reason to skip a scenario, given the backend and the traffic of the plain run.
type Precondition = fn(&Backend, &Traffic) -> Option<&'static str>;

/// An option of a scenario's server.
#[derive(Clone, Copy)]
pub(super) enum ServerOption {
    /// The specification of a quirk.
    Quirk(&'static str),
    /// The specification of a fault.
    Fault(&'static str),
    /// A fault, as `NAME[=DURATION]`, on one request: an app's write, or the arithmetic task's tool
    /// call with this 1-based number.
    CallFault(&'static str, u64),
    /// The name of a quirk that turns one tool call into a task.
    TaskQuirk(&'static str),
    /// The name of a fault that does so.
    TaskFault(&'static str),
    /// A quirk of the stdio process itself, which the relay applies.
    ProcessQuirk(&'static str),
    /// An option of our server: its command-line flags, and the equivalent builder calls.
    Configure(&'static str, fn(Builder) -> Builder),
    /// Supports only this revision.
    Only(Revision),
    /// Supports every revision, so the client selects one.
    AllRevisions,
}

/// Returns the scenario without quirks and faults, whose failure blocks the others.
pub(super) fn select_plain_scenario(options: &ClientCheckOptions) -> &'static Scenario {
    if options.oauth { &oauth::PLAIN } else { &PLAIN }
}

/// Returns the scenarios that `options` enable, except for the plain one.
pub(super) fn list_scenarios(
    options: &ClientCheckOptions,
) -> impl Iterator<Item = &'static Scenario> {
    let enabled = GROUPS.iter().filter(|group| (group.is_enabled)(options));
    (enabled.flat_map(|group| group.scenarios))
        .filter(|scenario| options.is_mode_applicable(scenario.rule))
}

/// Whether `rule` belongs to a scenario that `options` do not enable.
pub(super) fn is_rule_disabled(rule: &Rule, options: &ClientCheckOptions) -> bool {
    let disabled = GROUPS.iter().filter(|group| !(group.is_enabled)(options));
    (disabled.flat_map(|group| group.scenarios)).any(|scenario| scenario.rule == rule)
}

impl Scenario {
    const fn new(rule: &'static Rule, options: &'static [ServerOption]) -> Self {
        Self {
            rule,
            options,
            allows_failure: false,
            awaits_timeout: false,
            loses_reply: false,
            exercised_rule: None,
            precondition: |_, _| None,
        }
    }

    const fn allow_failure(mut self) -> Self {
        self.allows_failure = true;
        self
    }

    const fn await_timeout(mut self) -> Self {
        self.awaits_timeout = true;
        self
    }

    const fn lose_reply(mut self) -> Self {
        self.loses_reply = true;
        self
    }

    const fn exercise_rule(mut self, rule: &'static Rule) -> Self {
        self.exercised_rule = Some(rule);
        self
    }

    const fn skip_if(mut self, precondition: Precondition) -> Self {
        self.precondition = precondition;
        self
    }

    /// Returns why the scenario does not apply to a client whose plain run had the traffic `plain`.
    pub(super) fn find_skip_reason(
        &self,
        backend: &Backend,
        plain: &Traffic,
    ) -> Option<&'static str> {
        let is_builder_option =
            |option: &ServerOption| matches!(option, ServerOption::Configure(..));
        if matches!(backend, Backend::Server(..)) && self.options.iter().any(is_builder_option) {
            return Some("not applicable: it needs a server option that a proxy cannot set");
        }
        (self.precondition)(backend, plain)
    }

    /// Whether the scenario acts on one request, which the plain run of an app determines.
    pub(super) fn has_target(&self) -> bool {
        use ServerOption::{CallFault, TaskFault, TaskQuirk};
        (self.options.iter())
            .any(|option| matches!(option, CallFault(..) | TaskQuirk(_) | TaskFault(_)))
    }

    /// Returns the names of the layers that a run must trigger.
    pub(super) fn list_layer_names(&self) -> impl Iterator<Item = &'static str> {
        use ServerOption::{CallFault, Fault, Quirk};
        self.options.iter().filter_map(|option| match option {
            Quirk(spec) | Fault(spec) | CallFault(spec, _) => spec.split(['=', '@']).next(),
            _ => None,
        })
    }
}
