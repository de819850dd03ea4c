//! The HTTP transports: Streamable HTTP and HTTP+SSE.

mod access;
mod auth;
mod legacy_sse;
mod oauth;
mod replay;
mod response;
mod router;
mod sessions;
mod state;
mod streamable;

pub use access::create_cors_layer;
pub use response::{KEEP_ALIVE_INTERVAL, create_sse_response};
