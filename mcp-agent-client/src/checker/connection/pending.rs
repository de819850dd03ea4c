//! A request in flight.

use std::sync::Arc;
use std::time::Duration;

use shared_protocol::transcript::{Event, StreamEnd};
use tokio_util::sync::CancellationToken;

use super::{Connection, RequestPermits};
use crate::checker::exchange::Exchange;

#[derive(Clone)]
pub(crate) struct PendingRequest {
    pub(super) connection: Arc<Connection>,
    pub(super) index: usize,
    /// Ends its HTTP stream.
    pub(super) stop: CancellationToken,
}

impl PendingRequest {
    /// Releases `permits` once the exchange is complete, abandoned or timed out.
    pub(super) async fn hold_permits(self, (_call, permit): RequestPermits) {
        let response = self.wait_until(|exchange| exchange.is_abandoned);
        let exchange = self.stop.run_until_cancelled(response).await;
        let is_answered = exchange.is_some_and(|exchange| exchange.head.is_some());
        (self.connection.connector.limiter).release_permit(permit, is_answered);
    }

    /// Returns what has been received so far.
    pub(crate) fn get_exchange(&self) -> Exchange {
        let decoder = self.connection.decoder.lock();
        decoder.get_exchange(self.index).clone()
    }

    /// Waits for `condition` or the end of the exchange, for at most the request timeout.
    pub(crate) async fn wait_until(&self, condition: impl Fn(&Exchange) -> bool) -> Exchange {
        let timeout = self.connection.timeouts.request_timeout;
        self.wait_within(timeout, condition).await
    }

    /// Waits for `condition` or the end of the exchange, for at most `timeout`.
    pub(crate) async fn wait_within(
        &self,
        timeout: Duration,
        condition: impl Fn(&Exchange) -> bool,
    ) -> Exchange {
        let is_done = |exchange: &Exchange| exchange.is_complete() || condition(exchange);
        let (connection, index) = (&self.connection, self.index);
        connection.wait_for_exchange(index, timeout, is_done).await
    }

    /// Waits for the response head, for at most the short timeout.
    pub(crate) async fn wait_for_head(&self) -> Exchange {
        let timeout = self.connection.timeouts.get_short_timeout();
        (self.wait_within(timeout, |exchange| exchange.head.is_some())).await
    }

    /// Waits for the response for at most the request timeout, and then abandons the request.
    pub(crate) async fn wait_for_reply(&self) -> Exchange {
        let timeout = self.connection.timeouts.request_timeout;
        self.wait_or_abandon(timeout).await
    }

    /// Waits for the response for at most `timeout`, and then abandons the request.
    pub(crate) async fn wait_or_abandon(&self, timeout: Duration) -> Exchange {
        let has_unmatched_reply = |exchange: &Exchange| exchange.unmatched_reply.is_some();
        let mut exchange = self.wait_within(timeout, has_unmatched_reply).await;
        if has_unmatched_reply(&exchange) {
            let (connection, timeouts) = (&self.connection, &self.connection.timeouts);
            let grace_period = timeouts.get_grace_period();
            self.wait_within(grace_period, |_| false).await;
            if connection.update_state(|decoder| decoder.resolve_unmatched_reply(self.index)) {
                timeouts.record_dropped_message();
            }
            exchange = self.get_exchange();
        }
        if !exchange.is_complete() {
            self.abandon_request();
        }
        exchange
    }

    /// Lets a stream that has delivered its response end, and abandons any other incomplete request.
    pub(crate) async fn end_stream(&self) {
        let (connection, timeouts) = (&self.connection, &self.connection.timeouts);
        let has_ended = |exchange: &Exchange| exchange.end.is_some();
        let (is_complete, is_open) = connection.read_state(|decoder| {
            let exchange = decoder.get_exchange(self.index);
            (
                exchange.is_answered() || has_ended(exchange),
                exchange.is_stream() && !has_ended(exchange),
            )
        });
        if !is_complete || is_open && timeouts.is_slow_to_close() {
            self.abandon_request();
        } else if is_open {
            let wait =
                connection.wait_for_exchange(self.index, timeouts.get_grace_period(), has_ended);
            timeouts.record_close(has_ended(&wait.await));
            self.stop.cancel();
        }
    }

    /// Stops expecting a response, but continues to read the stream.
    pub(crate) fn mark_abandoned(&self) {
        let event = Event::End(StreamEnd::Abandoned);
        self.connection.append_event(Some(self.index), event);
    }

    /// Stops expecting a response, and closes the stream.
    pub(crate) fn abandon_request(&self) {
        self.mark_abandoned();
        self.stop.cancel();
    }
}
