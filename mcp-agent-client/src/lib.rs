//! A Model Context Protocol client, with an agent and a conformance checker built on it.
//!
//! Start with [`Client`]. The default feature, `cli`, enables every module. With
//! `default-features = false` the crate is only the client and its transports, and these features
//! add the rest: `oauth`, `config`, `report`, `agent`, `trigger`, `checker`, `client-checker`,
//! `contract`, `mock`, `test-suite` and `embedded-server`.

// These macros panic if the stream is full or closed.
#![deny(clippy::print_stderr, clippy::print_stdout)]
// Private helpers are shared between features, so only a complete build uses all of them.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(any(feature = "oauth", feature = "checker"))]
pub mod auth;
#[cfg(feature = "checker")]
pub mod checker;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod client;
#[cfg(feature = "client-checker")]
pub mod client_checker;
#[cfg(feature = "config")]
pub mod config;
#[cfg(feature = "contract")]
pub mod contract;
#[cfg(feature = "mock")]
pub mod mock;
#[cfg(feature = "proxy")]
pub mod proxy;
#[cfg(feature = "recording")]
pub mod recording;
#[cfg(feature = "report")]
pub mod report;
#[cfg(feature = "test-suite")]
pub mod test_suite;
pub mod transport;
#[cfg(feature = "trigger")]
pub mod trigger;

#[cfg(any(feature = "oauth", feature = "report"))]
mod atomic_file;
#[cfg(feature = "embedded-server")]
mod embedded;
mod error;
#[cfg(any(feature = "agent", feature = "checker"))]
mod json_schema;
mod text;
#[cfg(any(
    feature = "config",
    feature = "oauth",
    feature = "recording",
    feature = "report"
))]
mod text_file;
#[cfg(any(feature = "mock", feature = "test-suite"))]
mod yaml;

pub use client::{CallOptions, Client, ClientBuilder, Extension, ExtensionRequest};
pub use error::{Error, ErrorKind, Hint};
/// The protocol types, rules and redaction that this crate's API uses.
pub use shared_protocol;
pub use transport::{CommandLine, Target};
