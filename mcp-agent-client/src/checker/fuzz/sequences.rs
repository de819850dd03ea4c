//! Chains calls on one entity: each write is followed by the reads that take its ids.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::Step;
use super::calls::{CallResult, Validity};
use super::state::Fuzzer;
use crate::checker::exchange::get_result;
use crate::json_schema::generate::{ValuePool, is_creator, is_destructive};

const MAX_WRITES_PER_SEQUENCE: usize = 4;
/// The number of readers that follow a write that is not examined thoroughly.
const MAX_FOLLOWING_READS: usize = 2;
/// These first cases of a tool, and then every twentieth success, are repeated and followed by every reader.
const THOROUGH_CASE_COUNT: usize = 16;
/// These first cases of an idempotent tool are repeated, to compare its own results.
const REPEATED_CASE_COUNT: usize = 60;

impl Fuzzer<'_> {
    /// Creates an entity, passes it through one or two other writers, deletes it, and reads everything.
    pub(super) async fn run_lifecycles(&mut self, writers: &[usize], max_count: usize) {
        let writers = self.prepare_writers(writers);
        let select = |is_selected: fn(&Value) -> bool| {
            Vec::from_iter(
                writers
                    .iter()
                    .copied()
                    .filter(|index| is_selected(&self.tools[*index].definition)),
            )
        };
        let (creators, deleters, others) = (
            select(is_creator),
            select(is_destructive),
            select(|tool| !is_destructive(tool)),
        );
        let pairs = others
            .iter()
            .flat_map(|first| others.iter().map(|second| vec![*first, *second]));
        let middles = others.iter().map(|only| vec![*only]).chain(pairs);
        let mut sequences = Vec::new();
        for middle in middles.take(max_count) {
            for &creator in creators.iter().filter(|creator| !middle.contains(creator)) {
                sequences.extend(
                    deleters
                        .iter()
                        .map(|deleter| [&[creator][..], &middle, &[*deleter]].concat()),
                );
            }
        }
        for sequence in sequences.into_iter().take(max_count) {
            self.run_sequence(&sequence, false).await;
            self.refresh_observers().await;
        }
    }

    /// Updates every tool's values, and returns those of `writers` that have arguments.
    fn prepare_writers(&mut self, writers: &[usize]) -> Vec<usize> {
        for tool in &mut self.tools {
            tool.update_space(&self.pool, self.options.arguments.get_sets(&tool.name));
        }
        writers
            .iter()
            .copied()
            .filter(|index| self.tools[*index].base.is_some())
            .collect()
    }

    /// Runs `round_count` sequences that begin with each of `writers`.
    pub(super) async fn run_sequences(&mut self, writers: &[usize], round_count: usize) {
        let writers = self.prepare_writers(writers);
        for round in 0..round_count {
            for &first in &writers {
                // The second write takes turns, so that every pair occurs.
                let mut sequence = vec![first, writers[round % writers.len()]];
                let extra_count = self.random.random_range(0..=MAX_WRITES_PER_SEQUENCE - 2);
                sequence.extend((0..extra_count).filter_map(|_| writers.choose(&mut self.random)));
                self.run_sequence(&sequence, round >= writers.len()).await;
            }
        }
    }

    async fn run_sequence(&mut self, sequence: &[usize], is_random: bool) {
        let mut recent = self.pool.copy_created_ids();
        for (position, &index) in sequence.iter().enumerate() {
            let tool = &self.tools[index];
            let Some(base) = tool.base.as_ref().filter(|_| self.is_active(index)) else {
                continue;
            };
            let mut arguments = match is_random && self.random.random() {
                true => tool.space.generate_random_case(base, &mut self.random),
                false => base.clone(),
            };
            if position == 0 {
                tool.space
                    .renew_values(&mut arguments, base, &mut self.random);
            }
            tool.space.bind_references(&mut arguments, &recent, false);
            if tool.is_valid(&arguments) && !tool.is_avoided(&arguments) {
                self.run_write(index, &mut arguments, Some(&mut recent))
                    .await;
            }
        }
        let read = self.observers.choose(&mut self.random).cloned();
        if let Some(mut observer) = read {
            self.observe_changes(&mut observer).await;
        }
    }

    /// Sends a write, and the reads of its entity. The ids of its arguments and result are added to `recent`.
    pub(super) async fn run_write(
        &mut self,
        index: usize,
        arguments: &mut Value,
        recent: Option<&mut ValuePool>,
    ) -> CallResult {
        let result = self.run_renewed_call(index, arguments).await;
        if !result.is_success() {
            self.check_rejected_write(index, arguments, &result).await;
            return result;
        }
        let tool = &mut self.tools[index];
        tool.write_count += 1;
        let mut latest = self.pool.copy_created_ids();
        latest.add_result(&tool.definition, &[], get_result(&result.reply.exchange));
        latest.add_json(&tool.name, arguments);
        // In a sequence, a repetition could undo or double the step.
        let is_thorough = recent.is_none()
            && (tool.case_count <= THOROUGH_CASE_COUNT || tool.write_count.is_multiple_of(20));
        let is_idempotent = tool.has_hint("idempotentHint")
            && (is_thorough || tool.case_count <= REPEATED_CASE_COUNT);
        let is_observed = is_thorough || tool.write_count == 1;
        let mut reads = match recent {
            Some(recent) => {
                latest.append_pool(recent);
                *recent = latest;
                self.bind_readers(recent)
            }
            None => self.bind_readers(&latest),
        };
        if is_idempotent {
            self.check_idempotency(index, arguments, is_observed.then(|| reads.clone()))
                .await;
        } else if is_thorough {
            self.run_call(index, arguments, Validity::Valid).await;
        }
        if !is_thorough {
            reads = reads
                .sample(&mut self.random, MAX_FOLLOWING_READS)
                .cloned()
                .collect();
        }
        for read in reads {
            if let Some(reader) = self
                .find_tool(&read)
                .filter(|reader| self.is_active(*reader))
            {
                self.run_call(reader, read.get_arguments(), Validity::Valid)
                    .await;
            }
        }
        result
    }

    /// Returns a call of each reader that takes one of the `recent` ids.
    fn bind_readers(&mut self, recent: &ValuePool) -> Vec<Step> {
        let readers = self
            .tools
            .iter()
            .filter(|tool| tool.is_reader && !tool.is_stopped);
        let calls = readers.filter_map(|tool| {
            let mut arguments = tool.base.clone()?;
            let is_bound = tool.space.bind_references(&mut arguments, recent, false)
                || tool.space.bind_references(&mut arguments, recent, true);
            (is_bound && tool.is_valid(&arguments) && !tool.is_avoided(&arguments))
                .then(|| Step::from_call(&tool.name, arguments))
        });
        calls.collect()
    }
}
