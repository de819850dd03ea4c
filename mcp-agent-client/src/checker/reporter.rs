//! Collects the verdicts of probes and validators, and redacts their text.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Display};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use http::header::RETRY_AFTER;
use parking_lot::Mutex;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::{Evidence, Finding, Violation};
use shared_protocol::conformance::rules::jsonrpc::{ANSWERED, STAYS_AVAILABLE};
use shared_protocol::redact::{MASK, Redactor};
use shared_protocol::{Revision, Transport};

use super::evidence::EvidenceSource;
use super::exchange::Exchange;
use super::skip::{ProbeResult, Skip};
use super::verdicts::Verdicts;
use crate::ErrorKind;
use crate::report::Check;
use crate::text::truncate_text;

/// The maximum length of any one text in a report.
const MAX_TEXT_CHARACTERS: usize = 800;

pub(super) const REDACTION_REASON: &str = "not exercised: the verdict depends on a redacted value";

/// The redactor and the notes, which all revisions of a run share.
#[derive(Default)]
pub(super) struct Diagnostics {
    pub redactor: Redactor,
    pub notes: Mutex<BTreeSet<String>>,
}

/// The verdicts of one revision. A verdict on a rule that does not apply to it is discarded.
pub(super) struct Reporter {
    pub revision: Revision,
    pub transport: Transport,
    pub diagnostics: Arc<Diagnostics>,
    /// Set once a request after the handshake has received a result.
    pub has_served: AtomicBool,
    /// The addresses of the list items whose shape has been validated. The item pool keeps them alive.
    pub validated_items: Mutex<HashSet<usize>>,
    /// Set when a size limit or a rate limit prevented reading a response.
    has_unread_replies: AtomicBool,
    verdicts: Mutex<Verdicts>,
    recording_state: Mutex<RecordingState>,
}

/// The apparent violations that are not the server's fault, in the recorded session being validated.
#[derive(Clone, Copy, Default)]
struct RecordingState {
    is_redacted: bool,
    /// A rule that the client has caused the server to violate.
    skipped_rule: Option<&'static Rule>,
}

/// A rule and the evidence for its verdict. The evidence is rendered only on failure.
#[must_use]
pub(super) struct Assertion<'a, E> {
    reporter: &'a Reporter,
    rule: &'a Rule,
    evidence: E,
    /// Overrides the tool that `evidence` concerns.
    tool: Option<&'a str>,
}

impl Diagnostics {
    /// Redacts and truncates `text` for a report.
    pub(super) fn sanitize_text(&self, text: &str) -> String {
        let max_bytes = MAX_TEXT_CHARACTERS * char::MAX_LEN_UTF8;
        let excerpt = self.redactor.redact_excerpt(text, max_bytes);
        truncate_text(&excerpt, MAX_TEXT_CHARACTERS).into_owned()
    }

    /// Adds a note on what was sampled or omitted.
    pub(super) fn add_note(&self, text: impl Display) {
        let note = self.sanitize_text(&text.to_string());
        self.notes.lock().insert(note);
    }

    /// Redacts `id` from later text, unless it is short enough to match unrelated text.
    pub(super) fn redact_session_id(&self, id: &str) {
        if id.len() >= 8 {
            self.redactor.add_value(id);
        }
    }
}

impl Reporter {
    pub(super) fn new(
        revision: Revision,
        transport: Transport,
        diagnostics: Arc<Diagnostics>,
    ) -> Self {
        Self {
            revision,
            transport,
            diagnostics,
            has_served: AtomicBool::new(false),
            validated_items: Mutex::default(),
            has_unread_replies: AtomicBool::new(false),
            verdicts: Mutex::default(),
            recording_state: Mutex::default(),
        }
    }

    pub(super) fn set_recording_state(
        &self,
        is_redacted: bool,
        skipped_rule: Option<&'static Rule>,
    ) {
        *self.recording_state.lock() = RecordingState {
            is_redacted,
            skipped_rule,
        };
    }

    /// Skips `rule` and returns true if the invalid value in `text` may be the result of redaction.
    pub(super) fn skip_if_masked(&self, rule: &Rule, text: impl Display) -> bool {
        let is_masked = self.recording_state.lock().is_redacted && text.to_string().contains(MASK);
        is_masked
            .then(|| self.record_skip(rule, REDACTION_REASON))
            .is_some()
    }

    /// Starts a verdict on `rule`, which an `expect_*` method or `record_failure` completes.
    pub(super) fn check_rule<'a, E: EvidenceSource>(
        &'a self,
        rule: &'a Rule,
        evidence: E,
    ) -> Assertion<'a, E> {
        Assertion {
            reporter: self,
            rule,
            evidence,
            tool: None,
        }
    }

    pub(super) fn record_pass(&self, rule: &Rule) {
        self.verdicts.lock().record_pass(rule, self.revision);
    }

    pub(super) fn record_skip(&self, rule: &Rule, reason: impl Display) {
        let reason = reason.to_string();
        self.verdicts
            .lock()
            .record_skip(rule, self.revision, reason);
    }

    /// Turns passes of `rules`, earlier or later, into skips. Failures are unaffected.
    pub(super) fn invalidate_passes<'a>(
        &self,
        rules: impl Iterator<Item = &'a Rule>,
        reason: &str,
    ) {
        let mut verdicts = self.verdicts.lock();
        rules.for_each(|rule| verdicts.invalidate_pass(rule, self.revision, reason));
    }

    /// Notes that a response was not read, which makes the revision incomplete.
    pub(super) fn record_unread_reply(&self, note: impl Display) {
        self.has_unread_replies.store(true, Relaxed);
        self.diagnostics.add_note(note);
    }

    /// Notes that a response is missing for `reason`, and returns that as a skip.
    pub(super) fn skip_unread(&self, reason: &str) -> Skip {
        self.record_unread_reply(format_args!("some checks were skipped: {reason}"));
        Skip::new(reason)
    }

    /// Skips if the response is unparsable or a rate limit, which is no evidence for any rule.
    pub(super) fn require_readable(&self, exchange: &Exchange) -> ProbeResult {
        exchange.unreadable_reason.clone().map_or(Ok(()), Err)?;
        let reason = match (exchange.status(), &exchange.end) {
            (Some(429), _) => "the server responded to every retry with HTTP 429",
            (Some(503), _) if exchange.get_header(RETRY_AFTER).is_some() => {
                "the server responded to every retry with HTTP 503"
            }
            (Some(503), _) if exchange.sent.is_tool_call() => "a tool call got HTTP 503",
            (_, Some(Err(error))) if error.kind() == ErrorKind::Unauthorized => error.message(),
            _ => return Ok(()),
        };
        Err(self.skip_unread(reason))
    }

    /// Like [`Reporter::require_readable`], and also skips if the token lacks a scope.
    pub(super) fn require_authorized(&self, exchange: &Exchange) -> ProbeResult {
        if matches!(exchange.status(), Some(401 | 403)) {
            let reason = format!("the credentials do not permit {}", exchange.sent.method());
            let note = format_args!("{reason}: {}", exchange.describe_response());
            self.diagnostics.add_note(note);
            return Err(Skip::new(reason));
        }
        self.require_readable(exchange)
    }

    /// Removes and returns the violations so far. Their rules keep their passes.
    pub(super) fn take_violations(&self) -> Vec<Violation> {
        self.verdicts.lock().take_violations()
    }

    pub(super) fn has_failed(&self, rule: &Rule) -> bool {
        self.verdicts.lock().has_failed(rule, self.revision)
    }

    pub(super) fn is_applicable(&self, rule: &Rule) -> bool {
        rule.is_applicable(self.revision, self.transport)
    }

    /// Whether every probe received its responses, so that the absence of a finding is meaningful.
    pub(super) fn is_complete(&self) -> bool {
        self.has_served.load(Relaxed)
            && !self.has_unread_replies.load(Relaxed)
            && !(self.has_failed(&STAYS_AVAILABLE) || self.has_failed(&ANSWERED))
    }

    /// Returns the result of `rule`, or `None` if it does not apply to the revision.
    pub(super) fn build_check(&self, rule: &Rule) -> Option<Check> {
        let mut check = self.verdicts.lock().build_check(rule, self.revision)?;
        // Reasons are redacted only here, because a verdict supersedes most of them.
        check.reason = (check.reason).map(|reason| self.diagnostics.sanitize_text(&reason));
        Some(check)
    }
}

impl<'a, E: EvidenceSource> Assertion<'a, E> {
    /// Names the tool that a violation concerns, for evidence that does not identify it.
    pub(super) fn with_tool(self, name: &'a str) -> Self {
        let tool = Some(name);
        Self { tool, ..self }
    }

    pub(super) fn record_failure(self, expected: impl Display, actual: impl Display) {
        let (reporter, rule) = (self.reporter, self.rule);
        let is_redundant = |finding: Option<&Finding>| {
            let mut verdicts = reporter.verdicts.lock();
            verdicts.count_if_redundant(rule, reporter.revision, finding)
        };
        let is_skipped = reporter.recording_state.lock().skipped_rule == Some(rule);
        if !reporter.is_applicable(rule) || is_skipped || reporter.skip_if_masked(rule, &actual) {
            return;
        }
        let tool = self.tool.or_else(|| self.evidence.get_tool());
        let tool = tool.map(|name| reporter.diagnostics.sanitize_text(name));
        (reporter.verdicts.lock()).record_tool(rule, reporter.revision, tool.as_deref());
        if is_redundant(None) {
            return;
        }
        let sanitize = |text: String| reporter.diagnostics.sanitize_text(&text);
        let mut finding =
            Finding::new(sanitize(expected.to_string()), sanitize(actual.to_string()));
        finding.tool = tool;
        if !is_redundant(Some(&finding)) {
            let Evidence { sent, received } = self.evidence.to_evidence();
            finding.evidence.sent = sanitize(sent);
            finding.evidence.received = sanitize(received);
            let mut verdicts = reporter.verdicts.lock();
            verdicts.record_failure(rule, reporter.revision, finding);
        }
    }

    /// Passes the rule if `condition` is true and fails it otherwise. Returns `condition`.
    pub(super) fn expect_that(
        self,
        condition: bool,
        expected: impl Display,
        actual: impl Display,
    ) -> bool {
        match condition {
            true => self.reporter.record_pass(self.rule),
            false => self.record_failure(expected, actual),
        }
        condition
    }

    /// Like [`Assertion::expect_that`], and skips the rest of the probe on failure.
    pub(super) fn require_that(
        self,
        condition: bool,
        expected: &str,
        actual: impl Display,
    ) -> ProbeResult {
        let rule = self.rule;
        (self.expect_that(condition, expected, actual)).ok_or_else(|| Skip::from_failed_rule(rule))
    }

    /// Passes the rule if `violation` is `None`, and otherwise reports it as the actual behavior.
    pub(super) fn expect_none(self, violation: Option<impl Display>, expected: &str) {
        match violation {
            Some(actual) => self.record_failure(expected, actual),
            None => self.reporter.record_pass(self.rule),
        }
    }
}

impl Assertion<'_, &Exchange> {
    /// Like [`Assertion::expect_that`], with a summary of the response as the actual behavior.
    pub(super) fn expect_response(self, condition: bool, expected: impl Display) -> bool {
        let exchange = self.evidence;
        let actual = fmt::from_fn(|f| f.write_str(&exchange.describe_response()));
        self.expect_that(condition, expected, actual)
    }

    /// Expects an error with one of `codes`, or any error if `codes` is empty.
    pub(super) fn expect_error(self, codes: &[i64]) -> bool {
        let is_expected = |code| codes.is_empty() || codes.contains(&code);
        let condition = self.evidence.error_code().is_some_and(is_expected);
        let names: Vec<_> = codes.iter().map(i64::to_string).collect();
        match codes {
            [] => self.expect_response(condition, "an error"),
            _ => self.expect_response(condition, format_args!("error {}", names.join(" or "))),
        }
    }

    /// Like [`Assertion::expect_response`], and skips the rest of the probe on failure.
    pub(super) fn require_response(self, condition: bool, expected: &str) -> ProbeResult {
        let rule = self.rule;
        (self.expect_response(condition, expected)).ok_or_else(|| Skip::from_failed_rule(rule))
    }

    pub(super) fn require_result(self) -> ProbeResult {
        let has_result = self.evidence.result().is_some();
        self.require_response(has_result, "a result")
    }

    pub(super) fn expect_status(self, status: u16) -> bool {
        let condition = self.evidence.status() == Some(status);
        self.expect_response(condition, format_args!("HTTP {status}"))
    }
}
