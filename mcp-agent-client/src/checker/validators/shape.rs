//! Validates the shape of every server message.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::json;
use shared_protocol::conformance::rules::{caching, meta, shape as rules};

use super::prelude::*;
use crate::checker::catalog::LISTS;
use crate::checker::evidence::EvidenceSource;
use crate::checker::exchange::get_result;
use crate::checker::shape;

/// The first segments of the methods that the protocol defines.
const NAMESPACES: [&str; 10] = [
    "tools",
    "resources",
    "prompts",
    "roots",
    "sampling",
    "elicitation",
    "subscriptions",
    "logging",
    "progress",
    "initialized",
];

/// The rules on the members that a stateless result adds. The fix of each names those after it.
const STATELESS_MEMBER_RULES: [&Rule; 3] = [&rules::RESULT_TYPE, &caching::TTL, &caching::SCOPE];

/// Collects the mismatches of one transcript, so that one defect yields one finding.
struct ShapeFindings<'a> {
    reporter: &'a Reporter,
    has_extensions: bool,
    occurrences: Vec<Occurrence<'a>>,
}

/// A mismatch in a message, or in its list item `item_key`.
struct Occurrence<'a> {
    entry: &'a MessageEntry,
    item_key: Option<&'a str>,
    mismatch: shape::Mismatch,
}

pub(super) fn validate_shapes(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: Option<&Exchange>,
) {
    let result = handshake.map(get_result);
    let extensions = &result.unwrap_or(&Value::Null)["capabilities"]["extensions"];
    let has_extensions = get_members(extensions).next().is_some();
    let mut findings = ShapeFindings {
        reporter,
        has_extensions,
        occurrences: Vec::new(),
    };
    for entry in transcript.iter_received() {
        let shape_result =
            shape::validate_message(reporter.revision, &entry.message, entry.request());
        findings.add_result(entry, shape_result, None);
        validate_list_items(&mut findings, entry);
        if let Some(method) = entry.method() {
            validate_method_name(reporter, entry, method, has_extensions);
        }
    }
    findings.record_findings();
}

/// Validates each item that is new in this revision, as the only item of a list.
fn validate_list_items<'a>(findings: &mut ShapeFindings<'a>, entry: &'a MessageEntry) {
    let reporter = findings.reporter;
    let method = entry.request_method().unwrap_or_default();
    let Some(list) = LISTS.iter().find(|list| list.method == method) else {
        return;
    };
    let (member, validated) = (list.member, &reporter.validated_items);
    let mut message = json!({"result": {"resultType": entry.message["result"]["resultType"]}});
    let first_pointer = format!("/result/{member}/0");
    for (index, item) in entry.message.get_items(member).iter().enumerate() {
        if !validated.lock().insert(Arc::as_ptr(item).addr()) {
            continue;
        }
        message["result"][member] = Value::Array(vec![item.parse_json()]);
        let mut shape_result =
            shape::validate_message(reporter.revision, &message, entry.request());
        shape_result.mismatches.retain_mut(|mismatch| {
            let Some(rest) = mismatch.pointer.strip_prefix(&first_pointer) else {
                return false;
            };
            mismatch.pointer = format!("/result/{member}/{index}{rest}");
            true
        });
        findings.add_result(entry, shape_result, item.key.as_deref());
    }
}

impl<'a> ShapeFindings<'a> {
    /// Adds the result for `entry`, or for its list item `item_key`.
    fn add_result(
        &mut self,
        entry: &'a MessageEntry,
        mut result: shape::ShapeResult,
        item_key: Option<&'a str>,
    ) {
        for rule in result.exercised {
            self.reporter.record_pass(rule);
        }
        self.merge_missing_members(&mut result.mismatches);
        for mismatch in result.mismatches {
            let text = entry
                .message
                .pointer(&mismatch.pointer)
                .map_or("", get_text);
            if !(self.has_extensions && may_belong_to_extension(&mismatch)
                || self.reporter.skip_if_masked(mismatch.rule, text))
            {
                self.occurrences.push(Occurrence {
                    entry,
                    item_key,
                    mismatch,
                });
            }
        }
    }

    /// Keeps only the first of the [`STATELESS_MEMBER_RULES`] whose member one result lacks.
    fn merge_missing_members(&self, mismatches: &mut Vec<shape::Mismatch>) {
        let is_missing = |mismatch: &shape::Mismatch, rule| {
            mismatch.rule == rule && mismatch.pointer == "/result"
        };
        let mut missing = STATELESS_MEMBER_RULES.to_vec();
        missing.retain(|rule| {
            mismatches
                .iter()
                .any(|mismatch| is_missing(mismatch, *rule))
        });
        if let [first_rule, others @ ..] = &missing[..] {
            for rule in others {
                mismatches.retain(|mismatch| !is_missing(mismatch, *rule));
                self.block_rule(rule, first_rule);
            }
        }
    }

    /// Records the first occurrence of each defect before any repetition, because a check keeps only
    /// a few findings. A repetition is only counted, unless it concerns another tool.
    fn record_findings(mut self) {
        let mut occurrences = std::mem::take(&mut self.occurrences);
        // The order of the responses varies, so the report order selects the rule of a shared defect.
        occurrences.sort_by_key(|occurrence| {
            rules::RULES
                .iter()
                .position(|rule| *rule == occurrence.mismatch.rule)
        });
        let (mut first_occurrences, mut repetitions) = (HashMap::new(), Vec::new());
        let mut defects = HashSet::new();
        for occurrence in &occurrences {
            let shape::Mismatch {
                rule,
                pointer,
                expected,
                ..
            } = &occurrence.mismatch;
            let is_shared = is_in_shared_member(&occurrence.mismatch);
            let key = (
                (!is_shared).then_some(rule.id),
                pointer.replace(|c: char| c.is_ascii_digit(), ""),
                expected,
            );
            let is_tool_specific = !is_shared && !STATELESS_MEMBER_RULES.contains(rule);
            let evidence = occurrence.entry.select_part(pointer);
            let tool = evidence
                .get_tool()
                .filter(|_| is_tool_specific)
                .map(str::to_owned);
            let is_new_defect = defects.insert(key.clone());
            let first = *first_occurrences.entry((key, tool)).or_insert(occurrence);
            if first.mismatch.rule != *rule {
                self.block_rule(rule, first.mismatch.rule);
            }
            match is_new_defect {
                true => self.record_occurrence(first),
                false => repetitions.push(first),
            }
        }
        repetitions
            .into_iter()
            .for_each(|occurrence| self.record_occurrence(occurrence));
    }

    fn record_occurrence(
        &self,
        Occurrence {
            entry,
            item_key,
            mismatch,
        }: &Occurrence,
    ) {
        let location = match mismatch.pointer.as_str() {
            "" => "the root of the message",
            pointer => pointer,
        };
        let item = item_key.map_or_default(|key| format!(" (in {key:?})"));
        let expected = format_args!("{} at {location}{item}", mismatch.expected);
        let assertion = self
            .reporter
            .check_rule(mismatch.rule, entry.select_part(&mismatch.pointer));
        assertion.record_failure(expected, &mismatch.actual);
    }

    fn block_rule(&self, rule: &Rule, cause: &Rule) {
        let reason = Skip::from_failed_rule(cause).to_string();
        self.reporter.invalidate_passes([rule].into_iter(), &reason);
    }
}

/// Whether the mismatch is in a member that the results of several methods have.
fn is_in_shared_member(mismatch: &shape::Mismatch) -> bool {
    let path = mismatch
        .pointer
        .strip_prefix("/result/")
        .unwrap_or_default();
    rules::RULES.contains(&mismatch.rule) && (path.starts_with("_meta") || path == "nextCursor")
}

fn validate_method_name(
    reporter: &Reporter,
    entry: &MessageEntry,
    method: &str,
    has_extensions: bool,
) {
    let name = method.strip_prefix("notifications/");
    let namespace = name.unwrap_or(method).split('/').next().unwrap_or_default();
    // A separate rule forbids all requests from a stateless server.
    let is_applicable = name.is_some() || reporter.revision.has_server_requests();
    if shape::is_server_method(reporter.revision, method) {
        reporter.record_pass(&rules::KNOWN_METHOD);
    } else if is_applicable && !has_extensions && NAMESPACES.contains(&namespace) {
        let expected = format!("a method that servers send in {}", reporter.revision);
        let assertion = reporter.check_rule(&rules::KNOWN_METHOD, entry);
        assertion.record_failure(expected, method);
    }
}

/// An extension may define result types and official `_meta` keys that the checker does not know.
fn may_belong_to_extension(mismatch: &shape::Mismatch) -> bool {
    let string = mismatch.actual.strip_prefix('"');
    (mismatch.rule == &rules::RESULT_TYPE && string.is_some())
        || (mismatch.rule == &meta::RESERVED_PREFIX
            && string.is_some_and(|key| key.starts_with(shape::OFFICIAL_PREFIX)))
}
