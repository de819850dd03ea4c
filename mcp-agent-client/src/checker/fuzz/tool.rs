//! One tool, and what the run has learned about it.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use jsonschema::Validator;
use serde_json::Value;

use super::findings::PendingFinding;
use crate::checker::behavior::ToolOracle;
use crate::checker::context::ProbeContext;
use crate::checker::inherited::table::{Api, Sdk};
use crate::checker::json::{get_members, get_text};
use crate::json_schema::generate::{Access, ArgumentSpace, Feedback, GenerationInput, ValuePool};
use crate::json_schema::{FormatValidation, try_compile_schema};

/// Beyond this many cases, a duplicate is merely repeated.
const MAX_REMEMBERED_CASES: usize = 4_096;
const MIN_SHORT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct FuzzedTool {
    pub name: Arc<str>,
    pub definition: Value,
    pub is_reader: bool,
    pub validator: Arc<Validator>,
    /// Also asserts `format`. `None` if the schema has no such keyword.
    format_validator: Option<Validator>,
    pub oracle: ToolOracle,
    pub space: ArgumentSpace,
    /// The arguments that the cases vary: the first that succeeded, or else the first that were valid.
    pub base: Option<Value>,
    /// The members that every successful call had. `None` before the first success.
    pub common_members: Option<Vec<String>>,
    /// The findings of `behavior/optional-argument`, which a later success may refute.
    pub demanded_arguments: Vec<PendingFinding>,
    /// The changes to `base` that stop the server. `None` is an omitted member.
    pub avoided_changes: Vec<Vec<(String, Option<Value>)>>,
    pub sent_cases: CaseSet,
    pub successful_cases: CaseSet,
    pub case_count: usize,
    /// The value that `case_count` may reach in the current phase.
    pub budget: usize,
    /// The number of successful writes.
    pub write_count: usize,
    pub page_count: usize,
    pub working_links: HashSet<String>,
    /// The errors after which the state has been observed.
    pub error_kinds: HashSet<String>,
    pub outage_count: usize,
    /// The number of consecutive errors whose cause is the server's environment.
    pub environment_error_count: usize,
    /// The total, the shortest and the longest time of the calls that were answered.
    pub total_latency: Duration,
    pub min_latency: Duration,
    pub max_latency: Option<Duration>,
    pub has_hung: bool,
    /// Whether a successful result has had a JSON object or array as its data.
    pub has_returned_json: bool,
    /// Set if it declares `readOnlyHint`, and has changed the server's state.
    pub has_written: bool,
    pub is_stopped: bool,
}

/// A bounded set of arguments, as hashes.
#[derive(Default)]
pub(super) struct CaseSet(HashSet<u64>);

impl CaseSet {
    /// Returns whether `arguments` are new.
    pub(super) fn insert(&mut self, arguments: &Value) -> bool {
        match self.0.len() {
            ..MAX_REMEMBERED_CASES => self.0.insert(hash_arguments(arguments)),
            _ => true,
        }
    }

    pub(super) fn contains(&self, arguments: &Value) -> bool {
        self.0.contains(&hash_arguments(arguments))
    }
}

fn hash_arguments(arguments: &Value) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(arguments)
}

impl FuzzedTool {
    /// Fails with the reason that the tool cannot be called.
    pub(super) fn new(
        cx: &ProbeContext,
        definition: Value,
        sdk: Option<(Sdk, Api)>,
    ) -> Result<Self, &'static str> {
        let schema = &definition["inputSchema"];
        let validator = cx.run_state().schemas.get_validator(schema, cx.revision());
        let validator = validator.map_err(|_| "its `inputSchema` cannot be compiled")?;
        if definition["execution"]["taskSupport"] == "required" {
            return Err("can be called only as a task");
        }
        let has_format = schema.to_string().contains(r#""format":"#);
        Ok(Self {
            name: get_text(&definition["name"]).into(),
            is_reader: Access::from_definition(&definition) == Access::Read,
            validator,
            format_validator: has_format
                .then(|| try_compile_schema(schema, FormatValidation::Enabled))
                .flatten(),
            oracle: ToolOracle::new(&definition, sdk),
            space: ArgumentSpace::default(),
            base: None,
            common_members: None,
            demanded_arguments: Vec::new(),
            avoided_changes: Vec::new(),
            sent_cases: CaseSet::default(),
            successful_cases: CaseSet::default(),
            case_count: 0,
            budget: 0,
            write_count: 0,
            page_count: 0,
            working_links: HashSet::new(),
            error_kinds: HashSet::new(),
            outage_count: 0,
            environment_error_count: 0,
            total_latency: Duration::ZERO,
            min_latency: cx.options().timeout,
            max_latency: None,
            has_hung: false,
            has_returned_json: false,
            has_written: false,
            is_stopped: false,
            definition,
        })
    }

    pub(super) fn schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    pub(super) fn has_hint(&self, name: &str) -> bool {
        self.definition["annotations"][name] == true
    }

    /// Unlike `is_reader`, this includes a tool whose name contradicts its `readOnlyHint`.
    pub(super) fn claims_to_read(&self) -> bool {
        self.is_reader || self.has_hint("readOnlyHint")
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.common_members.is_some()
    }

    /// Whether `arguments` satisfy the schema, including its `format` keywords.
    pub(super) fn is_valid(&self, arguments: &Value) -> bool {
        arguments.is_object()
            && self
                .format_validator
                .as_ref()
                .unwrap_or(&self.validator)
                .is_valid(arguments)
    }

    /// Whether `arguments` are likely to stop the server in a way that is known already.
    pub(super) fn is_avoided(&self, arguments: &Value) -> bool {
        let has_change =
            |(name, value): &(String, Option<Value>)| arguments.get(name) == value.as_ref();
        self.avoided_changes
            .iter()
            .any(|changes| changes.iter().all(has_change))
    }

    /// Returns a timeout for a call that is expected to hang.
    pub(super) fn get_short_timeout(&self, timeout: Duration) -> Duration {
        self.max_latency.map_or(timeout, |latency| {
            (latency * 10).max(MIN_SHORT_TIMEOUT).min(timeout)
        })
    }

    pub(super) fn record_success(&mut self, arguments: &Value) {
        self.successful_cases.insert(arguments);
        let list_members = || {
            get_members(arguments)
                .map(|(name, _)| name.clone())
                .collect()
        };
        (self.common_members.get_or_insert_with(list_members))
            .retain(|name| !arguments[name].is_null());
    }

    /// Rebuilds the slots with the values that `pool` has now.
    pub(super) fn update_space(&mut self, pool: &ValuePool, supplied: &[Value]) {
        self.space = ArgumentSpace::new(GenerationInput {
            tool: &self.definition,
            supplied: supplied.first().unwrap_or(&Value::Null),
            pool,
            feedback: &Feedback::default(),
        });
    }
}
