//! Preconditions of a verdict. A rejection is evidence only if a valid control request succeeds.

use std::sync::atomic::Ordering::Relaxed;

use shared_protocol::conformance::Rule;
use shared_protocol::mcp::method;

use super::ProbeContext;
use crate::checker::request::RequestKind;
use crate::checker::skip::{ProbeResult, Skip, require_that};

impl ProbeContext {
    /// Unless `control` succeeded, turns passes of `rules` into skips. Failures are unaffected.
    pub(crate) fn require_control(&self, control: ProbeResult, rules: &[&Rule]) {
        if let Err(reason) = control {
            let reason = format!("not exercised: the control request did not succeed: {reason}");
            self.reporter()
                .invalidate_passes(rules.iter().copied(), &reason);
        }
    }

    /// Stops a probe that would only repeat the failure of `rule`.
    pub(crate) fn require_not_failed(&self, rule: &Rule) -> ProbeResult {
        (!self.reporter().has_failed(rule)).ok_or_else(|| Skip::from_failed_rule(rule))
    }

    /// Skips unless the no-op request succeeds, which makes it the control for its mutations.
    pub(crate) async fn require_noop_served(&self) -> ProbeResult {
        let is_served = || self.connection.has_served(self.get_noop_method());
        let _guard = self.state.control_lock.lock().await;
        // The first barrier may switch the no-op request to a list method.
        for _ in 0..2 {
            if !is_served() {
                self.send_barrier().await?;
            }
        }
        let reason = "the server serves no request that can be used as a control";
        require_that(is_served(), reason)
    }

    /// Records whether a request after this connection's handshake has a result, and returns
    /// whether that is true of any connection of the revision.
    pub(crate) fn update_has_served(&self) -> bool {
        let has_served = self.connection.has_exchange(|exchange| {
            // A server without lists can only serve `server/discover` again.
            let is_handshake = match exchange.sent.method() {
                method::INITIALIZE => true,
                method::DISCOVER if self.find_list_method().is_some() => true,
                _ => exchange.index <= self.handshake().index,
            };
            let has_result = (exchange.replies.iter()).any(|reply| reply.get("result").is_some());
            has_result && !is_handshake && exchange.sent.kind != RequestKind::Http
        });
        self.reporter().has_served.fetch_or(has_served, Relaxed) || has_served
    }
}
