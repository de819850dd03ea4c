//! The second connection of a primary revision. Probes share it, because over stdio each
//! connection is a process start.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use shared_protocol::Transport;
use shared_protocol::mcp::method;

use super::ProbeContext;
use crate::checker::client_capabilities::build_full_capabilities;
use crate::checker::exchange::{Exchange, MessageEntry};
use crate::checker::skip::{Skip, require_that};

/// A well-formed version that no server supports.
pub(crate) const FUTURE_VERSION: &str = "2099-12-31";

pub(crate) struct SecondaryConnection {
    pub cx: ProbeContext,
    /// Its first request: `initialize` with all capabilities and unknown ones, or in a stateless
    /// revision a list request that no `server/discover` precedes.
    pub first_exchange: Exchange,
    /// What the server sent before `notifications/initialized`.
    pub early_messages: Vec<MessageEntry>,
    pub is_early_ping_answered: bool,
}

impl ProbeContext {
    /// Returns the revision's second connection, which is opened on first use.
    pub(crate) async fn get_secondary(&self) -> Result<&SecondaryConnection, Skip> {
        let reason = "checked only in the newest handshake revision";
        require_that(self.is_primary_revision(), reason)?;
        let open = async || match self.revision().has_handshake() {
            true => self.open_secondary_session().await,
            false => self.open_stateless_secondary().await,
        };
        let secondary = self.state.secondary.get_or_init(|| Box::pin(open())).await;
        secondary.as_ref().map_err(Skip::clone)
    }

    pub(super) fn close_secondary(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            if let Some(Ok(secondary)) = self.state.secondary.get() {
                secondary.cx.close_connection().await;
            }
        })
    }

    async fn open_secondary_session(&self) -> Result<SecondaryConnection, Skip> {
        let mut capabilities = build_full_capabilities(self.revision());
        // Some servers send `roots/list` too early only if the roots may change.
        capabilities["roots"] = json!({"listChanged": true});
        capabilities["experimental"] = json!({"com.example/unknown": {}});
        capabilities["com.example/unknown"] = json!({});
        let (cx, first_exchange) = match self.open_by_counter_offer(&capabilities).await? {
            Some(opened) => opened,
            None => {
                self.send_initialize(&capabilities, self.revision().as_str())
                    .await?
            }
        };
        let (mut early_messages, mut is_early_ping_answered) = (Vec::new(), false);
        if cx.accept_handshake(&first_exchange) {
            // An early ping is legal but often rejected. It serves only as a barrier.
            let ping = cx.build_request(method::PING, Value::Null).nonconforming();
            if let Ok(ping) = cx.connection.start_request(ping).await {
                let ping = ping.wait_or_abandon(cx.timeouts().get_grace_period()).await;
                is_early_ping_answered = ping.is_answered();
            }
            early_messages = cx.connection.list_received(0);
            // The cause of a failure has already been recorded.
            let _ = cx.send_initialized().await;
        } else {
            cx.close_connection().await;
        }
        Ok(SecondaryConnection {
            cx,
            first_exchange,
            early_messages,
            is_early_ping_answered,
        })
    }

    /// Saves a process start by requesting an unknown version. Servers usually counter-offer their
    /// newest handshake revision, so one process serves the version rules too.
    async fn open_by_counter_offer(
        &self,
        capabilities: &Value,
    ) -> Result<Option<(Self, Exchange)>, Skip> {
        let offers = &self.run_state().version_offers;
        if self.transport() != Transport::Stdio || offers.lock().contains_key(FUTURE_VERSION) {
            return Ok(None);
        }
        let (cx, handshake) = self.send_initialize(capabilities, FUTURE_VERSION).await?;
        // An error may equally refer to the capabilities.
        if handshake.result().is_some() {
            offers
                .lock()
                .insert(FUTURE_VERSION.into(), handshake.clone());
        }
        if cx.accept_handshake(&handshake) {
            return Ok(Some((cx, handshake)));
        }
        cx.close_connection().await;
        Ok(None)
    }

    async fn send_initialize(
        &self,
        capabilities: &Value,
        version: &str,
    ) -> Result<(Self, Exchange), Skip> {
        let cx = self.connect_other(capabilities.clone()).await?;
        let handshake = cx.open_session(cx.build_initialize(version)).await?;
        Ok((cx, handshake))
    }

    async fn open_stateless_secondary(&self) -> Result<SecondaryConnection, Skip> {
        let method =
            (self.find_list_method()).ok_or_else(|| Skip::new("the server declares no list"))?;
        let cx = self.connect_other(self.capabilities().clone()).await?;
        let first_exchange = cx
            .send_first_request(cx.build_request(method, Value::Null))
            .await?;
        cx.set_handshake(self.handshake());
        Ok(SecondaryConnection {
            cx,
            first_exchange,
            early_messages: Vec::new(),
            is_early_ping_answered: false,
        })
    }
}

impl SecondaryConnection {
    /// Returns the connection's context, or skips if its first request failed.
    pub(crate) fn require_open(&self) -> Result<&ProbeContext, Skip> {
        let response = self.first_exchange.describe_response();
        let reason = format_args!("a second connection could not be opened: {response}");
        let is_open =
            self.first_exchange.result().is_some() && self.cx.state.handshake.get().is_some();
        require_that(is_open, reason).map(|()| &self.cx)
    }
}
