//! Caches results for [their `ttlMs`](https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/caching).
//! Each client has its own cache, so results of either `cacheScope` are valid until the credentials change.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::time::Instant;

const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Cache(Mutex<State>);

#[derive(Default)]
struct State {
    entries: HashMap<String, (Instant, Box<RawValue>)>,
    /// Total size of all entries inserted since the cache was last cleared.
    total_bytes: usize,
    generation: u64,
}

impl Cache {
    pub(super) fn generation(&self) -> u64 {
        self.0.lock().generation
    }

    pub(super) fn get_result(&self, key: &str) -> Option<Box<RawValue>> {
        let state = self.0.lock();
        let (expiry, result) = state.entries.get(key)?;
        (Instant::now() < *expiry).then(|| result.clone())
    }

    /// Stores `result`, unless the cache was invalidated after `generation`, when the request was sent.
    pub(super) fn insert_result(
        &self,
        key: String,
        result: &RawValue,
        ttl: Duration,
        generation: u64,
    ) {
        let size = key.len() + result.get().len();
        let Some(expiry) = Instant::now().checked_add(ttl) else {
            return;
        };
        let mut state = self.0.lock();
        if state.generation != generation || size > MAX_BYTES {
            return;
        }
        if state.total_bytes + size > MAX_BYTES {
            (state.entries, state.total_bytes) = Default::default();
        }
        state.total_bytes += size;
        state.entries.insert(key, (expiry, result.to_owned()));
    }

    pub(super) fn invalidate(&self) {
        let mut state = self.0.lock();
        (state.entries, state.total_bytes) = Default::default();
        state.generation += 1;
    }
}
