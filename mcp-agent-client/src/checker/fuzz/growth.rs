//! Sends large numbers without making the server do a large amount of work.

use std::time::Duration;

use serde_json::Value;

use super::Step;
use super::calls::{CallResult, Validity};
use super::state::Fuzzer;
use crate::checker::exchange::get_result;

/// A call that takes this much longer than usual does work that grows with its argument.
const GROWTH_LATENCY: Duration = Duration::from_millis(100);
/// The factors by which the numbers of a call that timed out are reduced.
const REDUCTION_FACTORS: [u32; 2] = [100, 10];

impl Fuzzer<'_> {
    /// Raises each number by powers of ten, until the response or its latency grows with it.
    pub(super) async fn run_growing_cases(
        &mut self,
        index: usize,
        base: &Value,
        batch: &mut Vec<Value>,
    ) {
        for series in self.tools[index].space.list_growing_cases(base) {
            let mut previous_size = None;
            for arguments in series {
                // The first value is a control, which an earlier phase has usually sent.
                let result = match previous_size {
                    None if self.is_active(index)
                        && !self.tools[index].is_avoided(&arguments)
                        && self.tools[index].is_valid(&arguments) =>
                    {
                        Some(self.run_call(index, &arguments, Validity::Valid).await)
                    }
                    _ => self.run_case(index, arguments, batch).await,
                };
                let Some(result) = result.filter(CallResult::is_success) else {
                    break;
                };
                let size = get_result(&result.reply.exchange).to_string().len();
                if result.latency > self.tools[index].min_latency * 2 + GROWTH_LATENCY
                    || size > previous_size.unwrap_or(1_000) * 2 + 100
                {
                    break;
                }
                previous_size = Some(size);
            }
        }
    }

    /// Whether `arguments` timed out because they request much work: a fraction of it is slow too.
    pub(super) async fn is_proportionally_slow(&mut self, index: usize, arguments: &Value) -> bool {
        let tool = &self.tools[index];
        let reduction = REDUCTION_FACTORS.into_iter().find_map(|factor| {
            let mut step = Step::from_call("", arguments.clone());
            step.replace_arguments(&|_, value| {
                let quotient = value.as_u64()? / u64::from(factor);
                (quotient > 0).then(|| quotient.into())
            });
            let reduced = step.get_arguments();
            (reduced != arguments && tool.is_valid(reduced)).then(|| (reduced.clone(), factor))
        });
        // A reduced number could be the id of an entity that a writer must not get.
        let Some((reduced, factor)) = reduction.filter(|_| tool.is_reader && self.is_active(index))
        else {
            return false;
        };
        let threshold = tool.min_latency + self.options.timeout / factor / 2;
        let result = self.send_call(index, &reduced, Validity::Valid).await;
        result.is_success() && result.latency > threshold
    }
}
