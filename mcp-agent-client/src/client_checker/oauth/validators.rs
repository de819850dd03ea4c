//! Applies the OAuth client rules to the exchanges of one run. This module performs no I/O.

use std::collections::HashSet;

use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::Finding;
use shared_protocol::conformance::rules::client_oauth::*;
use shared_protocol::conformance::rules::oauth_scenarios::{
    ENTRA_METADATA, PARALLEL_401, ROTATION, TOKEN_LIFETIME,
};

use super::traffic::ExchangeKind::{Authorization, CodeExchange, Refresh, Rejection};
use super::traffic::OAuthExchange;

#[derive(Default)]
pub(super) struct Validation {
    pub passed_rules: Vec<&'static Rule>,
    /// Each violation, with the index of its exchange.
    pub violations: Vec<(&'static Rule, usize, Finding)>,
    /// Why the run did not exercise its scenario.
    pub skip_reason: Option<&'static str>,
}

/// `scenario` is the rule of the run's scenario.
pub(super) fn validate_exchanges(scenario: &Rule, exchanges: &[OAuthExchange]) -> Validation {
    let mut validation = Validation::default();
    if *scenario == ENTRA_METADATA {
        // This server rejects `resource`, so the rules on parameters do not apply.
        validation.check_pkce_verified(exchanges);
        return validation;
    }
    validation.check_parameters(exchanges);
    validation.check_refresh_token_reuse(exchanges);
    if *scenario == TOKEN_LIFETIME {
        validation.check_token_refreshed(exchanges);
    }
    let rejections = (exchanges.iter()).filter(|exchange| matches!(exchange.kind, Rejection));
    let refreshes = exchanges.iter().filter(|item| item.is_successful_refresh());
    if [&PARALLEL_401, &ROTATION].contains(&scenario) && rejections.count() < 2 {
        let reason = "not exercised: fewer than two requests of the client had an expired token";
        validation.skip_reason = Some(reason);
    } else if *scenario == ROTATION && refreshes.count() < 2 {
        validation.skip_reason = Some("not exercised: fewer than two refreshes succeeded");
    }
    validation
}

/// Names the last step of the sign-in that the client completed.
pub(super) fn describe_sign_in(exchanges: &[OAuthExchange]) -> &'static str {
    let is_sign_in =
        |item: &OAuthExchange| matches!(item.kind, CodeExchange { .. }) && item.status == 200;
    if exchanges.iter().any(is_sign_in) {
        "the sign-in succeeded, so the failure is in a later step"
    } else if (exchanges.iter()).any(|item| matches!(item.kind, Authorization { .. })) {
        "the client sent an authorization request, but obtained no token"
    } else {
        "the client sent no authorization request"
    }
}

impl Validation {
    fn check_parameters(&mut self, exchanges: &[OAuthExchange]) {
        for (index, exchange) in exchanges.iter().enumerate() {
            let has_parameter = |name| exchange.parameter_names.contains(name);
            let request = match exchange.kind {
                Authorization { is_s256 } => {
                    let expected = "`code_challenge` and `code_challenge_method=S256`";
                    let actual = "an authorization request without them";
                    let has_pkce = is_s256 && has_parameter("code_challenge");
                    self.check_rule(&PKCE, has_pkce, index, expected, actual);
                    let actual = "an authorization request without it";
                    self.check_rule(&STATE, has_parameter("state"), index, "`state`", actual);
                    "an authorization request"
                }
                CodeExchange { .. } => "a token request for a code",
                Refresh { .. } => "a refresh request",
                Rejection => continue,
            };
            let (has_resource, actual) =
                (has_parameter("resource"), format!("{request} without it"));
            self.check_rule(&RESOURCE, has_resource, index, "`resource`", &actual);
        }
    }

    fn check_pkce_verified(&mut self, exchanges: &[OAuthExchange]) {
        let index = (exchanges.iter()).position(|item| matches!(item.kind, Authorization { .. }));
        let expected = "no authorization request to a server that lists no PKCE method";
        let (is_met, actual) = (index.is_none(), "an authorization request");
        self.check_rule(&PKCE_VERIFIED, is_met, index.unwrap_or(0), expected, actual);
    }

    /// A retry after a failed request is not a reuse, because only a success replaces the token.
    fn check_refresh_token_reuse(&mut self, exchanges: &[OAuthExchange]) {
        let get_replaced_hash = |exchange: &OAuthExchange| match exchange.kind {
            Refresh { token_hash } if exchange.status == 200 => Some(token_hash),
            _ => None,
        };
        let replaced_hashes: HashSet<_> = exchanges.iter().filter_map(get_replaced_hash).collect();
        for (index, exchange) in exchanges.iter().enumerate() {
            if let Refresh { token_hash } = exchange.kind
                && replaced_hashes.contains(&token_hash)
            {
                let expected = "one use of each refresh token";
                let actual = "a second use, after which the server revoked the grant";
                self.check_rule(
                    &REFRESH_TOKEN_ONCE,
                    exchange.error_code.as_deref() != Some("invalid_grant"),
                    index,
                    expected,
                    actual,
                );
            }
        }
    }

    /// Applies only after an announced expiry: after an early one, a client may assume a revocation.
    fn check_token_refreshed(&mut self, exchanges: &[OAuthExchange]) {
        let mut sign_ins = (exchanges.iter().enumerate()).filter(|(_, exchange)| {
            matches!(exchange.kind, CodeExchange { .. }) && exchange.status == 200
        });
        let Some((first_index, first)) = sign_ins.next() else {
            return;
        };
        let has_refresh_token = matches!(
            first.kind,
            CodeExchange {
                has_refresh_token: true
            }
        );
        let (expected, actual) = (
            "`refresh_token` in `grant_types`",
            "a registration without it",
        );
        self.check_rule(
            &REFRESH_GRANT,
            has_refresh_token,
            first_index,
            expected,
            actual,
        );
        if exchanges.iter().any(OAuthExchange::is_successful_refresh) {
            return self.passed_rules.push(&TOKEN_REFRESHED);
        }
        if let Some(index) = (exchanges.iter()).position(|item| matches!(item.kind, Refresh { .. }))
        {
            let code = exchanges[index].error_code.as_deref().unwrap_or("an error");
            let actual = format!("a refresh request that was rejected with {code}");
            return self.check_rule(
                &TOKEN_REFRESHED,
                false,
                index,
                "a successful refresh",
                &actual,
            );
        }
        let rejection = (exchanges.iter()).position(|exchange| matches!(exchange.kind, Rejection));
        let (index, actual) = match (sign_ins.next(), rejection) {
            (Some((index, _)), _) => (index, "no refresh, but a second sign-in"),
            (None, Some(index)) => (index, "no refresh, even after HTTP 401"),
            (None, None) => {
                let reason = "not exercised: the client sent no request after the token expired";
                self.skip_reason = Some(reason);
                return;
            }
        };
        if has_refresh_token {
            let expected = "a request with `grant_type=refresh_token`";
            self.check_rule(&TOKEN_REFRESHED, false, index, expected, actual);
        }
    }

    fn check_rule(
        &mut self,
        rule: &'static Rule,
        is_met: bool,
        index: usize,
        expected: &str,
        actual: &str,
    ) {
        match is_met {
            true => self.passed_rules.push(rule),
            false => (self.violations).push((rule, index, Finding::new(expected, actual))),
        }
    }
}
