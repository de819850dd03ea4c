//! Wire-level tests of the reference server.

mod access;
mod cli;
mod extensions;
mod features;
mod input_requests;
mod invalid_input;
mod library;
mod load;
mod sessions;
mod streams;
mod tasks;
pub(crate) mod test_client;
mod transcripts;
pub(crate) mod wire;
