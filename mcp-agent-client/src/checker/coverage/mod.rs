//! Counts the calls of each tool, and shares what one revision learns about them with the others.

pub(super) mod history;
pub(super) mod outcome;

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::Revision;
use tokio_util::sync::{CancellationToken, DropGuard};
use wildmatch::WildMatch;

use self::history::{CallHistory, InvalidCall};
use self::outcome::is_real_success;
use super::exchange::Exchange;
use super::json::get_text;
use super::options::Options;
use super::reporter::Diagnostics;
use crate::report::{Coverage, CoverageGap, ToolCoverage};

#[derive(Default)]
pub(super) struct CoverageTracker {
    /// Set once a revision has read the list of tools.
    listing: Mutex<Option<Listing>>,
    /// Locked while a revision searches for arguments.
    history: tokio::sync::Mutex<CallHistory>,
    /// Each token is canceled once its revision has locked `history`, or no longer needs to.
    priority_tokens: Mutex<Vec<(Revision, CancellationToken)>>,
    /// The calls with invalid arguments that the other revisions repeat. Locked while the first one makes them.
    pub invalid_calls: tokio::sync::Mutex<Option<Vec<InvalidCall>>>,
}

/// The union of the revisions' lists.
#[derive(Default)]
struct Listing {
    tools: HashMap<String, ToolRecord>,
    is_complete: bool,
}

#[derive(Default)]
struct ToolRecord {
    index: usize,
    call_count: usize,
    success_count: usize,
    gap: Option<(CoverageGap, String)>,
    working_arguments: Option<Value>,
}

impl CoverageTracker {
    pub(super) fn record_listing<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        is_complete: bool,
    ) {
        let mut listing = self.listing.lock();
        let listing = listing.get_or_insert_default();
        listing.is_complete |= is_complete;
        for name in names {
            let index = listing.tools.len();
            listing.tools.entry(name.to_owned()).or_insert(ToolRecord {
                index,
                ..ToolRecord::default()
            });
        }
    }

    /// Records why `tool` may have no success. The last reason of the greatest `gap` is kept.
    pub(super) fn record_gap(&self, tool: &str, gap: CoverageGap, reason: impl Display) {
        self.update_record(tool, |record| {
            if record
                .gap
                .as_ref()
                .is_none_or(|(previous, _)| *previous <= gap)
            {
                record.gap = Some((gap, reason.to_string()));
            }
        });
    }

    pub(super) fn record_working_arguments(&self, tool: &str, arguments: &Value) {
        self.update_record(tool, |record| {
            record
                .working_arguments
                .get_or_insert_with(|| arguments.clone());
        });
    }

    /// Returns the arguments of the first successful call of `tool`, in any revision.
    pub(super) fn get_working_arguments(&self, tool: &str) -> Option<Value> {
        self.listing
            .lock()
            .as_ref()?
            .tools
            .get(tool)?
            .working_arguments
            .clone()
    }

    pub(super) fn has_succeeded(&self, tool: &str) -> bool {
        self.get_working_arguments(tool).is_some()
    }

    /// Counts the calls among the exchanges of a connection that has closed.
    pub(super) fn record_exchanges(&self, exchanges: &[Exchange]) {
        for exchange in exchanges
            .iter()
            .filter(|exchange| exchange.sent.is_tool_call())
        {
            let is_success = exchange.sent.is_conforming && is_real_success(exchange);
            self.record_call(get_text(&exchange.request()["params"]["name"]), is_success);
        }
    }

    pub(super) fn record_call(&self, tool: &str, is_success: bool) {
        self.update_record(tool, |record| {
            record.call_count += 1;
            record.success_count += usize::from(is_success);
        });
    }

    /// Counts the success of a call that was counted when it returned a task.
    pub(super) fn record_task_success(&self, tool: &str) {
        self.update_record(tool, |record| record.success_count += 1);
    }

    /// Makes the older of several concurrent revisions wait for `revision`, until the guard is dropped.
    pub(super) fn reserve_priority(&self, revision: Revision) -> DropGuard {
        let token = CancellationToken::new();
        self.priority_tokens.lock().push((revision, token.clone()));
        token.drop_guard()
    }

    /// Locks the history after the newer revisions, for which it waits at most `timeout`.
    pub(super) async fn lock_history(
        &self,
        revision: Revision,
        timeout: Duration,
    ) -> tokio::sync::MutexGuard<'_, CallHistory> {
        let priority_tokens = self.priority_tokens.lock().clone();
        let newer = priority_tokens
            .iter()
            .filter(|(other, _)| *other > revision);
        let waits = Vec::from_iter(newer.map(|(_, token)| token.cancelled()));
        let _ = tokio::time::timeout(timeout, join_all(waits)).await;
        let history = self.history.lock().await;
        let own = priority_tokens
            .iter()
            .filter(|(other, _)| *other == revision);
        own.for_each(|(_, token)| token.cancel());
        history
    }

    /// Returns `None` if no revision has read the list, unless a tool is required.
    pub(super) fn build_coverage(
        &self,
        options: &Options,
        diagnostics: &Diagnostics,
    ) -> Option<Coverage> {
        let listing = self.listing.lock().take();
        let listing =
            listing.or_else(|| (!options.require_called.is_empty()).then(Listing::default))?;
        let globs = Vec::from_iter(
            options
                .require_called
                .iter()
                .map(|glob| WildMatch::new(glob)),
        );
        let mut records = Vec::from_iter(&listing.tools);
        records.sort_by_key(|(_, record)| record.index);
        let listed = records.iter().map(|(name, record)| {
            let gap = record.gap.as_ref().filter(|_| record.success_count == 0);
            ToolCoverage {
                name: diagnostics.sanitize_text(name),
                calls: record.call_count,
                successes: record.success_count,
                reason: gap.map(|(_, reason)| diagnostics.sanitize_text(reason)),
                gap: gap.map(|(gap, _)| *gap),
                is_required: globs.iter().any(|glob| glob.matches(name)),
            }
        });
        let unmatched = std::iter::zip(&options.require_called, &globs)
            .filter(|(_, glob)| !records.iter().any(|(name, _)| glob.matches(name)));
        let unmatched = unmatched.map(|(glob, _)| ToolCoverage {
            name: glob.clone(),
            reason: Some("the server listed no such tool".to_owned()),
            gap: Some(CoverageGap::NotListed),
            is_required: true,
            ..ToolCoverage::default()
        });
        Some(Coverage {
            tools: listed.chain(unmatched).collect(),
            is_complete: listing.is_complete,
        })
    }

    fn update_record(&self, tool: &str, update: impl FnOnce(&mut ToolRecord)) {
        let mut listing = self.listing.lock();
        if let Some(record) = listing
            .as_mut()
            .and_then(|listing| listing.tools.get_mut(tool))
        {
            update(record);
        }
    }
}
