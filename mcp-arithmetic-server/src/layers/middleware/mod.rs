//! Runs the hooks of layers between a client and a backend.
//!
//! `http` and `stdio` adapt the transports. Each request becomes an `exchange`, which runs the hooks
//! and produces `output` steps. A message is parsed only if a hook or the recorder reads it.

pub(super) mod call;
pub(super) mod http;
pub(super) mod layer;
pub(super) mod response;

mod channel;
mod exchange;
mod http_response;
mod output;
mod per_url;
mod stack;
mod stdio;
mod stream_to_json;

/// The size limit of a body, an event or a line from the backend.
const MAX_RESPONSE_BYTES: usize = 64 << 20;
const RESPONSE_TOO_LARGE: &str =
    "a message from the backend exceeds the middleware's size limit of 64 MiB";
