//! The order of a run, and the cases that vary one tool's arguments.

use std::time::Duration;

use serde_json::Value;

use super::calls::{CallResult, Validity};
use super::state::Fuzzer;
use crate::json_schema::generate::InvalidCase;

/// The state is observed after these numbers of a tool's cases, and then after each further batch.
const EARLY_BATCH_ENDS: [usize; 2] = [8, 32];
const MAX_BATCH_LENGTH: usize = 128;
/// After this many random cases in a row that are not new, the tool has no further ones.
const MAX_DUPLICATES: usize = 64;
/// A tool is stopped once it has taken this long for each case of its budget.
const TIME_PER_CASE: Duration = Duration::from_millis(200);

impl Fuzzer<'_> {
    /// Readers go first: their findings then depend on no write, and any change of state is theirs.
    pub(super) async fn run_phases(&mut self) {
        if let Err(reason) = self.select_tools().await {
            self.stop_reason = Some(reason.to_string());
            return;
        } else if let Some(reproduction) = &self.fuzz_options.replay {
            return self.run_replay(reproduction).await;
        }
        self.add_resource_observers().await;
        let (readers, writers) = (self.list_active_tools(true), self.list_active_tools(false));
        let budget = self.fuzz_options.cases;
        // The rest of a tool's budget is for the calls that follow writes.
        let first_budget = if writers.is_empty() {
            budget
        } else {
            budget - budget / 4
        };
        self.discover_arguments(&readers).await;
        for &index in &readers {
            self.fuzz_tool(index, first_budget).await;
        }
        if !writers.is_empty() {
            self.discover_arguments(&writers).await;
            self.refresh_observers().await;
            // A reader may have had nothing to read so far.
            self.discover_arguments(&readers).await;
            self.run_lifecycles(&writers, budget / 4).await;
            self.run_sequences(&writers, (budget / 32).max(1)).await;
            for &index in &writers {
                self.fuzz_tool(index, first_budget).await;
            }
            self.run_sequences(&writers, budget / 16).await;
            self.refresh_observers().await;
            for &index in &readers {
                self.tools[index].sent_cases = Default::default();
                self.fuzz_tool(index, budget).await;
            }
        }
        self.confirm_demanded_arguments();
        self.minimize_sequences().await;
    }

    /// Sends cases until the tool at `index` has had `budget` of them, or has no new one.
    async fn fuzz_tool(&mut self, index: usize, budget: usize) {
        let tool = &mut self.tools[index];
        tool.update_space(&self.pool, self.options.arguments.get_sets(&tool.name));
        // Without a success, the cases mostly repeat one error.
        let budget = if tool.has_succeeded() {
            budget
        } else {
            budget.min(tool.case_count + budget.div_ceil(4))
        };
        let is_first_round = std::mem::replace(&mut tool.budget, budget) == 0;
        let Some(mut base) = self.renew_base(index).await else {
            return;
        };
        let mut batch = Vec::new();
        if is_first_round {
            for case in self.tools[index].space.list_declared_cases(&base) {
                self.run_declared_case(index, case, &base, &mut batch).await;
            }
        }
        let get_share = |fuzzer: &Self, percent: usize| {
            budget
                .saturating_sub(fuzzer.tools[index].case_count)
                .saturating_mul(percent)
                .div_ceil(100)
        };
        for arguments in self.tools[index]
            .space
            .list_single_cases(&base, get_share(self, 60))
        {
            self.run_case(index, arguments, &mut batch).await;
        }
        if is_first_round {
            base = self.renew_base(index).await.unwrap_or(base);
            self.run_invalid_cases(index, &base, get_share(self, 20))
                .await;
            self.run_growing_cases(index, &base, &mut batch).await;
        }
        let pair_count = get_share(self, 60);
        for arguments in
            self.tools[index]
                .space
                .list_pair_cases(&base, pair_count, &mut self.random)
        {
            self.run_case(index, arguments, &mut batch).await;
        }
        let mut duplicate_count = 0;
        while self.has_budget(index) && duplicate_count < MAX_DUPLICATES {
            let arguments = self.tools[index]
                .space
                .generate_random_case(&base, &mut self.random);
            duplicate_count = self
                .run_case(index, arguments, &mut batch)
                .await
                .map_or(duplicate_count + 1, |_| 0);
        }
        self.end_batch(index, &mut batch).await;
        self.finished_case_count += budget.saturating_sub(self.tools[index].case_count);
    }

    pub(super) fn has_budget(&self, index: usize) -> bool {
        self.is_active(index) && self.tools[index].case_count < self.tools[index].budget
    }

    /// Counts a case toward the budget. Returns `false` if it is not to be sent.
    fn begin_case(&mut self, index: usize, arguments: &Value) -> bool {
        let time_limit =
            TIME_PER_CASE.saturating_mul(self.fuzz_options.cases.try_into().unwrap_or(u32::MAX));
        if self.tools[index].total_latency > time_limit.max(self.options.timeout) {
            let count = self.tools[index].case_count;
            self.stop_tool(index, format_args!("it is slow, and has had {count} cases"));
        }
        let is_sent = self.has_budget(index)
            && !self.tools[index].is_avoided(arguments)
            && self.tools[index].sent_cases.insert(arguments);
        self.tools[index].case_count += usize::from(is_sent);
        self.finished_case_count += usize::from(is_sent);
        is_sent
    }

    /// Sends `arguments` if they are valid and new. `batch` has the cases since the state was observed.
    pub(super) async fn run_case(
        &mut self,
        index: usize,
        mut arguments: Value,
        batch: &mut Vec<Value>,
    ) -> Option<CallResult> {
        if !self.tools[index].is_valid(&arguments) || !self.begin_case(index, &arguments) {
            return None;
        }
        let result = match self.tools[index].is_reader {
            true => self.run_call(index, &arguments, Validity::Valid).await,
            false => Box::pin(self.run_write(index, &mut arguments, None)).await,
        };
        self.follow_read(index, &arguments, &result).await;
        batch.extend((!result.is_outage()).then_some(arguments));
        if batch.len() >= MAX_BATCH_LENGTH
            || EARLY_BATCH_ENDS.contains(&self.tools[index].case_count)
        {
            Box::pin(self.end_batch(index, batch)).await;
        }
        Some(result)
    }

    async fn end_batch(&mut self, index: usize, batch: &mut Vec<Value>) {
        match self.tools[index].claims_to_read() {
            _ if batch.is_empty() => {}
            true => self.check_read_only(index, batch).await,
            false => self.refresh_observers().await,
        }
        batch.clear();
    }

    async fn run_invalid_cases(&mut self, index: usize, base: &Value, max_count: usize) {
        let tool = &self.tools[index];
        // A tool that writes could act on everything if an argument is missing.
        let mut cases = tool.space.list_invalid_cases(base, tool.is_reader);
        cases.retain(|case| !tool.is_valid(&case.arguments) && tool.has_succeeded());
        for InvalidCase {
            arguments,
            mutation,
        } in cases.into_iter().take(max_count)
        {
            let validity = match self.tools[index].validator.is_valid(&arguments) {
                true => Validity::Tolerable,
                false => Validity::Invalid(mutation),
            };
            if self.begin_case(index, &arguments) {
                self.run_call(index, &arguments, validity).await;
            }
        }
    }
}
