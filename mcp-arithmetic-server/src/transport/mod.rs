//! The transports, which read and write messages and pass them to the dispatcher.

pub(crate) mod http;
mod stdio;
