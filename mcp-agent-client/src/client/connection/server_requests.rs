//! Handles each server-initiated request in its own task.

use std::{iter, sync::Arc};

use backon::Retryable;
use bytes::Bytes;
use serde_json::{Value, json, value::RawValue};
use shared_protocol::{jsonrpc::decode_params, mcp::CancelledParams};
use tokio::time::timeout;

use super::{Connection, MAX_RETRIES, RETRY_DELAY, RequestFailure, RetryClass};

impl Connection {
    pub(super) fn handle_server_request(
        self: &Arc<Self>,
        id: &RawValue,
        method: String,
        params: Option<&RawValue>,
    ) {
        let (connection, id) = (self.clone(), id.get().to_owned());
        let params = decode_params::<Value>(params).unwrap_or_default();
        let (key, token) = (id.clone(), self.closed.child_token());
        self.active_handlers.lock().insert(key, token.clone());
        tokio::spawn(async move {
            let outcome = connection.context.handle_request(&method, params);
            let outcome = token.run_until_cancelled(outcome).await;
            connection.active_handlers.lock().remove(&id);
            let (member, value) = match outcome {
                Some(Ok(result)) => ("result", result),
                Some(Err(error)) => ("error", json!(error)),
                None => return,
            };
            let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"{member}":{value}}}"#);
            let sending = connection.send_response(&method, body.into());
            let _ = timeout(connection.context.options.timeout, sending).await;
        });
    }

    pub(super) fn cancel_handler(&self, cancellation: Option<&RawValue>) {
        if let Ok(CancelledParams { request_id, .. }) = decode_params(cancellation)
            && let Some(token) = self.active_handlers.lock().get(&request_id.to_string())
        {
            token.cancel();
        }
    }

    /// Retries on failure, because a call may depend on the response and a duplicate is harmless.
    async fn send_response(&self, method: &str, body: Bytes) {
        let send = || self.send_message(body.clone());
        let backoff = iter::repeat_n(RETRY_DELAY, MAX_RETRIES as usize);
        let retrying = send
            .retry(backoff)
            .adjust(|failure, backoff| match failure.retry_class {
                RetryClass::Interrupted(delay) => Some(backoff?.max(delay)),
                _ => None,
            });
        if let Err(RequestFailure { error, .. }) = retrying.await {
            let text = format!("a rejection of the client's response to {method:.100} ({error})");
            self.pending.record_unmatched(text);
        }
    }
}
