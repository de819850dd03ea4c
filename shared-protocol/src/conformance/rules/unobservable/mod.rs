//! Server requirements that a client cannot observe, and that therefore have no check.

pub(super) mod features;
pub(super) mod protocol;
