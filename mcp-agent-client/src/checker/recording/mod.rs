//! Checks a recording offline: the validators run on each recorded session, and no probe runs.

mod live;
mod sessions;
mod summary;
mod tools;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use shared_protocol::conformance::rules::{jsonrpc, list_server_rules, logging};
use shared_protocol::jsonrpc::Frame;
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::transcript::{Entry, Event, Request, StreamEnd};
use shared_protocol::{Revision, Transport};

pub use self::live::LiveValidator;
use self::sessions::{Session, SessionSplitter};
use self::summary::SessionSummary;
use self::tools::{ListedTools, ResponseContext, is_tool_list_change};
use super::exchange::Exchange;
use super::message::ItemPool;
use super::options::Options;
use super::probes::attribute_host_findings;
use super::reporter::{Diagnostics, REDACTION_REASON, Reporter};
use super::request::{ClientRequest, RequestKind};
use super::run::read_handshake_identity;
use super::schema::SchemaCache;
use super::validators::{build_offline_check, decode_entries, run_validators};
use crate::recording::{RecordedEntry, RecordingError, RecordingReader};
use crate::report::{Check, Report, Status};

/// Checks the server's messages in `recording`, without I/O to the server. `target` names the report.
///
/// A rule that needs a probe, or that covers no recorded message, is skipped. The report has no
/// revision if the recording has no request that a server answered in a known revision.
pub fn check_recording(
    target: String,
    mut recording: RecordingReader,
    options: &Options,
) -> Result<Report, RecordingError> {
    let started_at = Instant::now();
    let mut run = RecordingRun::new(target, options);
    let mut splitter = SessionSplitter::default();
    for recorded in &mut recording {
        let recorded = recorded?;
        if is_tool_list_change(&recorded.entry.event) {
            let server = run.servers.entry(recorded.connection_index).or_default();
            server.list_change_lines.push(recorded.line_number);
        }
        if let Some(session) = splitter.push_entry(recorded) {
            run.validate_session(session);
        }
    }
    splitter
        .into_sessions()
        .for_each(|session| run.validate_session(session));
    if let count @ 1.. = recording.truncated_line_count() {
        (run.diagnostics).add_note(format_args!(
            "incomplete lines, which a killed proxy leaves, were skipped: {count}"
        ));
    }
    let mut report = run.into_report();
    report.duration_ms = started_at.elapsed().as_millis() as u64;
    Ok(report)
}

struct RecordingRun<'a> {
    options: &'a Options,
    report: Report,
    diagnostics: Arc<Diagnostics>,
    item_pool: Arc<ItemPool>,
    schemas: SchemaCache,
    reporters: Vec<Arc<Reporter>>,
    /// What the exchanges without a session have revealed, by connection.
    servers: HashMap<usize, ServerState>,
}

#[derive(Default)]
struct ServerState {
    negotiated: Option<Revision>,
    discovery: Option<Exchange>,
    tools: BTreeMap<Revision, ListedTools>,
    /// The line of each `notifications/tools/list_changed`. Sessions are not validated in file order.
    list_change_lines: Vec<usize>,
}

impl<'a> RecordingRun<'a> {
    fn new(target: String, options: &'a Options) -> Self {
        Self {
            options,
            report: Report::new(target),
            diagnostics: Arc::default(),
            item_pool: Arc::default(),
            schemas: SchemaCache::default(),
            reporters: Vec::new(),
            servers: HashMap::new(),
        }
    }

    fn validate_session(&mut self, mut session: Session) {
        let (first, summary) = (&session.entries[0], SessionSummary::new(&session.entries));
        let (connection, transport, line) = (
            first.connection_index,
            first.header.transport,
            first.line_number,
        );
        let mut server = self.servers.remove(&connection).unwrap_or_default();
        let default = server.negotiated.unwrap_or(Revision::HTTP_DEFAULT);
        let revision = summary.resolve_revision((transport == Transport::Http).then_some(default));
        if summary.negotiated.is_some() {
            server.negotiated = revision;
        }
        let is_selected = |revision: &Revision| {
            self.options.revisions.is_empty() || self.options.revisions.contains(revision)
        };
        if let Some(revision) = revision.filter(is_selected) {
            let limit = (
                session.entries.len() - 1,
                "the recording's open sessions exceed 256 MiB",
            );
            if let Some((index, reason)) = summary.cutoff.or(session.is_truncated.then_some(limit))
            {
                let line = session.entries[index].line_number;
                (self.diagnostics).add_note(format_args!(
                    "a session was not checked from line {line}: {reason}"
                ));
                self.report.incomplete_revisions.push(revision);
                session.entries.truncate(index);
            }
            let reporter = self.find_reporter(revision, transport);
            self.validate_entries(&reporter, session.entries, &summary, &mut server);
        } else if let (None, Some(name)) = (revision, &summary.negotiated) {
            let note = format_args!(
                "the session at line {line} was not checked: it negotiated the unknown revision {name:?}"
            );
            self.diagnostics.add_note(note);
        }
        if transport == Transport::Http {
            self.servers.insert(connection, server);
        }
    }

    fn validate_entries(
        &mut self,
        reporter: &Arc<Reporter>,
        entries: Vec<RecordedEntry>,
        summary: &SessionSummary,
        server: &mut ServerState,
    ) {
        let revision = reporter.revision;
        if summary.has_redacted_log {
            let rules = [&logging::NO_SECRETS, &logging::NO_LIKELY_SECRETS];
            reporter.invalidate_passes(rules.into_iter(), REDACTION_REASON);
        }
        let skipped_rule = summary.has_batch.then_some(&jsonrpc::BATCH_NOT_SENT);
        let has_redaction = entries.iter().any(|entry| entry.is_redacted);
        reporter.set_recording_state(has_redaction, skipped_rule);
        let entries = prepare_entries(entries, summary);
        let numbers = RefCell::new(Vec::new());
        let decode_request = |number, stored: &Request| {
            numbers.borrow_mut().push(number);
            decode_request(stored, revision, summary.rejected.contains(&number))
        };
        let decoded = decode_entries(reporter, &self.item_pool, &entries, decode_request);
        let transcript = decoded.expect("`prepare_entries` removes each entry without a request");
        let name = if revision.has_handshake() {
            method::INITIALIZE
        } else {
            method::DISCOVER
        };
        let mut exchanges = transcript.exchanges.iter();
        let handshake = exchanges
            .find(|exchange| exchange.sent.method() == name && exchange.result().is_some());
        if let Some(handshake) = handshake {
            let identity = || read_handshake_identity(handshake, revision, &self.diagnostics);
            self.report.server = self.report.server.take().or_else(identity);
            if !revision.has_handshake() {
                server.discovery = Some(handshake.clone());
            }
        }
        let discovery = server
            .discovery
            .as_ref()
            .filter(|_| !revision.has_handshake());
        run_validators(reporter, &transcript, handshake.or(discovery));
        let tools = server.tools.entry(revision).or_default();
        for (exchange, number) in transcript.exchanges.iter().zip(numbers.take()) {
            let response = summary.responses.get(&number).copied();
            let (line, is_redacted) = response.unwrap_or((usize::MAX, has_redaction));
            let context = ResponseContext {
                is_redacted,
                list_version: server
                    .list_change_lines
                    .partition_point(|change| *change < line),
            };
            reporter.set_recording_state(is_redacted, skipped_rule);
            tools.validate_exchange(reporter, &self.schemas, exchange, context);
            let is_accepted_handshake =
                exchange.sent.method() == method::INITIALIZE && exchange.sent.is_conforming;
            (reporter.has_served).fetch_or(
                exchange.result().is_some() || is_accepted_handshake,
                Relaxed,
            );
        }
    }

    fn find_reporter(&mut self, revision: Revision, transport: Transport) -> Arc<Reporter> {
        let is_match = |reporter: &&Arc<Reporter>| {
            (reporter.revision, reporter.transport) == (revision, transport)
        };
        if let Some(reporter) = self.reporters.iter().find(is_match) {
            return reporter.clone();
        }
        let reporter = Reporter::new(revision, transport, self.diagnostics.clone());
        self.reporters.push_mut(reporter.into()).clone()
    }

    fn into_report(mut self) -> Report {
        // A client's rejected probe for a revision does not make the server subject to its rules.
        self.reporters
            .retain(|reporter| reporter.has_served.load(Relaxed));
        self.reporters.sort_by_key(|reporter| reporter.revision);
        let report = &mut self.report;
        for rule in list_server_rules().filter(|rule| self.options.is_selected(rule)) {
            let checks = self
                .reporters
                .iter()
                .filter_map(|reporter| build_offline_check(reporter, rule));
            report.checks.extend(checks);
        }
        report.checks.dedup_by(merge_checks);
        attribute_host_findings(&mut report.checks, &self.options.hosts);
        report.revisions = self
            .reporters
            .iter()
            .map(|reporter| reporter.revision)
            .collect();
        report.revisions.dedup();
        let transports =
            HashSet::<_>::from_iter(self.reporters.iter().map(|reporter| reporter.transport));
        report.transport = transports
            .iter()
            .next()
            .copied()
            .filter(|_| transports.len() == 1);
        self.diagnostics.add_note(
            "the skipped checks were not exercised: they need a probe, or cover no recorded message",
        );
        report.notes = self.diagnostics.notes.lock().iter().cloned().collect();
        self.report
    }
}

/// Removes the redirected exchanges, and abandons those that were open when the recording ended.
fn prepare_entries(recorded: Vec<RecordedEntry>, summary: &SessionSummary) -> Vec<Entry> {
    let (mut entries, mut is_open) = (Vec::new(), BTreeMap::new());
    for RecordedEntry { entry, .. } in recorded {
        match (entry.exchange, &entry.event) {
            (Some(number), _) if summary.redirected.contains(&number) => continue,
            (Some(number), Event::Request(request)) => {
                _ = is_open.insert(number, request.head.is_some())
            }
            (Some(number), _) if !is_open.contains_key(&number) => continue,
            (Some(number), Event::End(_)) => _ = is_open.insert(number, false),
            _ => {}
        }
        entries.push(entry);
    }
    let open = is_open.into_iter().filter(|(_, is_open)| *is_open);
    entries.extend(open.map(|(number, _)| {
        Entry::new(
            Duration::ZERO,
            Some(number),
            Event::End(StreamEnd::Abandoned),
        )
    }));
    entries
}

/// Marks a request as nonconforming if it is invalid, or if the server has rejected it.
fn decode_request(stored: &Request, revision: Revision, is_rejected: bool) -> ClientRequest {
    let mut request = ClientRequest::from_stored(stored);
    if request.kind == RequestKind::Request && Frame::parse(&stored.body).is_err() {
        (request.kind, request.is_conforming) = (RequestKind::Malformed, false);
    }
    request.is_conforming &= !is_rejected && is_in_revision(&request, revision);
    request
}

/// Whether `request` has the `_meta` of `revision`. One process can receive requests of both eras.
fn is_in_revision(request: &ClientRequest, revision: Revision) -> bool {
    let meta = &request.message["params"]["_meta"];
    match meta.get(meta_key::PROTOCOL_VERSION) {
        _ if request.kind != RequestKind::Request => true,
        Some(version) => {
            version == revision.as_str() && meta[meta_key::CLIENT_CAPABILITIES].is_object()
        }
        None => revision.has_handshake(),
    }
}

/// Merges `next` into `kept` if they differ only in their transport.
fn merge_checks(next: &mut Check, kept: &mut Check) -> bool {
    if (next.id, next.revision) != (kept.id, kept.revision) {
        return false;
    }
    if kept.status == Status::Skip || !kept.is_violation() && next.is_violation() {
        std::mem::swap(next, kept);
    }
    kept.occurrences += next.occurrences;
    kept.tools.append(&mut next.tools);
    kept.tools.sort();
    kept.tools.dedup();
    true
}
