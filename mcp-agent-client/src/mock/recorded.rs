//! Pairs the requests of a recording with their final responses.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use http::HeaderValue;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shared_protocol::headers::SESSION_ID;
use shared_protocol::jsonrpc::{ErrorObject, Frame, Message, Request, code, decode_params};
use shared_protocol::mcp::{CompleteParams, TASK_RESULT_TYPE, meta_key, method};
use shared_protocol::transcript::Event;
use shared_protocol::{RawJson, Revision};

use super::error::MockError;
use super::nearest::SourceLocation;
use super::pending::{PendingRequests, get_header};
use super::response::Response;
use super::sources::{Sources, get_list_member};
use crate::contract::ItemKind;
use crate::recording::{RecordedEntry, RecordingReader};

/// Bounds the memory for the requests and responses of one recording.
const MAX_RETAINED_BYTES: usize = 1 << 30;
const REPLAYED_METHODS: [&str; 4] = [
    method::TOOLS_CALL,
    method::RESOURCES_READ,
    method::PROMPTS_GET,
    method::COMPLETE,
];
/// These errors reject the recorded client's protocol use, and say nothing about its arguments.
const PROTOCOL_ERROR_CODES: [i64; 4] = [
    code::PARSE_ERROR,
    code::HEADER_MISMATCH,
    code::MISSING_CLIENT_CAPABILITY,
    code::UNSUPPORTED_PROTOCOL_VERSION,
];

/// A request that can be replayed.
pub(super) struct RecordedCall {
    pub method: &'static str,
    /// The name of the tool or prompt, or the URI. Empty for a completion.
    pub name: String,
    pub arguments: RawJson,
    /// Whether `arguments` can contain masks. Otherwise `***` is literal text.
    pub is_redacted: bool,
    pub location: SourceLocation,
    /// `None` if the recording has no final response.
    pub response: Option<Response>,
}

/// What the response to a pending request provides.
enum RequestKind {
    /// The response of the call at this index.
    Call(usize),
    Identity,
    List(ItemKind),
    TaskStatus,
    /// The result of this task of revision 2025-11-25.
    TaskResult(String),
}

struct PendingRequest {
    kind: RequestKind,
    session: SessionKey,
    revision: Option<Revision>,
}

/// A connection, and the `Mcp-Session-Id` on it.
type SessionKey = (usize, Option<HeaderValue>);

struct Pairing<'a> {
    sources: &'a mut Sources,
    path: Arc<Path>,
    pending: PendingRequests<PendingRequest>,
    /// The sessions and the indices of the calls that created each task id.
    tasks: HashMap<String, Vec<(SessionKey, usize)>>,
    /// The revision of the latest `initialize` result.
    negotiated: Option<Revision>,
    retained_bytes: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    name: String,
    uri: String,
    task_id: String,
    #[serde(rename = "_meta")]
    meta: Value,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

/// The members that show a result to be an input request, a task or the status of one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaskMembers<'a> {
    result_type: Value,
    task_id: Value,
    /// The task of revision 2025-11-25.
    task: Value,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Value,
}

impl Sources {
    pub(super) fn add_recording(
        &mut self,
        path: &Path,
        mut reader: RecordingReader,
    ) -> Result<(), MockError> {
        let convert_error = |error| MockError::from_file(path, error);
        let mut pairing = Pairing {
            sources: self,
            path: path.into(),
            pending: PendingRequests::new(),
            tasks: HashMap::new(),
            negotiated: None,
            retained_bytes: 0,
        };
        for entry in &mut reader {
            pairing.add_entry(&entry.map_err(convert_error)?);
            if pairing.retained_bytes > MAX_RETAINED_BYTES {
                let message = "the recorded requests and responses exceed the limit of 1 GiB";
                return Err(MockError::from_file(path, message));
            }
        }
        if let count @ 1.. = reader.truncated_line_count() {
            let warning = format!("{}: skipped {count} incomplete line(s)", path.display());
            self.warnings.push(warning);
        }
        Ok(())
    }
}

impl Pairing<'_> {
    fn add_entry(&mut self, recorded: &RecordedEntry) {
        self.pending.observe_entry(recorded);
        let (payload, is_from_client) = match &recorded.entry.event {
            Event::Request(request) => (&request.body, true),
            Event::Body(payload) | Event::Line(payload) => (payload, false),
            Event::Sse(frame) => (&frame.data, false),
            _ => return,
        };
        for message in parse_messages(payload) {
            if !is_from_client {
                self.add_server_message(recorded, message);
            } else if let Message::Request(request) = message
                && let Ok(params) = decode_params::<Params>(request.params)
            {
                let declared = params.meta[meta_key::PROTOCOL_VERSION].as_str();
                let revision = declared.and_then(Revision::from_name).or(self.negotiated);
                let session_id = get_header(recorded, &SESSION_ID).cloned();
                if let Some(kind) = self.add_request(&request, params, recorded) {
                    let session = (recorded.connection_index, session_id);
                    let pending = PendingRequest {
                        kind,
                        session,
                        revision,
                    };
                    self.pending.insert_request(recorded, request.id, pending);
                }
            }
        }
    }

    fn add_request(
        &mut self,
        request: &Request,
        params: Params,
        recorded: &RecordedEntry,
    ) -> Option<RequestKind> {
        let is_listed = |kind: &ItemKind| kind.get_list_method() == request.method;
        if let Some(kind) = ItemKind::ALL.into_iter().find(is_listed) {
            return Some(RequestKind::List(kind));
        }
        let method = match &*request.method {
            method::INITIALIZE | method::DISCOVER => return Some(RequestKind::Identity),
            method::TASKS_GET => return Some(RequestKind::TaskStatus),
            "tasks/result" => return Some(RequestKind::TaskResult(params.task_id)),
            other => REPLAYED_METHODS
                .into_iter()
                .find(|method| *method == other)?,
        };
        let (name, arguments) = match (method, params.arguments) {
            (method::RESOURCES_READ, _) => (params.uri.clone(), create_read_arguments(&params.uri)),
            (method::COMPLETE, _) => {
                let params: CompleteParams = decode_params(request.params).ok()?;
                (String::new(), RawJson::from_value(&params))
            }
            (_, None) => (params.name, RawJson::from_value(&json!({}))),
            (_, Some(arguments)) if arguments.get().starts_with('{') => {
                (params.name, arguments.into())
            }
            _ => return None,
        };
        self.retained_bytes += size_of::<RecordedCall>() + name.len() + arguments.as_str().len();
        let (path, line) = (self.path.clone(), recorded.line_number as u64);
        self.sources.calls.push(RecordedCall {
            method,
            name,
            arguments,
            is_redacted: recorded.is_redacted,
            location: SourceLocation { path, line },
            response: None,
        });
        Some(RequestKind::Call(self.sources.calls.len() - 1))
    }

    fn add_server_message(&mut self, recorded: &RecordedEntry, message: Message) {
        let (id, outcome) = match message {
            Message::Success(success) => (success.id, Ok(success.result)),
            Message::Failure(failure) if let Some(id) = failure.id.clone() => {
                (id, Err(failure.error))
            }
            Message::Notification(notification) if notification.method == method::TASK_UPDATED => {
                let session = (recorded.connection_index, None);
                return notification
                    .params
                    .map_or((), |status| self.add_task_status(&session, status));
            }
            _ => return,
        };
        let Some((request, status)) = self.pending.take_request(recorded, &id) else {
            return;
        };
        let PendingRequest {
            kind,
            session,
            revision,
        } = request;
        match (kind, outcome) {
            (_, Err(error)) if is_rejection(status, &error) => {}
            (RequestKind::Call(index), Ok(result)) => self.add_call_result(session, index, result),
            (RequestKind::Call(index), Err(mut error)) => {
                // The replay translates only this code, which is unambiguous.
                if self.sources.calls[index].method == method::RESOURCES_READ
                    && revision.map(Revision::get_resource_not_found_code) == Some(error.code)
                {
                    error.code = code::RESOURCE_NOT_FOUND;
                }
                self.set_response(index, Err(error), false);
            }
            (RequestKind::TaskResult(id), outcome)
                if let Some(index) = self.take_task(&session, &id) =>
            {
                self.set_response(index, outcome, true);
            }
            (RequestKind::TaskStatus, Ok(status)) => self.add_task_status(&session, status),
            (RequestKind::Identity, Ok(result)) => {
                let result = parse_value(result);
                let negotiated = result["protocolVersion"]
                    .as_str()
                    .and_then(Revision::from_name);
                self.negotiated = negotiated.or(self.negotiated);
                let info = result.get("serverInfo");
                let info = info.unwrap_or(&result["_meta"][meta_key::SERVER_INFO]);
                let instructions = result["instructions"].as_str();
                (self.sources).add_identity(info, instructions, &result["capabilities"]);
            }
            (RequestKind::List(kind), Ok(result)) => {
                let mut result = parse_value(result);
                let items = result
                    .get_mut(get_list_member(kind))
                    .and_then(Value::as_array_mut);
                for item in items.map_or_default(std::mem::take) {
                    self.sources.add_listed_definition(kind, item, revision);
                }
            }
            _ => {}
        }
    }

    fn add_call_result(&mut self, session: SessionKey, index: usize, result: &RawValue) {
        let members: TaskMembers = serde_json::from_str(result.get()).unwrap_or_default();
        let task_id = match members.result_type.as_str() {
            // The client repeats the request with its input, and the last round has the result.
            Some("input_required") => return,
            Some(TASK_RESULT_TYPE) => &members.task_id,
            _ => &members.task["taskId"],
        };
        match task_id.as_str() {
            Some(id) => {
                let calls = self.tasks.entry(id.to_owned()).or_default();
                calls.push((session.clone(), index));
                self.add_task_status(&session, result);
            }
            None => self.set_response(index, Ok(result), false),
        }
    }

    fn add_task_status(&mut self, session: &SessionKey, status: &RawValue) {
        let members: TaskMembers = serde_json::from_str(status.get()).unwrap_or_default();
        let outcome = match (members.result, ErrorObject::deserialize(&members.error)) {
            (Some(result), _) => Ok(result),
            (None, Ok(error)) => Err(error),
            _ => return,
        };
        if let Some(index) = members
            .task_id
            .as_str()
            .and_then(|id| self.take_task(session, id))
        {
            self.set_response(index, outcome, true);
        }
    }

    /// Returns the index of the call that created the task `id`.
    ///
    /// Each session can have its own process and ids, but a task can also outlive its session.
    fn take_task(&mut self, session: &SessionKey, id: &str) -> Option<usize> {
        let calls = self.tasks.get_mut(id)?;
        let own = calls.iter().rposition(|(creator, _)| creator == session);
        let position = own.or((calls.len() == 1).then_some(0))?;
        Some(calls.remove(position).1)
    }

    fn set_response(
        &mut self,
        index: usize,
        outcome: Result<&RawValue, ErrorObject>,
        is_task: bool,
    ) {
        let call = &mut self.sources.calls[index];
        self.retained_bytes += (outcome.as_ref()).map_or_else(
            |error| json!(error).to_string().len(),
            |result| result.get().len(),
        );
        call.response = match outcome {
            Ok(result) => Response::from_result(call.method, result),
            Err(error) => Some(Response::from_error(error)),
        };
        if let Some(response) = &mut call.response {
            response.is_task = is_task;
        }
    }
}

/// A read is matched like a call whose only argument is `uri`.
pub(super) fn create_read_arguments(uri: &str) -> RawJson {
    RawJson::from_value(&json!({ "uri": uri }))
}

/// Whether the request was rejected before it reached a handler, as for an expired session or token.
fn is_rejection(http_status: Option<u16>, error: &ErrorObject) -> bool {
    match (http_status, error.code) {
        // The stateless revision gives these statuses to a handler's errors too.
        (Some(400), code::INVALID_PARAMS) | (Some(404), code::METHOD_NOT_FOUND) => false,
        (Some(400..500), _) => true,
        (_, code) => PROTOCOL_ERROR_CODES.contains(&code),
    }
}

/// Omits what is malformed, because a proxy records that too.
fn parse_messages(payload: &[u8]) -> Vec<Message<'_>> {
    match Frame::parse(payload) {
        Ok(Frame::Single(message)) => vec![message],
        Ok(Frame::Batch(members)) => (members.into_iter())
            .filter_map(|member| Message::parse(member.get().as_bytes()).ok())
            .collect(),
        Err(_) => Vec::new(),
    }
}

fn parse_value(json: &RawValue) -> Value {
    serde_json::from_str(json.get()).unwrap_or_default()
}
