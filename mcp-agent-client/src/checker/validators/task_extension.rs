//! Validates the messages of the tasks extension. The shape of a task is in `shape/messages`.

use std::collections::{HashMap, HashSet};

use shared_protocol::conformance::rules::task_extension::*;

use super::prelude::*;
use crate::checker::exchange::get_result;
use crate::checker::task::{has_tasks_extension, is_task_result, is_terminal};

const MIN_VARYING_ID_LENGTH: usize = 8;
const TASK_MEMBERS: [&str; 5] = ["taskId", "status", "result", "error", "inputRequests"];

/// What the earlier `tasks/get` results of one task have shown.
#[derive(Default)]
struct TaskHistory<'a> {
    /// The first terminal status, and the index of its message.
    terminal_status: Option<(&'a Value, usize)>,
    input_requests: HashMap<&'a String, &'a Value>,
    /// The keys that a result no longer had, each with the index of that result.
    resolved_keys: HashMap<&'a String, usize>,
}

pub(super) fn validate_tasks(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: Option<&Exchange>,
) {
    if !reporter.revision.has_extensions() {
        return;
    }
    let (mut histories, mut request_indices) = (HashMap::<_, TaskHistory>::new(), HashMap::new());
    let (mut subscribed_ids, mut previous_id) = (HashSet::new(), None);
    for (index, entry) in transcript.messages.iter().enumerate() {
        let (params, result) = (&entry.message["params"], &entry.message["result"]);
        match (entry.method(), entry.request_method()) {
            (Some(method::SUBSCRIPTIONS_LISTEN), _) => {
                subscribed_ids.extend(get_elements(&params["notifications"]["taskIds"]))
            }
            (Some(method::TASKS_GET), _) => {
                request_indices.insert(&entry.message["id"], index);
            }
            (Some(method::TASK_UPDATED), _) if entry.is_from_server => {
                let is_subscribed = subscribed_ids.contains(&params["taskId"]);
                let assertion = reporter.check_rule(&ONLY_SUBSCRIBED, entry);
                assertion.expect_that(is_subscribed, "a subscribed task", "another `taskId`");
                validate_failure(reporter, entry, params);
            }
            (None, Some(method)) if entry.is_from_server && result.is_object() => {
                validate_result_type(reporter, entry, method);
                match method {
                    method::TOOLS_CALL if is_task_result(result) => {
                        validate_negotiation(reporter, entry, handshake);
                        if let Some(id) = result["taskId"].as_str() {
                            validate_id(reporter, entry, id, previous_id.replace(id));
                        }
                    }
                    method::TASKS_GET => {
                        validate_failure(reporter, entry, result);
                        let request_index = request_indices.get(&entry.message["id"]).copied();
                        let history = histories.entry(&result["taskId"]).or_default();
                        history.validate_state(
                            reporter,
                            entry,
                            (request_index.unwrap_or(0), index),
                        );
                    }
                    method::TASKS_UPDATE | method::TASKS_CANCEL => {
                        let member = TASK_MEMBERS.iter().find(|name| result.get(name).is_some());
                        let actual =
                            member.map(|name| format!("`{name}` in the result of {method}"));
                        reporter
                            .check_rule(&EMPTY_ACKNOWLEDGMENT, entry)
                            .expect_none(actual, "an empty result");
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

fn validate_result_type(reporter: &Reporter, entry: &MessageEntry, method: &str) {
    let result = &entry.message["result"];
    let is_task = ["taskId", "status", "createdAt"]
        .iter()
        .all(|name| result[name].is_string());
    let (is_valid, expected) = match method {
        method::TOOLS_CALL if is_task_result(result) => (true, ""),
        // With `content`, the members may be the tool's own.
        method::TOOLS_CALL if is_task && get_elements(&result["content"]).is_empty() => {
            (false, "`task`")
        }
        _ if is_task_result(result) => (false, "`complete`"),
        _ => return,
    };
    let actual = format_args!("{} in the result of {method}", result["resultType"]);
    reporter
        .check_rule(&RESULT_TYPE, entry)
        .expect_that(is_valid, expected, actual);
}

fn validate_negotiation(reporter: &Reporter, entry: &MessageEntry, handshake: Option<&Exchange>) {
    let meta = &entry.request().unwrap_or_default()["params"]["_meta"];
    let is_declared = has_tasks_extension(&meta[meta_key::CLIENT_CAPABILITIES]);
    let expected =
        "the tool's result or error -32021, as the request does not declare the extension";
    reporter
        .check_rule(&CLIENT_DECLARED, entry)
        .expect_that(is_declared, expected, "a task");
    if let Some(handshake) = handshake {
        let is_advertised = has_tasks_extension(&get_result(handshake)["capabilities"]);
        let actual = "a task from a server that does not declare it";
        let assertion = reporter.check_rule(&ADVERTISED, entry);
        assertion.expect_that(
            is_advertised,
            "the extension in the server's capabilities",
            actual,
        );
    }
}

/// Entropy is not observable, so this detects only short ids and counters.
fn validate_id(reporter: &Reporter, entry: &MessageEntry, id: &str, previous_id: Option<&str>) {
    let length = match previous_id.filter(|previous| *previous != id) {
        Some(previous) => count_varying_bytes(id, previous),
        None => id.len(),
    };
    let expected = format_args!("at least {MIN_VARYING_ID_LENGTH} characters that vary");
    let actual = format_args!("at most {length} in {id:?}");
    let assertion = reporter.check_rule(&UNGUESSABLE_ID, entry);
    assertion.expect_that(length >= MIN_VARYING_ID_LENGTH, expected, actual);
}

/// Returns the length of `id` without the prefix and the suffix that it shares with `other`.
fn count_varying_bytes(id: &str, other: &str) -> usize {
    let is_equal = |(left, right): &(u8, u8)| left == right;
    let prefix_length = id.bytes().zip(other.bytes()).take_while(is_equal).count();
    let suffix_length = id
        .bytes()
        .rev()
        .zip(other.bytes().rev())
        .take_while(is_equal)
        .count();
    id.len().saturating_sub(prefix_length + suffix_length)
}

fn validate_failure(reporter: &Reporter, entry: &MessageEntry, task: &Value) {
    if task["result"]["isError"] == true {
        let assertion = reporter.check_rule(&TOOL_ERROR_COMPLETED, entry);
        assertion.expect_that(
            task["status"] != "failed",
            "`completed`",
            "`failed`, with a tool result",
        );
    }
    if task["status"] == "failed" {
        let has_message = !get_text(&task["statusMessage"]).is_empty();
        let assertion = reporter.check_rule(&FAILURE_MESSAGE, entry);
        assertion.expect_that(
            has_message,
            "a `statusMessage`",
            "a failed task without one",
        );
    }
}

impl<'a> TaskHistory<'a> {
    /// Concurrent polls may complete in any order, so a result is compared only with those that
    /// arrived before its request was sent.
    fn validate_state(
        &mut self,
        reporter: &Reporter,
        entry: &'a MessageEntry,
        (request_index, index): (usize, usize),
    ) {
        let task = &entry.message["result"];
        let status = &task["status"];
        match self.terminal_status {
            Some((expected, terminal_index)) if terminal_index < request_index => {
                let is_valid = status == expected || status == "failed";
                reporter
                    .check_rule(&TERMINAL_STATUS, entry)
                    .expect_that(is_valid, expected, status);
            }
            None if is_terminal(task) => self.terminal_status = Some((status, index)),
            _ => {}
        }
        for (key, request) in get_members(&task["inputRequests"]) {
            let first = *self.input_requests.entry(key).or_insert(request);
            let is_same = first["method"] == request["method"]
                && get_members(&first["params"])
                    .all(|(name, value)| name == "_meta" || request["params"][name] == *value);
            let is_reused = self
                .resolved_keys
                .get(key)
                .is_some_and(|resolved| *resolved < request_index);
            let actual = format_args!("a second request with the key {key:?}");
            let assertion = reporter.check_rule(&INPUT_KEY_UNIQUE, entry);
            assertion.expect_that(is_same && !is_reused, "a new key", actual);
        }
        for key in self.input_requests.keys() {
            if task["inputRequests"].get(key).is_none() {
                self.resolved_keys.entry(key).or_insert(index);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignores_the_constant_parts_of_an_id() {
        assert_eq!(
            count_varying_bytes("task-0000019@host", "task-0000020@host"),
            2
        );
        assert_eq!(count_varying_bytes("job_4f9c0d7e21", "job_b83a66c05f"), 10);
        assert_eq!(count_varying_bytes("11", "111"), 0);
    }
}
