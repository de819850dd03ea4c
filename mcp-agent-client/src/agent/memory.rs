//! One memory budget for concurrent tasks. Each task reserves an estimate of what it allocates.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{AgentError, AgentErrorKind};

const BUDGET_BYTES: usize = 512 << 20;
/// A task that is the only user of the budget may exceed it, up to this.
const MAX_TASK_BYTES: usize = 1 << 30;
/// Each task has this much outside the budget, so that large tasks cannot starve small ones.
const EXEMPT_BYTES: usize = 128 << 10;
/// A reservation above this size must leave [`HEADROOM_BYTES`] for the running tasks to finish.
const LARGE_RESERVATION_BYTES: usize = 1 << 20;
const HEADROOM_BYTES: usize = 64 << 20;

/// 512 MiB that tasks share. A task that does not fit fails with [`AgentErrorKind::Overloaded`].
#[derive(Clone, Debug, Default)]
pub struct MemoryBudget {
    used_bytes: Arc<Mutex<usize>>,
}

/// One task's usage of a [`MemoryBudget`], released when the last clone is dropped.
/// The default account is unlimited.
#[derive(Clone, Debug, Default)]
pub struct MemoryAccount(Option<Arc<TaskUsage>>);

/// Bytes of an account that are released on drop.
#[must_use]
pub(crate) struct AccountReservation {
    account: MemoryAccount,
    bytes: usize,
}

#[derive(Debug)]
struct TaskUsage {
    budget: MemoryBudget,
    task_bytes: Mutex<usize>,
}

impl MemoryBudget {
    /// Opens the account of one task.
    pub fn create_task_account(&self) -> MemoryAccount {
        MemoryAccount(Some(Arc::new(TaskUsage {
            budget: self.clone(),
            task_bytes: Mutex::new(0),
        })))
    }
}

impl MemoryAccount {
    pub(crate) fn is_limited(&self) -> bool {
        self.0.is_some()
    }

    /// Reserves `bytes` for the lifetime of the account.
    pub(crate) fn charge_bytes(&self, bytes: usize) -> Result<(), AgentError> {
        self.0
            .as_ref()
            .map_or(Ok(()), |usage| usage.add_bytes(bytes))
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<AccountReservation, AgentError> {
        self.charge_bytes(bytes)?;
        Ok(AccountReservation {
            account: self.clone(),
            bytes,
        })
    }
}

impl AccountReservation {
    pub(crate) fn grow_by(&mut self, bytes: usize) -> Result<(), AgentError> {
        self.account.charge_bytes(bytes)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for AccountReservation {
    fn drop(&mut self) {
        if let Some(usage) = &self.account.0 {
            usage.subtract_bytes(self.bytes);
        }
    }
}

impl TaskUsage {
    fn add_bytes(&self, bytes: usize) -> Result<(), AgentError> {
        let mut task_bytes = self.task_bytes.lock();
        let total = task_bytes.saturating_add(bytes);
        if total > MAX_TASK_BYTES {
            let message = "the task exceeds the memory limit of 1 GiB";
            return Err(AgentError::failed(message));
        }
        let own_share = get_budget_share(*task_bytes);
        let increase = get_budget_share(total) - own_share;
        if increase > 0 {
            let headroom = if bytes > LARGE_RESERVATION_BYTES {
                HEADROOM_BYTES
            } else {
                0
            };
            let mut used_bytes = self.budget.used_bytes.lock();
            if *used_bytes > own_share && *used_bytes + increase + headroom > BUDGET_BYTES {
                let message = "other tasks are using the memory budget; try again shortly";
                return Err(AgentError::new(AgentErrorKind::Overloaded, message));
            }
            *used_bytes += increase;
        }
        *task_bytes = total;
        Ok(())
    }

    fn subtract_bytes(&self, bytes: usize) {
        let mut task_bytes = self.task_bytes.lock();
        let decrease = get_budget_share(*task_bytes) - get_budget_share(*task_bytes - bytes);
        *task_bytes -= bytes;
        if decrease > 0 {
            *self.budget.used_bytes.lock() -= decrease;
        }
    }
}

impl Drop for TaskUsage {
    fn drop(&mut self) {
        let task_bytes = *self.task_bytes.get_mut();
        self.subtract_bytes(task_bytes);
    }
}

fn get_budget_share(task_bytes: usize) -> usize {
    task_bytes.saturating_sub(EXEMPT_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_task_may_exceed_the_budget_without_blocking_small_tasks() {
        let budget = MemoryBudget::default();
        let (large, other) = (budget.create_task_account(), budget.create_task_account());
        let reservation = large.reserve(MAX_TASK_BYTES).unwrap();
        assert_eq!(
            large.charge_bytes(1).unwrap_err().kind(),
            AgentErrorKind::Failed
        );
        other.charge_bytes(EXEMPT_BYTES).unwrap();
        assert_eq!(
            other.charge_bytes(1).unwrap_err().kind(),
            AgentErrorKind::Overloaded
        );

        drop(reservation);
        other.charge_bytes(BUDGET_BYTES).unwrap();
        drop((large, other));
        assert_eq!(*budget.used_bytes.lock(), 0);
    }

    #[test]
    fn only_small_reservations_use_the_headroom() {
        let budget = MemoryBudget::default();
        let (first, second) = (budget.create_task_account(), budget.create_task_account());
        first.charge_bytes(BUDGET_BYTES - HEADROOM_BYTES).unwrap();
        assert!(second.charge_bytes(LARGE_RESERVATION_BYTES + 1).is_err());
        assert!(second.charge_bytes(LARGE_RESERVATION_BYTES).is_ok());
    }
}
