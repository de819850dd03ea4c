//! Selects the tools, and searches for arguments with which each succeeds.

use serde_json::Value;
use wildmatch::WildMatch;

use super::Step;
use super::calls::{CallResult, Validity};
use super::state::Fuzzer;
use super::tool::FuzzedTool;
use crate::checker::behavior::declarations::is_conflict;
use crate::checker::behavior::{Outcome, quotes_argument};
use crate::checker::exchange::get_result;
use crate::checker::json::get_members;
use crate::checker::probes::{list_allowed_tools, seed_pool};
use crate::checker::skip::Skip;
use crate::json_schema::generate::{
    Feedback, GeneratedArguments, GenerationError, GenerationInput, generate_arguments,
    get_call_order,
};
use crate::report::CoverageGap;

/// The number of attempts that use the previous error, and then the number that vary one argument.
const MAX_GUIDED_ATTEMPTS: usize = 8;
const MAX_VARIED_ATTEMPTS: usize = 24;
/// The number of times that the tools without a success are tried again with the others' results.
const MAX_PASSES: usize = 3;

impl Fuzzer<'_> {
    /// Fails with the reason that no tool can be called.
    pub(super) async fn select_tools(&mut self) -> Result<(), Skip> {
        let catalog = self.session.get_tool_catalog().await?;
        let items = list_allowed_tools(self.session.context(), &catalog)?;
        let sdk = self.session.recognize_sdk().await;
        if !self.session.context().connection.is_usable() {
            self.restart_server().await;
        }
        let cx = self.session.context();
        let uncalled_reason = match self.fuzz_options.replay {
            Some(_) => "not among the replayed steps",
            None => "the run ended first",
        };
        for item in items {
            match FuzzedTool::new(cx, item.raw.parse_json(), sdk) {
                Ok(tool) => {
                    cx.run_state().coverage.record_gap(
                        item.key,
                        CoverageGap::NotSelected,
                        uncalled_reason,
                    );
                    self.tools.push(tool);
                }
                Err(reason) => {
                    cx.run_state()
                        .coverage
                        .record_gap(item.key, CoverageGap::Other, reason)
                }
            }
        }
        self.tools
            .sort_by_cached_key(|tool| get_call_order(&tool.definition));
        seed_pool(cx, &mut self.pool).await;
        self.session.collect_setup_violations().await;
        // The caller reports a mistake in the options, so no time is spent on them.
        let has_match = |glob: &String| {
            catalog
                .iter_items()
                .any(|item| WildMatch::new(glob).matches(item.key))
        };
        let mut is_valid = !catalog.is_complete || self.options.call.iter().all(has_match);
        for index in 0..self.tools.len() {
            for supplied in self.options.arguments.get_sets(&self.tools[index].name) {
                let outcome = self.generate_attempt(index, supplied, &Feedback::default());
                is_valid &= !matches!(outcome, Err(GenerationError::Supplied(_)));
            }
        }
        is_valid
            .ok_or_else(|| Skip::new("the options name an unknown tool, or have invalid arguments"))
    }

    /// Searches for the working arguments of each tool at `indices`. One that needs an id waits for the others.
    pub(super) async fn discover_arguments(&mut self, indices: &[usize]) {
        for pass in 0..MAX_PASSES {
            let pool_size = self.pool.len();
            for &index in indices {
                let is_waiting = |arguments: GeneratedArguments| {
                    arguments
                        .leaves
                        .iter()
                        .any(|leaf| leaf.is_unresolved_reference())
                };
                let supplied = self.options.arguments.get_sets(&self.tools[index].name);
                let is_waiting = pass == 0
                    && supplied.is_empty()
                    && self
                        .generate_attempt(index, &Value::Null, &Feedback::default())
                        .is_ok_and(is_waiting);
                if self.is_active(index) && !self.tools[index].has_succeeded() && !is_waiting {
                    self.discover_tool(index).await;
                }
            }
            if pass > 0 && self.pool.len() == pool_size {
                return;
            }
        }
    }

    async fn discover_tool(&mut self, index: usize) {
        let options = self.options;
        let sets = options.arguments.get_sets(&self.tools[index].name);
        self.tools[index].update_space(&self.pool, sets);
        self.tools[index].base = None;
        let (mut cases, mut success) = (Vec::new(), None);
        for supplied in sets.iter().chain(sets.is_empty().then_some(&Value::Null)) {
            let mut feedback = Feedback::default();
            for _ in 0..MAX_GUIDED_ATTEMPTS {
                let attempt = self.generate_attempt(index, supplied, &feedback).ok();
                let Some(attempt) = attempt
                    .filter(|attempt| !cases.contains(&attempt.value) && self.is_active(index))
                else {
                    break;
                };
                let result = self.try_arguments(index, &attempt).await;
                cases.push(attempt.value.clone());
                match result.outcome.get_error() {
                    Some(error) => {
                        feedback.record_rejection(self.tools[index].schema(), &attempt, error)
                    }
                    None => {
                        success = Some((attempt.value, result));
                        break;
                    }
                }
            }
        }
        let tool = &self.tools[index];
        let variants = tool
            .base
            .as_ref()
            .map_or_default(|base| tool.space.list_single_cases(base, MAX_VARIED_ATTEMPTS));
        for mut value in variants {
            let tool = &self.tools[index];
            if tool.has_succeeded() || !self.is_active(index) {
                break;
            } else if cases.contains(&value) && !tool.is_reader {
                let base = value.clone();
                tool.space.renew_values(&mut value, &base, &mut self.random);
            }
            if tool.is_valid(&value) && !cases.contains(&value) && !tool.is_avoided(&value) {
                cases.push(value.clone());
                self.try_arguments(
                    index,
                    &GeneratedArguments {
                        value,
                        leaves: Vec::new(),
                    },
                )
                .await;
            }
        }
        if self.tools[index].claims_to_read() {
            self.check_read_only(index, &cases).await;
        }
        if self.tools[index].is_reader {
            if let Some((arguments, result)) = success {
                self.follow_read(index, &arguments, &result).await;
            }
            let tool = &self.tools[index];
            if let Some(base) = tool
                .base
                .clone()
                .filter(|_| tool.has_succeeded() && self.is_active(index))
            {
                self.add_observer(Step::from_call(&self.tools[index].name, base))
                    .await;
            }
        }
    }

    fn generate_attempt(
        &self,
        index: usize,
        supplied: &Value,
        feedback: &Feedback,
    ) -> Result<GeneratedArguments, GenerationError> {
        let tool = &self.tools[index];
        let input = GenerationInput {
            tool: &tool.definition,
            supplied,
            pool: &self.pool,
            feedback,
        };
        generate_arguments(input, &tool.validator).inspect_err(|error| {
            let gap = match error {
                GenerationError::Supplied(_) => CoverageGap::InvalidArguments,
                _ => CoverageGap::NoValidArguments,
            };
            self.session
                .context()
                .run_state()
                .coverage
                .record_gap(&tool.name, gap, error);
        })
    }

    /// Calls the tool, and makes `arguments` its base if they are the first or the first to succeed.
    async fn try_arguments(&mut self, index: usize, arguments: &GeneratedArguments) -> CallResult {
        let tool = &mut self.tools[index];
        let had_succeeded = tool.has_succeeded();
        tool.base.get_or_insert_with(|| arguments.value.clone());
        tool.sent_cases.insert(&arguments.value);
        tool.case_count += 1;
        let validity = if tool.is_valid(&arguments.value) {
            Validity::Valid
        } else {
            Validity::Tolerable
        };
        let result = self.run_call(index, &arguments.value, validity).await;
        let tool = &mut self.tools[index];
        if result.outcome == Outcome::Success {
            tool.record_success(&arguments.value);
            self.pool.add_result(
                &tool.definition,
                &arguments.leaves,
                get_result(&result.reply.exchange),
            );
            tool.base.take_if(|_| !had_succeeded);
            tool.base.get_or_insert_with(|| arguments.value.clone());
        }
        result
    }

    /// Returns the base of the tool at `index`, with other ids and names if writes have made it fail.
    pub(super) async fn renew_base(&mut self, index: usize) -> Option<Value> {
        let mut base = self.tools[index].base.clone()?;
        let tool = &self.tools[index];
        if !tool.is_reader
            && tool.has_succeeded()
            && self.is_active(index)
            && self.run_renewed_call(index, &mut base).await.is_success()
        {
            self.tools[index].base = Some(base);
        }
        self.tools[index].base.clone()
    }

    /// Like `run_call`. If a write conflicts with an earlier one, it is retried with other ids and names.
    pub(super) async fn run_renewed_call(
        &mut self,
        index: usize,
        arguments: &mut Value,
    ) -> CallResult {
        const MAX_RENEWALS: usize = 3;
        let mut result = self.run_call(index, arguments, Validity::Valid).await;
        let original = arguments.clone();
        for _ in 0..MAX_RENEWALS {
            let tool = &self.tools[index];
            let base = tool.base.as_ref().unwrap_or(&original);
            // An error about a value that has worked before is due to the state.
            let unchanged = Value::from_iter(
                get_members(&original)
                    .filter(|(name, value)| base[name] == **value)
                    .map(|(_, value)| value.clone()),
            );
            let is_rejected = |error: &str| {
                is_conflict(error) || *base == original || quotes_argument(error, &unchanged)
            };
            if tool.is_reader
                || !result.get_deliberate_error().is_some_and(is_rejected)
                || !self.is_active(index)
            {
                break;
            }
            let mut renewed = original.clone();
            tool.space
                .renew_values(&mut renewed, base, &mut self.random);
            if renewed != *arguments && tool.is_valid(&renewed) {
                *arguments = renewed;
                result = self.run_call(index, arguments, Validity::Valid).await;
            }
        }
        result
    }
}
