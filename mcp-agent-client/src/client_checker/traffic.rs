//! The client's requests in one run, with the backend's responses before any layer changes them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use http::HeaderMap;
use mcp_arithmetic_server::layers::{Call, Layer};
use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::redact::is_secret_name;

const MAX_REQUESTS: usize = 5000;
const MAX_ARGUMENT_VALUES: usize = 64;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Traffic {
    /// The first requests, in order of arrival.
    pub requests: Vec<ObservedRequest>,
    /// The client capabilities of the last stateless tool call.
    pub capabilities: Value,
    /// The credential headers of the last tool call.
    pub credentials: HeaderMap,
}

#[derive(Clone)]
pub(super) struct ObservedRequest {
    pub operation: Operation,
    /// The hash of each scalar argument, by the hash of its path.
    pub arguments: BTreeMap<u64, u64>,
    pub session_hash: u64,
    pub response: ResponseKind,
}

/// What identifies a request between runs. Arguments and URIs do not, because they may vary.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Operation {
    pub method: String,
    /// `None` unless the method is `tools/call`.
    pub tool: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ResponseKind {
    Missing,
    /// A JSON-RPC error, or a result with `isError`.
    Error,
    InputRequired,
    Success,
}

/// Creates a layer that appends to `traffic`. It must precede the other layers.
pub(super) fn create_observer(traffic: Arc<Mutex<Traffic>>) -> Layer {
    let responses = traffic.clone();
    Layer::from_name("observer")
        .when(|call| {
            call.is_request() && call.name().len().max(call.method().len()) <= MAX_NAME_BYTES
        })
        .on_request(move |call| call.exchange_state = traffic.lock().add_request(call).into())
        .on_message(move |call, message| {
            if let (Some(index), None) = (call.exchange_state.as_u64(), message.get("method")) {
                responses.lock().requests[index as usize].response = classify_response(message);
            }
        })
}

impl Traffic {
    /// Returns the requests of `operation`, each with its index.
    pub(super) fn filter_requests<'a>(
        &'a self,
        operation: &'a Operation,
    ) -> impl Iterator<Item = (usize, &'a ObservedRequest)> {
        let requests = self.requests.iter().enumerate();
        requests.filter(move |(_, request)| request.operation == *operation)
    }

    pub(super) fn list_successes(&self) -> impl Iterator<Item = &Operation> {
        let is_success = |request: &&ObservedRequest| request.response == ResponseKind::Success;
        (self.requests.iter().filter(is_success)).map(|request| &request.operation)
    }

    /// Returns the request's index, unless the limit is reached.
    fn add_request(&mut self, call: &Call) -> Option<usize> {
        let is_tool_call = call.method() == method::TOOLS_CALL;
        if is_tool_call {
            self.capabilities = call.get_meta(meta_key::CLIENT_CAPABILITIES).clone();
            self.credentials = (call.headers.iter())
                .filter(|(name, _)| {
                    is_secret_name(name.as_str()) && !name.as_str().starts_with("mcp-")
                })
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
        }
        (self.requests.len() < MAX_REQUESTS).then_some(())?;
        let mut arguments = BTreeMap::new();
        hash_scalars(call.get_param("/arguments"), 0, &mut arguments);
        self.requests.push(ObservedRequest {
            operation: Operation {
                method: call.method().to_owned(),
                tool: is_tool_call.then(|| call.name().to_owned()),
            },
            arguments,
            session_hash: hash_value(call.session()),
            response: ResponseKind::Missing,
        });
        Some(self.requests.len() - 1)
    }
}

impl Operation {
    /// Whether it calls a tool, reads a resource or gets a prompt. A client may omit other requests.
    pub(super) fn is_call(&self) -> bool {
        [
            method::TOOLS_CALL,
            method::RESOURCES_READ,
            method::PROMPTS_GET,
        ]
        .contains(&&*self.method)
    }

    pub(super) fn is_list(&self) -> bool {
        self.method.ends_with("/list")
    }

    pub(super) fn get_label(&self) -> &str {
        self.tool.as_ref().unwrap_or(&self.method)
    }
}

fn classify_response(message: &Value) -> ResponseKind {
    match message.get("result") {
        Some(result) if result["resultType"] == "input_required" => ResponseKind::InputRequired,
        Some(result) if result["isError"] != true => ResponseKind::Success,
        _ => ResponseKind::Error,
    }
}

fn hash_scalars(value: &Value, path_hash: u64, hashes: &mut BTreeMap<u64, u64>) {
    match value {
        _ if hashes.len() == MAX_ARGUMENT_VALUES => {}
        Value::Object(members) => {
            // Sorted, so that the limit selects the same members in any order.
            for (name, member) in BTreeMap::from_iter(members) {
                hash_scalars(member, hash_value((path_hash, name)), hashes);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                hash_scalars(item, hash_value((path_hash, index)), hashes);
            }
        }
        scalar => drop(hashes.insert(path_hash, hash_value(scalar))),
    }
}

fn hash_value(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
