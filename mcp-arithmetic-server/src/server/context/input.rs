//! Requests for client input, sent as server-to-client requests or as
//! [multi round-trip results](https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr).

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shared_protocol::jsonrpc::Request;
use shared_protocol::mcp::{
    CreateMessageParams, CreateMessageResult, ElicitResult, InputRequest, ListRootsResult, Root,
    method,
};
use tokio::time::timeout;
use uuid::Uuid;

use super::HandlerContext;
use super::error::{ErrorKind, HandlerError};
use crate::ClientCapability;
use crate::server::event::Event;

/// Each input request has a `key`, which must be unique within its handler.
///
/// In the stateless revision, an input request with no response yet returns an error; propagate it
/// with `?`. The client then retries its request, and the handler restarts with all responses so
/// far, so request input before causing side effects. Input requests awaited before the first `?`
/// are sent together.
///
/// In a task, an input request waits for its response and the handler does not restart. Use `join!`
/// to send several together.
impl HandlerContext {
    /// Requests form input from the user. `schema` describes an object of primitive values.
    pub async fn elicit_form(
        &self,
        key: &str,
        message: &str,
        schema: Value,
    ) -> Result<ElicitResult, HandlerError> {
        let params = json!({ "message": message, "requestedSchema": schema });
        self.request_input(ClientCapability::FormElicitation, key, params)
            .await
    }

    /// Requests that the user open `url`.
    pub async fn elicit_url(
        &self,
        key: &str,
        message: &str,
        url: &str,
    ) -> Result<ElicitResult, HandlerError> {
        let mut params = json!({ "mode": "url", "message": message, "url": url });
        if self.revision().has_server_requests() {
            params["elicitationId"] = Uuid::new_v4().to_string().into();
        }
        self.request_input(ClientCapability::UrlElicitation, key, params)
            .await
    }

    /// Requests a message from the client's model (sampling).
    pub async fn create_message(
        &self,
        key: &str,
        params: CreateMessageParams,
    ) -> Result<CreateMessageResult, HandlerError> {
        let capability = match (&params.tools, &params.tool_choice) {
            (None, None) => ClientCapability::Sampling,
            _ => ClientCapability::SamplingWithTools,
        };
        self.request_input(capability, key, json!(params)).await
    }

    /// Requests the client's roots.
    pub async fn list_roots(&self, key: &str) -> Result<Vec<Root>, HandlerError> {
        let result = self.request_input::<ListRootsResult>(ClientCapability::Roots, key, json!({}));
        Ok(result.await?.roots)
    }

    async fn request_input<T: DeserializeOwned>(
        &self,
        capability: ClientCapability,
        key: &str,
        params: Value,
    ) -> Result<T, HandlerError> {
        if !self.has_client_capability(capability) {
            let declaration = capability.to_declaration();
            return Err(HandlerError(ErrorKind::MissingCapability(declaration)));
        }
        let method = capability.get_method();
        if let Some(task) = &self.0.task {
            let request = InputRequest {
                method: method.into(),
                params: Some(params),
            };
            let response = timeout(self.0.input_timeout, task.request_input(key, request)).await;
            return response.map_err(|_| format!("the client did not respond to {method}"))?;
        }
        match &self.0.round {
            Some(round) => round.lock().resolve_input(key, method, params),
            None if self.revision().has_server_requests() => {
                self.send_request(method, params).await
            }
            None => Err(HandlerError(ErrorKind::InputRequired)),
        }
    }

    async fn send_request<T: DeserializeOwned>(
        &self,
        method: &str,
        mut params: Value,
    ) -> Result<T, HandlerError> {
        let session =
            (self.0.session.as_ref()).ok_or("a request to the client requires a session")?;
        if let Some(traceparent) = self.traceparent() {
            params["_meta"] = json!({ "traceparent": traceparent });
        }
        let (guard, response) = session.expect_response();
        let request = Request::new(guard.key.into(), method, Some(params));
        self.send_event(Event::message(&request)).await;

        let response = tokio::select! {
            biased;
            response = timeout(self.0.input_timeout, response) => response.ok().and_then(Result::ok),
            () = session.closing.cancelled() => None,
        };
        if response.is_none() {
            let params = json!({ "requestId": guard.key, "reason": "no response received" });
            self.send_notification(method::CANCELLED, params).await;
        }
        let result = response
            .ok_or_else(|| format!("the client did not respond to {method}"))?
            .map_err(|error| format!("the client rejected {method}: {error}"))?;
        Ok((result.decode_value())
            .map_err(|error| format!("the client's response to {method} is invalid: {error}"))?)
    }
}
