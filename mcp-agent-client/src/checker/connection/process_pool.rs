//! Starts a stdio server's next processes early, so that their start-up times overlap.
//!
//! A prestarted process receives no message until it is taken. It may still conflict with another
//! over a port or a file, so the caller disables the pool and retries after a failure.

use std::collections::VecDeque;

use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::Error;
use crate::transport::{StdioTransport, Target, Trace};

const MAX_PRESTARTED: usize = 3;

pub(crate) struct ProcessPool {
    target: Target,
    trace: Option<Trace>,
    state: Mutex<PoolState>,
}

#[derive(Default)]
struct PoolState {
    is_enabled: bool,
    /// The number of processes that the run needs beyond the prestarted ones.
    remaining_count: usize,
    prestarted: VecDeque<StdioTransport>,
}

impl ProcessPool {
    pub(super) fn new(target: Target, trace: Option<Trace>) -> Self {
        Self {
            target,
            trace,
            state: Mutex::default(),
        }
    }

    /// Starts prestarting, for a run that will take at least `process_count` more processes.
    pub(crate) fn enable_prestart(&self, process_count: usize) {
        let mut state = self.state.lock();
        (state.is_enabled, state.remaining_count) = (true, process_count);
        self.fill_pool(&mut state);
    }

    /// Stops the prestarted processes, and returns whether prestarting was enabled.
    pub(crate) async fn disable_prestart(&self) -> bool {
        let state = std::mem::take(&mut *self.state.lock());
        let stop = async |mut transport: StdioTransport| {
            transport.writer.close();
            transport.process.stop().await;
        };
        join_all(state.prestarted.into_iter().map(stop)).await;
        state.is_enabled
    }

    pub(super) fn take_process(&self) -> Result<StdioTransport, Error> {
        let mut state = self.state.lock();
        let transport = state.prestarted.pop_front();
        self.fill_pool(&mut state);
        transport.map_or_else(|| self.start_process(), Ok)
    }

    fn fill_pool(&self, state: &mut PoolState) {
        while state.remaining_count > 0 && state.prestarted.len() < MAX_PRESTARTED {
            state.remaining_count -= 1;
            // If the cause persists, the start of a process that is needed reports it.
            state.prestarted.extend(self.start_process());
        }
    }

    fn start_process(&self) -> Result<StdioTransport, Error> {
        StdioTransport::start(&self.target, self.trace.clone())
    }
}
