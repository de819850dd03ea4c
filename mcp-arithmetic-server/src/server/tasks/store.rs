//! In-memory task storage, bounded by a task count and a total size.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{Task, TaskStatus};
use tokio::time::Instant;
use tokio_util::sync::DropGuard;

use crate::server::caller::Caller;
use crate::server::context::TaskState;

/// The maximum total size of the requests of running tasks and the outcomes of finished tasks.
const MAX_STORED_BYTES: usize = 128 << 20;

pub(crate) struct TaskStore {
    max_task_count: usize,
    entries: Mutex<Entries>,
}

pub(super) struct TaskEntry {
    pub state: Arc<TaskState>,
    pub owner: Caller,
    pub expires_at: Option<Instant>,
    pub byte_count: usize,
    /// The key in [`Entries::evictable_ids`].
    pub eviction_key: Option<u64>,
    /// Stops the handler and the expiry timer when the entry is removed.
    pub _removal_guard: DropGuard,
}

#[derive(Default)]
struct Entries {
    by_id: HashMap<String, TaskEntry>,
    /// The tasks that the owner has cancelled or whose outcome it has retrieved, oldest first.
    evictable_ids: BTreeMap<u64, String>,
    last_eviction_key: u64,
    byte_count: usize,
}

impl TaskStore {
    pub(crate) fn new(max_task_count: usize) -> Self {
        Self {
            max_task_count,
            entries: Mutex::default(),
        }
    }

    pub(super) fn insert_task(&self, id: String, entry: TaskEntry) -> Result<(), ErrorObject> {
        let (mut entries, limit) = (self.entries.lock(), self.max_task_count);
        if !entries.evict_until(|entries| entries.by_id.len() < limit) {
            let reason = format!("reached the limit of {limit} stored tasks; retry later");
            return Err(ErrorObject::internal(reason));
        }
        entries.reserve_bytes(entry.byte_count)?;
        entries.by_id.insert(id, entry);
        Ok(())
    }

    /// Returns the same error for an unknown id, an expired task and another caller's task.
    pub(crate) fn find_task(
        &self,
        id: &str,
        caller: &Caller,
    ) -> Result<Arc<TaskState>, ErrorObject> {
        let entries = self.entries.lock();
        let entry = entries.by_id.get(id).filter(|entry| {
            entry.owner == *caller
                && entry
                    .expires_at
                    .is_none_or(|expiry| Instant::now() < expiry)
        });
        let not_found = || ErrorObject::invalid_params("params.taskId is unknown or has expired");
        Ok(entry.ok_or_else(not_found)?.state.clone())
    }

    /// Records that the owner receives the state `task`, which makes a finished task evictable.
    pub(crate) fn record_delivery(&self, task: &Task) {
        let entries = &mut *self.entries.lock();
        if let Some(entry) = entries.by_id.get_mut(&task.task_id)
            && task.status.is_terminal()
            && entry.eviction_key.is_none()
        {
            entries.last_eviction_key += 1;
            entry.eviction_key = Some(entries.last_eviction_key);
            (entries.evictable_ids).insert(entries.last_eviction_key, task.task_id.clone());
        }
    }

    /// Stores `outcome` in place of the request. The task fails if `outcome` exceeds the size limit.
    pub(super) fn finish_task(&self, id: &str, mut outcome: Result<RawJson, ErrorObject>) {
        let mut byte_count = match &outcome {
            Ok(result) => result.as_str().len(),
            Err(error) => RawJson::from_value(error).as_str().len(),
        };
        let mut entries = self.entries.lock();
        // An evictable task was cancelled, so it keeps no outcome.
        let entry = entries.by_id.get_mut(id);
        let Some(entry) = entry.filter(|entry| entry.eviction_key.is_none()) else {
            return;
        };
        let (state, request_bytes) = (entry.state.clone(), std::mem::take(&mut entry.byte_count));
        entries.byte_count -= request_bytes;
        if let Err(error) = entries.reserve_bytes(byte_count) {
            (outcome, byte_count) = (Err(error), 0);
        }
        if let Some(entry) = entries.by_id.get_mut(id) {
            entry.byte_count = byte_count;
        }
        state.set_outcome(outcome);
    }

    pub(super) fn remove_task(&self, id: &str) {
        self.entries.lock().remove_entry(id);
    }
}

impl Entries {
    fn reserve_bytes(&mut self, byte_count: usize) -> Result<(), ErrorObject> {
        let has_capacity = |entries: &Self| entries.byte_count + byte_count <= MAX_STORED_BYTES;
        if byte_count > MAX_STORED_BYTES || !self.evict_until(has_capacity) {
            let limit = MAX_STORED_BYTES >> 20;
            let reason = format!(
                "storing {byte_count} bytes exceeds the limit of {limit} MiB for all tasks"
            );
            return Err(ErrorObject::internal(reason));
        }
        self.byte_count += byte_count;
        Ok(())
    }

    /// Returns false if `has_capacity` is still false when no task is evictable.
    fn evict_until(&mut self, has_capacity: impl Fn(&Self) -> bool) -> bool {
        while !has_capacity(self) {
            let Some((_, id)) = self.evictable_ids.pop_first() else {
                self.remove_orphans();
                return has_capacity(self);
            };
            self.remove_entry(&id);
        }
        true
    }

    /// Removes the tasks of closed connections, except those that are working, which may be writing.
    fn remove_orphans(&mut self) {
        let orphans = self.by_id.iter().filter(|(_, entry)| {
            matches!(&entry.owner, Caller::Connection(session) if session.strong_count() == 0)
                && entry.state.get_status() != TaskStatus::Working
        });
        for id in Vec::from_iter(orphans.map(|(id, _)| id.clone())) {
            self.remove_entry(&id);
        }
    }

    fn remove_entry(&mut self, id: &str) {
        if let Some(entry) = self.by_id.remove(id) {
            self.byte_count -= entry.byte_count;
            if let Some(key) = entry.eviction_key {
                self.evictable_ids.remove(&key);
            }
        }
    }
}
