//! The imports that most validators need.

pub(super) use serde_json::Value;
pub(super) use shared_protocol::Transport;
pub(super) use shared_protocol::conformance::Rule;
pub(super) use shared_protocol::mcp::{meta_key, method};

pub(super) use crate::checker::exchange::{DecodedTranscript, Exchange, MessageEntry};
pub(super) use crate::checker::json::*;
pub(super) use crate::checker::reporter::Reporter;
pub(super) use crate::checker::request::RequestKind;
pub(super) use crate::checker::skip::Skip;
