//! Helpers that the probes of several areas share.

mod calls;
mod lists;
mod log_level;
mod requests;
mod versions;

pub(in crate::checker) use self::{calls::*, lists::*, log_level::*, requests::*, versions::*};
