//! The state that the clones of a [`Recorder`] share.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use shared_protocol::Revision;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::Violation;
use shared_protocol::redact::Redactor;
use tokio::sync::watch;

use super::excerpt::ExcerptFormatter;
use super::log::Log;
use super::record::Record;
use super::server_checks::{MAX_SERVER_VIOLATIONS, ServerValidator};
use super::stored::StoredExchange;
use crate::layers::client_checks::{ClientValidator, Outcome};

/// The capacity of the history.
pub(crate) const MAX_EXCHANGES: usize = 1000;

/// Records a server's traffic and validates its clients. Clones share one history.
#[derive(Clone, Default)]
pub struct Recorder {
    history: Arc<Mutex<History>>,
    change_sender: watch::Sender<()>,
    pub(super) log: Option<Arc<Log>>,
    pub(in crate::layers) server_validator: Option<Arc<dyn ServerValidator>>,
    pub(in crate::layers) known_secrets: Redactor,
}

impl Recorder {
    /// Creates a recorder that passes a text summary of each finished exchange to `log`.
    pub fn with_log(log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            log: Some(Arc::new(Log::new(log))),
            ..Self::default()
        }
    }

    /// The last 1,000 exchanges, oldest first.
    pub fn records(&self) -> Vec<Record> {
        self.read_changes(&mut 0)
    }

    /// The rule violations in the last 1,000 exchanges.
    pub fn findings(&self) -> Vec<Violation> {
        let history = self.history.lock();
        let slots = history.slots.iter();
        slots.flat_map(|slot| slot.violations.clone()).collect()
    }

    /// Returns the rules that a client satisfied at least once, each with the revision.
    pub fn list_passed_rules(&self) -> Vec<(&'static Rule, Revision)> {
        self.history.lock().passed_rules.values().copied().collect()
    }

    /// Checks for omitted steps, such as deleting a session. Call it after the clients have finished.
    pub fn conclude(&self) {
        self.update_history(|history| {
            let outcomes = history.validator.finish_validation();
            history.apply_outcomes(outcomes, || {
                ExcerptFormatter::new(&self.known_secrets, None, None, b"")
            });
        });
    }

    /// Returns the records that changed after `version`, and sets `version` to the current one.
    pub(in crate::layers) fn read_changes(&self, version: &mut u64) -> Vec<Record> {
        let history = self.history.lock();
        let previous = std::mem::replace(version, history.version);
        let changed = history.slots.iter().filter(|slot| slot.version > previous);
        let changed = Vec::from_iter(changed.cloned());
        // Redaction is slow, so it runs without any lock.
        drop(history);
        let to_record = |slot: Slot| {
            let exchange = slot.exchange.lock().clone();
            Record {
                number: slot.number as u64,
                findings: slot.violations,
                server_findings: slot.server_violations,
                ..exchange.into_record()
            }
        };
        changed.into_iter().map(to_record).collect()
    }

    pub(in crate::layers) fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.change_sender.subscribe()
    }

    pub(super) fn update_history<T>(&self, update: impl FnOnce(&mut History) -> T) -> T {
        let result = update(&mut self.history.lock());
        // Fails, at almost no cost, if no inspector page is open.
        let _ = self.change_sender.send(());
        result
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(super) struct History {
    pub validator: ClientValidator,
    slots: VecDeque<Slot>,
    /// Incremented on every change.
    version: u64,
    /// Keyed by rule id and revision.
    passed_rules: LinkedHashMap<(&'static str, Revision), (&'static Rule, Revision)>,
}

#[derive(Clone)]
pub(super) struct Slot {
    /// Already redacted.
    pub violations: Vec<Violation>,
    /// Already redacted.
    pub server_violations: Vec<Violation>,
    number: usize,
    version: u64,
    /// When both locks are held, the history is locked first.
    exchange: Arc<Mutex<StoredExchange>>,
}

impl History {
    /// Appends `exchange`, evicting the oldest one if necessary. Returns its number.
    pub(super) fn push_exchange(&mut self, exchange: Arc<Mutex<StoredExchange>>) -> usize {
        let number = self.slots.back().map_or(1, |slot| slot.number + 1);
        if self.slots.len() == MAX_EXCHANGES {
            self.slots.pop_front();
        }
        self.version += 1;
        self.slots.push_back(Slot {
            violations: Vec::new(),
            server_violations: Vec::new(),
            number,
            version: self.version,
            exchange,
        });
        number
    }

    /// Marks the exchange `number` as changed and returns its slot, unless it has been evicted.
    pub(super) fn mark_changed(&mut self, number: usize) -> Option<&mut Slot> {
        let index = number.checked_sub(self.slots.front()?.number)?;
        let slot = self.slots.get_mut(index)?;
        self.version += 1;
        slot.version = self.version;
        Some(slot)
    }

    /// Adds the redacted `violations` to the exchange `number`, except those that it already has.
    pub(super) fn add_server_violations(&mut self, number: usize, violations: Vec<Violation>) {
        let Some(Slot {
            server_violations: stored,
            ..
        }) = self.mark_changed(number)
        else {
            return;
        };
        for violation in violations {
            if stored.len() < MAX_SERVER_VIOLATIONS && !stored.contains(&violation) {
                stored.push(violation);
            }
        }
    }

    /// `create_formatter` is called only if there is a violation to redact.
    pub(super) fn apply_outcomes(
        &mut self,
        outcomes: Vec<Outcome>,
        create_formatter: impl FnOnce() -> ExcerptFormatter,
    ) {
        let formatter = std::cell::LazyCell::new(create_formatter);
        for outcome in outcomes {
            match outcome {
                Outcome::Passed(rule, revision) => {
                    (self.passed_rules).replace((rule.id, revision), (rule, revision));
                }
                Outcome::Failed(number, mut violation)
                    if let Some(slot) = self.mark_changed(number) =>
                {
                    formatter.format_finding(&mut violation.finding);
                    slot.violations.push(*violation);
                }
                Outcome::Retracted(number, rule) if let Some(slot) = self.mark_changed(number) => {
                    slot.violations.retain(|violation| violation.rule != rule);
                }
                _ => {}
            }
        }
    }
}
