//! What answers the client's requests, behind each scenario's quirks and faults.

use crate::mock::Mock;
use crate::transport::{Settings, Target};

/// The server of the client under test. It also determines what the client must do.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Backend {
    /// The reference server. The client must evaluate `10 + 50 * 25` and print the result.
    #[default]
    Reference,
    /// A mock, which starts anew in each run. The client must do what it did in the plain run.
    Mock(Mock),
    /// A real server behind a proxy, which executes the client's writes in every run. The client must
    /// do what it did in the plain run. The runs share the server's state, so set `jobs` to 1.
    Server(Target, Settings),
}

crate::text::impl_opaque_debug!(Backend);

impl Backend {
    /// Whether the client has a task of its own, instead of the arithmetic one.
    pub(super) fn serves_app(&self) -> bool {
        !matches!(self, Self::Reference)
    }
}
