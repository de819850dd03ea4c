//! Selects the probes of each revision, and runs them in sequence or concurrently.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use shared_protocol::Transport;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::jsonrpc::CONCURRENT;
use shared_protocol::conformance::rules::list_server_rules;
use tokio::sync::OwnedRwLockReadGuard;
use tokio_util::sync::DropGuard;

use super::context::ProbeContext;
use super::options::Progress;
use super::probes::{PROBE_GROUPS, Phase, Probe, check_any_served};

/// The number of times that a revision reconnects after it has lost its connection.
const MAX_RECONNECTS: usize = 3;

/// The probes of one revision, and the connection on which they run.
pub(super) struct RevisionRun {
    cx: ProbeContext,
    probes: Vec<(Phase, &'static Probe)>,
    finished_count: AtomicUsize,
    reconnect_count: usize,
    /// Held until this revision has sent its conforming traffic.
    conforming_guard: Option<(OwnedRwLockReadGuard<()>, DropGuard)>,
}

impl RevisionRun {
    /// Concurrent revisions must all be created before one of them runs.
    pub(super) async fn new(cx: ProbeContext) -> Self {
        let lock = Arc::clone(&cx.run_state().conforming_lock);
        let priority_guard = cx.run_state().coverage.reserve_priority(cx.revision());
        Self {
            probes: select_probes(&cx),
            finished_count: AtomicUsize::new(0),
            reconnect_count: 0,
            conforming_guard: Some((lock.read_owned().await, priority_guard)),
            cx,
        }
    }

    /// Completes the handshake, runs the probes, and closes the connection.
    pub(super) async fn run_probes(mut self) {
        let run = Arc::clone(&self.cx.scope.run);
        let has_large_messages = || run.connector.item_pool.has_large_messages.load(Relaxed);
        let mut memory_guard = None;
        // If this stops the server, that is recorded and the probes are skipped.
        let _ = self.cx.send_initialized().await;

        // On a shared stream, only the order of the messages attributes them to a probe.
        let is_concurrent = self.cx.transport() == Transport::Http;
        let mut probes = self.probes.clone();
        if is_concurrent {
            probes.sort_by_key(|(phase, _)| *phase);
        }
        for phase_probes in probes.chunk_by(|(first, _), (second, _)| first == second) {
            if memory_guard.is_none() && has_large_messages() {
                self.conforming_guard = None;
                memory_guard = Some(run.revision_lock.lock().await);
            }
            if phase_probes[0].0 == Phase::Invalid && self.conforming_guard.take().is_some() {
                // A crash on invalid traffic must not be attributed to another revision's valid request.
                drop(run.conforming_lock.write().await);
            }
            let is_serial = self.cx.reporter().has_failed(&CONCURRENT);
            if is_serial {
                run.connector.limiter.reduce_limit(|_| 1);
            }
            let batch_size = match is_concurrent && !is_serial && memory_guard.is_none() {
                true => phase_probes.len(),
                false => 1,
            };
            for batch in phase_probes.chunks(batch_size) {
                self.reconnect_if_closed().await;
                let probes = join_all(batch.iter().map(|(_, probe)| self.run_probe(probe)));
                // Over HTTP, the connections of one batch are closed while the next batch runs.
                tokio::join!(self.cx.close_children(), probes);
                if !is_concurrent {
                    self.cx.close_children().await;
                }
            }
        }
        check_any_served(&self.cx).await;
        self.cx.close_connection().await;
        // The revision's memory is freed before the next revision acquires the lock.
        drop(self);
    }

    async fn reconnect_if_closed(&mut self) {
        if self.cx.connection.get_close_reason().is_some() && self.reconnect_count < MAX_RECONNECTS
        {
            self.reconnect_count += 1;
            self.cx.close_connection().await;
            if let Ok(cx) = self
                .cx
                .open_connection(self.cx.capabilities().clone())
                .await
            {
                self.cx = cx;
            }
        }
    }

    async fn run_probe(&self, probe: &Probe) {
        let cx = &self.cx;
        if let Err(reason) = (probe.run)(cx).await {
            for rule in probe.rules {
                cx.reporter().record_skip(rule, &reason);
            }
        }
        if let Some(report_progress) = &cx.options().progress {
            report_progress(Progress {
                revision: cx.revision(),
                done: self.finished_count.fetch_add(1, Relaxed) + 1,
                total: self.probes.len(),
            });
        }
    }
}

/// Returns the probes that the selected rules need. A validator's rule needs the traffic of all.
fn select_probes(cx: &ProbeContext) -> Vec<(Phase, &'static Probe)> {
    let is_applicable = |rule: &&Rule| cx.reporter().is_applicable(rule);
    let is_selected = |rule: &&Rule| is_applicable(rule) && cx.options().is_selected(rule);
    let groups = PROBE_GROUPS.iter();
    let mut probes =
        Vec::from_iter(groups.flat_map(|(phase, group)| group.iter().map(|probe| (*phase, probe))));
    probes.retain(|(_, probe)| probe.rules.is_empty() || probe.rules.iter().any(is_applicable));

    let has_probe = |rule| probes.iter().any(|(_, probe)| probe.rules.contains(&rule));
    if list_server_rules().filter(is_selected).all(has_probe) {
        probes.retain(|(_, probe)| probe.is_unconditional || probe.rules.iter().any(is_selected));
    }
    probes
}
