//! The reads through which a change of the server's state is observed.

use std::time::Duration;

use super::Step;
use super::calls::Validity;
use super::snapshot::{Change, Snapshot, is_activity_record, list_changes};
use super::state::Fuzzer;
use crate::checker::catalog::RESOURCES;
use crate::checker::probes::is_readable;

const MAX_RESOURCES: usize = 8;
const MAX_OBSERVERS: usize = 24;
/// A slower read would dominate the run.
const MAX_LATENCY: Duration = Duration::from_secs(1);
/// Enough reads that a value which is chosen at random from a few almost certainly varies.
const CONTROL_READ_COUNT: usize = 12;
/// Longer than the tick of a clock that counts seconds.
const CONTROL_DELAY: Duration = Duration::from_millis(1_100);

/// A read, and its last response.
#[derive(Clone)]
pub(super) struct Observer {
    pub step: Step,
    snapshot: Option<Snapshot>,
    /// The value of `Fuzzer::restart_count` at the last response.
    restart_count: usize,
    /// The paths that vary without a write.
    volatile_paths: Vec<String>,
}

impl Observer {
    pub(super) fn new(step: Step) -> Self {
        Self {
            step,
            snapshot: None,
            restart_count: 0,
            volatile_paths: Vec::new(),
        }
    }

    pub(super) fn mark_volatile(&mut self, changes: &[Change]) {
        self.volatile_paths
            .extend(changes.iter().map(|change| change.path.clone()));
    }

    pub(super) fn is_volatile(&self, change: &Change) -> bool {
        self.volatile_paths
            .iter()
            .any(|path| change.is_within(path))
    }
}

impl Fuzzer<'_> {
    pub(super) async fn add_resource_observers(&mut self) {
        let catalog = RESOURCES.get_cached_catalog(self.session.context()).await;
        self.session.collect_setup_violations().await;
        for resource in (catalog.iter().flat_map(|catalog| catalog.iter_items()))
            .filter(is_readable)
            .take(MAX_RESOURCES)
        {
            self.add_observer(Step::Read {
                read: resource.key.to_owned(),
            })
            .await;
        }
    }

    /// Adds `step` unless it is slow, or is a call whose result changes each time: that tool may write.
    pub(super) async fn add_observer(&mut self, step: Step) {
        let (Step::Call { call: name, .. } | Step::Read { read: name }) = &step;
        if self.observers.len() == MAX_OBSERVERS || is_activity_record(name) {
            return;
        }
        let (mut observer, started_at) = (Observer::new(step), std::time::Instant::now());
        self.observe_changes(&mut observer).await;
        if observer.snapshot.is_none() || started_at.elapsed() > MAX_LATENCY {
            return;
        }
        if let (Step::Read { read }, Some(snapshot)) = (&observer.step, &observer.snapshot) {
            self.pool.add_data(
                read.rsplit(['/', ':']).next().unwrap_or_default(),
                snapshot.as_json(),
            );
        }
        let changes = self.observe_changes(&mut observer).await;
        observer.mark_volatile(&changes);
        if changes.is_empty() || observer.step.get_tool().is_none() {
            self.observers.push(observer);
        }
    }

    /// Repeats the read, and returns what has changed since its last response.
    pub(super) async fn observe_changes(&mut self, observer: &mut Observer) -> Vec<Change> {
        let snapshot = match (&observer.step, self.find_tool(&observer.step)) {
            (Step::Read { read }, _) if self.stop_reason.is_none() => {
                Snapshot::from_read(&Box::pin(self.run_read(read)).await)
            }
            (step, Some(index)) if self.is_active(index) => Snapshot::from_call(
                &Box::pin(self.run_call(index, step.get_arguments(), Validity::Valid)).await,
            ),
            _ => None,
        };
        let is_same_process = std::mem::replace(&mut observer.restart_count, self.restart_count)
            == self.restart_count;
        let previous =
            std::mem::replace(&mut observer.snapshot, snapshot).filter(|_| is_same_process);
        let mut changes = previous
            .zip(observer.snapshot.as_ref())
            .map_or_default(|(old, new)| list_changes(&old, new));
        changes.retain(|change| !observer.is_volatile(change));
        changes
    }

    /// Returns an observer that calls neither the tool at `suspect` nor the tool `excluded`.
    pub(super) fn find_control(&self, suspect: usize, excluded: Option<&str>) -> Option<Observer> {
        let is_control = |other: &&Observer| {
            (other.step.get_tool())
                .is_some_and(|name| *name != *self.tools[suspect].name && Some(name) != excluded)
        };
        self.observers.iter().find(is_control).cloned()
    }

    /// Removes the `changes` that also occur without a call of the tool at `suspect`: by
    /// themselves, with time, or with a call of any other tool.
    pub(super) async fn remove_volatile_changes(
        &mut self,
        observer: &mut Observer,
        changes: &mut Vec<Change>,
        suspect: usize,
    ) {
        let mut control = self.find_control(suspect, observer.step.get_tool());
        for round in 0..=CONTROL_READ_COUNT {
            if changes.is_empty() {
                return;
            } else if round == CONTROL_READ_COUNT {
                tokio::time::sleep(CONTROL_DELAY).await;
            } else if let Some(control) = control.as_mut().filter(|_| round == 1) {
                self.observe_changes(control).await;
            }
            let spontaneous = self.observe_changes(observer).await;
            observer.mark_volatile(&spontaneous);
            changes.retain(|change| !observer.is_volatile(change));
        }
    }
}
