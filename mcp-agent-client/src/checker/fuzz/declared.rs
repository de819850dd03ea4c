//! Sends the defaults and the examples of a tool's schema.

use serde_json::Value;
use shared_protocol::conformance::rules::behavior::DECLARED_VALUE;

use super::Step;
use super::calls::Validity;
use super::findings::PendingFinding;
use super::state::Fuzzer;
use crate::checker::behavior::declarations::find_declared_value_defect;
use crate::checker::json::get_members;
use crate::json_schema::generate::{DeclaredCase, append_pointer};

impl Fuzzer<'_> {
    /// Sends a default or an example. `base` has the value that replaces it in a control call.
    pub(super) async fn run_declared_case(
        &mut self,
        index: usize,
        case: DeclaredCase,
        base: &Value,
        batch: &mut Vec<Value>,
    ) {
        let DeclaredCase {
            mut arguments,
            pointer,
            is_default,
        } = case;
        if !self.has_budget(index) {
            return;
        }
        self.tools[index].case_count += 1;
        let is_valid = self.tools[index].is_valid(&arguments);
        let result = match is_valid {
            true => self.run_renewed_call(index, &mut arguments).await,
            false => self.run_call(index, &arguments, Validity::Tolerable).await,
        };
        batch.extend((!result.is_outage()).then(|| arguments.clone()));
        if result.is_success() {
            self.follow_read(index, &arguments, &result).await;
            return self.mark_exercised(&DECLARED_VALUE);
        }
        let tool = &self.tools[index];
        let error = result.get_deliberate_error();
        let Some(defect) = error.and_then(|error| {
            find_declared_value_defect(tool.schema(), &arguments, &pointer, is_default, error)
        }) else {
            return;
        };
        // Examples may be valid only together, as the two ends of a range are.
        let mut together = tool.space.apply_examples(&arguments);
        if let (Some(slot), Some(value)) =
            (together.pointer_mut(&pointer), arguments.pointer(&pointer))
        {
            slot.clone_from(value);
        }
        let history = self.list_relevant_history();
        let is_accepted_together = !is_default
            && together != arguments
            && self.tools[index].is_valid(&together)
            && self
                .run_renewed_call(index, &mut together)
                .await
                .is_success();
        // A value that violates its own schema needs no control.
        if !is_accepted_together
            && (!is_valid || self.run_control(index, &arguments, &pointer, base).await)
        {
            let steps = vec![Step::from_call(&self.tools[index].name, arguments)];
            let mut finding =
                PendingFinding::new(index, (defect, result.reply.to_evidence()), steps);
            (finding.reproduction.path, finding.history) = (Some(pointer), history);
            self.add_finding(finding);
        }
    }

    /// Whether the `rejected` arguments succeed once the member that contains `pointer` is as in
    /// `base`. The other members stay, because a stale id among them may have caused the error.
    async fn run_control(
        &mut self,
        index: usize,
        rejected: &Value,
        pointer: &str,
        base: &Value,
    ) -> bool {
        let members = get_members(rejected).filter_map(|(name, value)| {
            let is_replaced = format!("{pointer}/").starts_with(&(append_pointer("", name) + "/"));
            Some((
                name,
                if is_replaced { base.get(name)? } else { value }.clone(),
            ))
        });
        let control = Value::from_iter(members);
        control != *rejected
            && self.tools[index].is_valid(&control)
            && self
                .run_call(index, &control, Validity::Valid)
                .await
                .is_success()
    }
}
