//! The imports that most probes need.

pub(super) use serde_json::{Map, Value, json};
pub(super) use shared_protocol::conformance::Rule;
pub(super) use shared_protocol::jsonrpc::code;
pub(super) use shared_protocol::mcp::{meta_key, method};
pub(super) use shared_protocol::{Revision, Transport, headers};

pub(super) use super::Probe;
pub(super) use crate::checker::callable_tool::{CallableTool, ToolCall};
pub(super) use crate::checker::catalog::{Catalog, Item, PROMPTS, RESOURCES, TEMPLATES, TOOLS};
pub(super) use crate::checker::context::ProbeContext;
pub(super) use crate::checker::exchange::{
    Exchange, MessageEntry, get_result, is_error_reply, is_success,
};
pub(super) use crate::checker::json::*;
pub(super) use crate::checker::request::{ClientRequest, RequestKind, UNKNOWN_NAME};
pub(super) use crate::checker::skip::{ProbeResult, Skip, require_that};
