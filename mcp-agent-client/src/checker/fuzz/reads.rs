//! The requests that follow a reader's result: its repetition, its next page, and its links.

use std::time::Duration;

use serde_json::Value;
use shared_protocol::conformance::rules::behavior::{BROKEN_LINK, PAGINATION, READ_ONLY};
use shared_protocol::jsonrpc::code;

use super::Step;
use super::calls::{CallResult, Validity};
use super::findings::PendingFinding;
use super::snapshot::{Snapshot, find_steady_change, is_activity_record, list_changes};
use super::state::Fuzzer;
use crate::checker::behavior::Defect;
use crate::checker::exchange::get_result;
use crate::checker::json::{format_json, get_elements, get_members, iter_children};
use crate::json_schema::generate::{Words, is_local_uri, parse_result_data};

const MAX_FOLLOWED_CASES: usize = 40;
/// The number of pages of one tool that are followed.
const MAX_PAGES: usize = 12;
const MAX_LINKS_PER_RESULT: usize = 3;
const MAX_LINKS_PER_TOOL: usize = 100;
/// The further results that must continue a steady change. A random value or a clock would not.
const CONTROL_RESULT_COUNT: usize = 5;
const CONTROL_DELAY: Duration = Duration::from_millis(250);

impl Fuzzer<'_> {
    /// If `result` is one of a reader's first successes, pools its values, repeats it and follows its pages.
    pub(super) async fn follow_read(
        &mut self,
        index: usize,
        arguments: &Value,
        result: &CallResult,
    ) {
        let tool = &self.tools[index];
        if tool.is_reader && result.is_success() && tool.case_count <= MAX_FOLLOWED_CASES {
            self.pool
                .add_result(&tool.definition, &[], get_result(&result.reply.exchange));
            Box::pin(self.check_repeated_read(index, arguments, result)).await;
            Box::pin(self.follow_pages(index, arguments, result)).await;
        }
    }

    /// Repeats the read that gave `first`, and reports a result that each call drains or extends.
    async fn check_repeated_read(&mut self, index: usize, arguments: &Value, first: &CallResult) {
        let mut results = Vec::from_iter(Snapshot::from_call(first));
        self.repeat_while_changing(index, arguments, &mut results)
            .await;
        let Some((change, increment)) =
            find_steady_change(&results).filter(|(change, increment)| {
                let name = Words::new(&change.path);
                let is_stored = *increment < 0.0
                    || change.new.is_array()
                    || name.has_any("view viewed visit download popularity");
                is_stored
                    && !name.has_any("remaining left credit budget token")
                    && !is_activity_record(&self.tools[index].name)
            })
        else {
            return;
        };
        tokio::time::sleep(CONTROL_DELAY).await;
        // If another tool's call has the same effect, the next increment is too large.
        if let Some(mut control) = self.find_control(index, None) {
            self.observe_changes(&mut control).await;
        }
        let mut expected = Some(increment);
        for _ in 0..CONTROL_RESULT_COUNT {
            let (Some(next), Some(previous)) =
                (self.repeat_call(index, arguments).await, results.pop())
            else {
                break;
            };
            let changes = list_changes(&previous, &next);
            match changes.iter().find(|other| other.path == change.path) {
                None => expected = None,
                Some(other) if expected.is_some() && other.get_increment() == expected => {}
                Some(_) => return,
            }
            results.push(next);
        }
        if self.tools[index].has_hint("readOnlyHint") {
            let call = Step::from_call(&self.tools[index].name, arguments.clone());
            let mut finding = PendingFinding::new(
                index,
                change.to_defect(&READ_ONLY, &call),
                vec![call.clone(), call],
            );
            finding.reproduction.path = Some(change.path);
            self.add_write_finding(index, finding);
        }
    }

    /// Requests the pages after `result`, with the cursor that each one returns.
    async fn follow_pages(&mut self, index: usize, arguments: &Value, result: &CallResult) {
        let mut next = find_next_page(self.tools[index].schema(), result);
        let mut arguments = arguments.clone();
        while let Some((name, cursor)) =
            next.filter(|_| self.tools[index].page_count < MAX_PAGES && self.is_active(index))
        {
            arguments[name] = cursor;
            if !self.tools[index].is_valid(&arguments) {
                return;
            }
            self.tools[index].page_count += 1;
            let page = self.run_call(index, &arguments, Validity::Valid).await;
            self.mark_exercised(&PAGINATION);
            let tool = &self.tools[index];
            if let Some(defect) = find_repeated_cursor(tool.schema(), &page) {
                let steps = vec![Step::from_call(&tool.name, arguments)];
                let mut finding =
                    PendingFinding::new(index, (defect, page.reply.to_evidence()), steps);
                finding.history = self.list_relevant_history();
                return self.add_finding(finding);
            }
            self.pool
                .add_result(&tool.definition, &[], get_result(&page.reply.exchange));
            next = find_next_page(tool.schema(), &page);
        }
    }

    /// Reads the first links in `result` that only the server can resolve, unless they have worked before.
    pub(super) async fn find_broken_link(
        &mut self,
        index: usize,
        result: &Value,
    ) -> Option<Defect> {
        let links = get_elements(&result["content"])
            .iter()
            .filter(|block| block["type"] == "resource_link");
        for link in links.take(MAX_LINKS_PER_RESULT) {
            let (uri, tool) = (link["uri"].as_str()?, &self.tools[index]);
            let is_own =
                is_local_uri(uri) && !uri.starts_with("file:") && !uri.starts_with("data:");
            if !is_own
                || !tool.is_reader
                || tool.working_links.len() == MAX_LINKS_PER_TOOL
                || tool.working_links.contains(uri)
                || !self.session.context().has_capability("resources")
            {
                continue;
            }
            let reply = self.read_resource(uri).await;
            self.mark_exercised(&BROKEN_LINK);
            if reply
                .exchange
                .has_error_code(&[code::RESOURCE_NOT_FOUND, code::INVALID_PARAMS])
            {
                let actual = format!("reading {uri} got {}", reply.exchange.describe_response());
                return Some(Defect::new(
                    &BROKEN_LINK,
                    "a link that `resources/read` resolves",
                    actual,
                ));
            }
            self.tools[index].working_links.insert(uri.to_owned());
        }
        None
    }
}

/// Returns the argument and its value for the next page, from a member such as `next_cursor`.
fn find_next_page(schema: &Value, result: &CallResult) -> Option<(String, Value)> {
    let is_cursor = |name: &&String| Words::new(name).ends_with_any("cursor token offset page");
    let mut parameters = get_members(&schema["properties"])
        .map(|(name, _)| name)
        .filter(is_cursor)
        .peekable();
    parameters.peek()?;
    let data = parse_result_data(get_result(&result.reply.exchange))?;
    // The cursor may be in an object such as `pagination`.
    let members =
        Vec::from_iter(get_members(&data).chain(iter_children(&data).flat_map(get_members)));
    parameters.find_map(|parameter| {
        let expected = Words::new(&format!("next {parameter}"));
        let is_match = |(name, value): &&(&String, &Value)| {
            (value.is_number() || value.as_str().is_some_and(|text| !text.is_empty()))
                && Words::new(name) == expected
        };
        Some((parameter.clone(), members.iter().find(is_match)?.1.clone()))
    })
}

/// Returns the defect if a page with items returns the cursor that selected it. An empty page may:
/// that is how a feed says that there is nothing new.
pub(super) fn find_repeated_cursor(schema: &Value, page: &CallResult) -> Option<Defect> {
    let (name, cursor) = find_next_page(schema, page)?;
    let data = parse_result_data(get_result(&page.reply.exchange))?;
    let has_items = iter_children(&data).any(|member| !get_elements(member).is_empty());
    let is_last = get_members(&data)
        .any(|(name, value)| *value == false && Words::new(name).has_any("more next"));
    let actual = format!(
        "the `{name}` that it was called with, {}",
        format_json(&cursor)
    );
    let is_repeated = page.reply.exchange.request()["params"]["arguments"][&name] == cursor;
    (is_repeated && has_items && !is_last)
        .then(|| Defect::new(&PAGINATION, "the cursor of the next page, or none", actual))
}
