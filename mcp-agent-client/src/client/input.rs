//! Collects the input that a server requires before it completes a request.

use std::collections::BTreeMap;

use serde_json::{json, value::RawValue};
use shared_protocol::jsonrpc::{ErrorObject, code};
use shared_protocol::mcp::{InputRequest, InputRequiredResult, InputResponses, JsonObject, method};

use super::{Client, connection::RETRY_DELAY, outgoing::strip_braces, repair};
use crate::{Error, ErrorKind, Hint};

impl Client {
    /// Runs the client's handlers on `inputRequests`, and returns the `inputResponses`.
    ///
    /// The client does this itself for `input_required` results. Call it from an
    /// [`Extension`](crate::Extension) that receives input requests in its own messages.
    pub async fn handle_input_requests(
        &self,
        requests: BTreeMap<String, InputRequest>,
    ) -> Result<JsonObject, Error> {
        let (context, mut responses) = (&self.0.context, JsonObject::new());
        for (key, InputRequest { method, params }) in requests {
            let handling = context.handle_request(&method, params.unwrap_or_default());
            let to_error = |error| create_input_error(&method, &error);
            responses.insert(key, handling.await.map_err(to_error)?);
        }
        Ok(responses)
    }

    /// Returns the parameters to add in the next [round](https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr).
    pub(super) async fn collect_input(&self, json: &RawValue, round: u32) -> Result<String, Error> {
        let required: InputRequiredResult = repair::decode_json(json)?;
        let requests = required.input_requests.unwrap_or_default();
        let responses = self.handle_input_requests(requests).await?;
        if responses.is_empty() {
            // The server requested only a retry.
            tokio::time::sleep(RETRY_DELAY * round).await;
        }
        let input = InputResponses {
            input_responses: Some(responses).filter(|responses| !responses.is_empty()),
            request_state: required.request_state,
        };
        Ok(strip_braces(&json!(input).to_string()).to_owned())
    }

    /// Returns `error`, unless it [requires URL elicitations] and the user accepts all of them.
    ///
    /// [requires URL elicitations]: https://modelcontextprotocol.io/specification/2025-11-25/client/elicitation#url-elicitation-required-error
    pub(super) async fn handle_url_elicitations(&self, error: Error) -> Result<(), Error> {
        let elicitations = error
            .rpc_error()
            .filter(|error| error.code == code::URL_ELICITATION_REQUIRED)
            .and_then(|error| error.data.as_ref()?["elicitations"].as_array())
            .filter(|elicitations| !elicitations.is_empty());
        let Some(elicitations) = elicitations.cloned() else {
            return Err(error);
        };
        for params in elicitations {
            let url = params["url"].as_str().unwrap_or("a URL");
            let hint = format!("the server requires the user to open {url} first");
            let response = self.0.context.handle_request(method::ELICIT, params).await;
            if !response.is_ok_and(|response| response["action"] == "accept") {
                return Err(error.with_hint(hint));
            }
        }
        Ok(())
    }
}

fn create_input_error(method: &str, cause: &ErrorObject) -> Error {
    let reason = match cause.code {
        code::METHOD_NOT_FOUND => "the client has no handler for that method",
        _ => &cause.message,
    };
    let message = format!("the server requires {method:.100}: {reason}");
    let error = Error::new(ErrorKind::Protocol, message);
    match method {
        method::ELICIT => error.with_hint(Hint::SetElicitationHandler),
        _ => error,
    }
}
