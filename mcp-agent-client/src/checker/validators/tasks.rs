//! Validates the results of task requests.

use shared_protocol::conformance::rules::tasks::*;

use super::prelude::*;

pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

pub(super) fn validate_task_results(reporter: &Reporter, transcript: &DecodedTranscript) {
    for entry in &transcript.messages {
        if let Some("tasks/get" | "tasks/list" | "tasks/cancel") = entry.request_method()
            && let Some(result) = entry.message.get("result")
        {
            let evidence = entry.select_part("/result/_meta");
            let is_absent = result["_meta"][RELATED_TASK].is_null();
            let assertion = reporter.check_rule(&NO_RELATED_TASK_META, evidence);
            let expected = format_args!("no `{RELATED_TASK}`");
            assertion.expect_that(is_absent, expected, "the related-task key in `_meta`");
        }
    }
}
