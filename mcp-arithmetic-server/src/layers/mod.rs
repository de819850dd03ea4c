//! Middleware for testing MCP clients: quirks, faults, and a recorder that validates client traffic.
//!
//! A [`Layer`] is a set of hooks that works on every transport. [`Layers`] applies layers to any
//! backend: a tower service or an axum router over HTTP, or a line-based peer over stdio. This module
//! does not depend on the reference server's dispatcher.

#[cfg(feature = "cli")]
mod args;
mod builder;
mod cache;
mod client_checks;
mod document;
mod edit;
mod faults;
mod inspector;
mod middleware;
mod oauth;
mod quirks;
mod recorder;
mod request;
mod spec;
mod task_emulation;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use args::LayerArgs;
pub use builder::Layers;
pub use client_checks::validate_client;
pub use edit::{BytesExt, JsonExt};
pub use faults::list_faults;
pub use inspector::INSPECTOR_PATH;
pub use middleware::call::Call;
pub use middleware::http::HttpOptions;
pub use middleware::layer::{Hook, Layer, Method, ServerOption};
pub use middleware::response::{Framing, ResponseHead};
pub use quirks::list_quirks;
pub use recorder::{HttpRecord, Interruption, Record, Recorder, ServerValidator};
pub use request::ClientRequest;
pub use shared_protocol::Transport;
pub use spec::{LayerError, LayerKind};

/// The types that a custom [`Layer`] needs.
pub mod prelude {
    pub use std::time::Duration;

    pub use serde_json::{Value, json};
    pub use shared_protocol::sse::Event;
    pub use shared_protocol::{Revision, Transport};

    pub(super) use super::middleware::layer::{ANY_HTTP, ANY_TRANSPORT, HTTP, STDIO};
    pub use super::{
        BytesExt, Call, Framing, Hook, JsonExt, Layer, Method, ResponseHead, ServerOption,
    };
}
