//! A process-wide bound on the memory used by server messages during conformance checks.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, ErrorKind};

const BUDGET_BYTES: usize = 1 << 30;

static RESERVED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A share of the budget, which is released on drop.
#[derive(Debug, Default)]
pub(crate) struct Reservation(usize);

impl Reservation {
    pub(crate) fn new(bytes: usize) -> Result<Self, Error> {
        let mut reservation = Self::default();
        reservation.grow_to(bytes)?;
        Ok(reservation)
    }

    pub(crate) fn grow_to(&mut self, bytes: usize) -> Result<(), Error> {
        let increase = bytes.saturating_sub(self.0);
        let add =
            |reserved: usize| (increase <= BUDGET_BYTES - reserved).then(|| reserved + increase);
        if RESERVED_BYTES.try_update(Relaxed, Relaxed, add).is_err() {
            let message = "buffered messages exceed the memory limit of 1 GiB";
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        self.0 += increase;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED_BYTES.fetch_sub(self.0, Relaxed);
    }
}
