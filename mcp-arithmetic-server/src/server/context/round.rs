use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{InputRequest, InputRequiredResult, InputResponses, JsonObject};

use super::error::{ErrorKind, HandlerError};
use crate::server::signer::Signer;

/// One attempt at a stateless request: the input responses that it carries and the input requests
/// that it produces. Earlier responses are stored in the signed `requestState`, not on the server.
pub(crate) struct InputRound {
    /// Restricts `requestState` to one method, name and set of arguments.
    purpose: String,
    new_responses: JsonObject,
    accepted_responses: JsonObject,
    input_requests: BTreeMap<String, InputRequest>,
}

impl InputRound {
    /// Verifies the `requestState` of `retry`, for a request with this method, name and arguments.
    pub(crate) fn new(
        signer: &Signer,
        [method, name, arguments]: [&str; 3],
        retry: InputResponses,
    ) -> Result<Self, ErrorObject> {
        let purpose = format!("{method} {name:?} {}", canonicalize_arguments(arguments));
        let accepted_responses = match retry.request_state {
            None => JsonObject::new(),
            Some(state) => (signer.verify_token(&purpose, &state))
                .map_err(|error| ErrorObject::invalid_params(format!("requestState {error}")))?,
        };
        Ok(Self {
            purpose,
            new_responses: retry.input_responses.unwrap_or_default(),
            accepted_responses,
            input_requests: BTreeMap::new(),
        })
    }

    /// Returns the client's response for `key`, or records the request and returns `InputRequired`.
    pub(crate) fn resolve_input<T: DeserializeOwned>(
        &mut self,
        key: &str,
        method: &str,
        params: Value,
    ) -> Result<T, HandlerError> {
        if let Some(response) = self.new_responses.remove(key) {
            self.accepted_responses.entry(key).or_insert(response);
        }
        let Some(response) = self.accepted_responses.get(key) else {
            let (method, params) = (method.into(), Some(params));
            let request = InputRequest { method, params };
            self.input_requests.insert(key.into(), request);
            return Err(HandlerError(ErrorKind::InputRequired));
        };
        T::deserialize(response).map_err(|error| {
            let reason = format!("inputResponses.{key} is not a valid result of {method}: {error}");
            HandlerError::protocol(ErrorObject::invalid_params(reason))
        })
    }

    pub(crate) fn take_result(
        &mut self,
        signer: &Signer,
        lifetime: Duration,
    ) -> InputRequiredResult {
        let state = signer.sign_value(&self.purpose, &self.accepted_responses, lifetime);
        InputRequiredResult {
            input_requests: Some(take(&mut self.input_requests)),
            request_state: Some(state),
        }
    }
}

/// Sorts object members, because a client may reorder `arguments` when it retries.
fn canonicalize_arguments(arguments: &str) -> String {
    let members =
        serde_json::from_str::<BTreeMap<String, &RawValue>>(arguments).unwrap_or_default();
    let entries = members.into_iter().map(|(name, raw)| {
        let text = match serde_json::from_str::<Value>(raw.get()) {
            // Keeps the original digits: distinct numbers can round to the same `f64`.
            Ok(Value::Number(_)) | Err(_) => raw.get().into(),
            Ok(mut value) => {
                value.sort_all_objects();
                value.to_string()
            }
        };
        format!("{name:?}:{text},")
    });
    entries.collect()
}
