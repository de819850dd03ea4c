//! Checks a server's conformance, for each rule and each revision.
//!
//! ```no_run
//! use mcp_agent_client::checker::{self, Options};
//! use mcp_agent_client::{Error, transport::Settings};
//!
//! # async fn example() -> Result<(), Error> {
//! let target = "http://127.0.0.1:7071/api/mcp".parse()?;
//! let report = checker::check(&target, &Settings::default(), &Options::default()).await;
//! assert!(report.has_passed(false));
//! # Ok(())
//! # }
//! ```
//!
//! A probe sends requests through a probe context, and checks the responses. The connection below
//! it only does I/O, and appends what it sends and receives to a transcript. Validators check that
//! transcript without I/O, so [`validate_transcript`] can apply them to a stored one.

mod behavior;
mod callable_tool;
mod catalog;
mod client_capabilities;
mod connection;
mod context;
mod coverage;
mod detection;
mod evidence;
mod exchange;
pub mod fuzz;
mod handshake_failure;
mod inherited;
mod json;
mod message;
mod options;
mod probes;
#[cfg(feature = "recording")]
mod recording;
mod reporter;
mod request;
mod run;
mod schedule;
mod schema;
mod secrets;
pub(crate) mod session;
// Public only for the tests that compare it with the official schemas.
#[doc(hidden)]
pub mod shape;
mod skip;
mod task;
mod timeouts;
mod tool_arguments;
mod uri;
mod validators;
mod verdicts;

pub use options::{Options, Progress, TranscriptCallback};
#[cfg(feature = "recording")]
pub use recording::{LiveValidator, check_recording};
pub use run::check;
pub use skip::{
    ARITHMETIC_DISABLED_REASON, CALLS_DISABLED_REASON, NEEDS_FUZZING_REASON,
    NO_CALLABLE_TOOL_REASON, OTHER_ORIGIN_ISSUER_REASON,
};
pub use tool_arguments::ToolArguments;
pub use validators::validate_transcript;
pub use verdicts::Verdicts;

pub use crate::report::{Check, Identity, Report, RunError, Status};
