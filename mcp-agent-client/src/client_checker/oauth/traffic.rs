//! Captures what the OAuth rules need from each exchange. The recorder cannot provide it, because
//! its records mask the tokens.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use mcp_arithmetic_server::layers::{Call, Layer, ResponseHead};
use mcp_arithmetic_server::oauth::{AUTHORIZATION_PATH, TOKEN_PATH, to_endpoint_path};
use parking_lot::Mutex;
use serde_json::Value;
use url::form_urlencoded;

/// Bounds the memory for a client that retries without end.
const MAX_EXCHANGES: usize = 1000;
const MAX_VERIFIER_BYTES: usize = 128;
const OBSERVED_PARAMETERS: [&str; 3] = ["code_challenge", "resource", "state"];

/// An authorization request, a token request, or an MCP request whose token was rejected.
pub(super) struct OAuthExchange {
    pub kind: ExchangeKind,
    pub path: String,
    pub status: u16,
    /// The `error` of a token response.
    pub error_code: Option<String>,
    /// The PKCE verifier of a code exchange, to mask in the client's output.
    pub verifier: Option<String>,
    /// Those of [`OBSERVED_PARAMETERS`] that have a value.
    pub parameter_names: BTreeSet<&'static str>,
}

impl OAuthExchange {
    pub(super) fn is_successful_refresh(&self) -> bool {
        matches!(self.kind, ExchangeKind::Refresh { .. }) && self.status == 200
    }
}

pub(super) enum ExchangeKind {
    Authorization { is_s256: bool },
    CodeExchange { has_refresh_token: bool },
    Refresh { token_hash: u64 },
    Rejection,
}

/// Clones share the exchanges.
#[derive(Clone, Default)]
pub(super) struct OAuthTraffic {
    exchanges: Arc<Mutex<Vec<OAuthExchange>>>,
    hasher: RandomState,
}

impl OAuthTraffic {
    /// Creates the layer that captures the exchanges.
    pub(super) fn create_layer(&self) -> Layer {
        let traffic = self.clone();
        Layer::from_name("oauth-observer")
            .on_message(|call, response| {
                if to_endpoint_path(call.uri.path()) == TOKEN_PATH {
                    call.exchange_state = response.clone();
                }
            })
            .on_head(move |call, head| {
                let mut exchanges = traffic.exchanges.lock();
                if exchanges.len() < MAX_EXCHANGES {
                    exchanges.extend(traffic.classify_exchange(call, head));
                }
            })
    }

    pub(super) fn take_exchanges(&self) -> Vec<OAuthExchange> {
        std::mem::take(&mut self.exchanges.lock())
    }

    fn classify_exchange(&self, call: &Call, head: &ResponseHead) -> Option<OAuthExchange> {
        let (path, response): (_, &Value) =
            (to_endpoint_path(call.uri.path()), &call.exchange_state);
        let encoded = match (call.verb.as_str(), path) {
            ("GET", AUTHORIZATION_PATH) => call.query().as_bytes(),
            ("POST", TOKEN_PATH) => &call.body,
            _ if head.status == 401 && call.is_for_mcp_endpoint() => &[],
            _ => return None,
        };
        let pairs = form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
        let parameters: HashMap<_, _> = pairs.collect();
        let get_parameter = |name| parameters.get(name).map(|value| &**value);
        let kind = match (path, get_parameter("grant_type")) {
            (AUTHORIZATION_PATH, _) => ExchangeKind::Authorization {
                is_s256: get_parameter("code_challenge_method") == Some("S256"),
            },
            (TOKEN_PATH, Some("authorization_code")) => ExchangeKind::CodeExchange {
                has_refresh_token: response["refresh_token"].is_string(),
            },
            (TOKEN_PATH, Some("refresh_token")) => ExchangeKind::Refresh {
                token_hash: self.hasher.hash_one(get_parameter("refresh_token")),
            },
            (TOKEN_PATH, _) => return None,
            _ => call
                .get_header("authorization")
                .map(|_| ExchangeKind::Rejection)?,
        };
        let names = OBSERVED_PARAMETERS.into_iter();
        Some(OAuthExchange {
            kind,
            path: call.uri.path().into(),
            error_code: response["error"].as_str().map(str::to_owned),
            verifier: get_parameter("code_verifier")
                .filter(|verifier| verifier.len() <= MAX_VERIFIER_BYTES)
                .map(str::to_owned),
            status: head.status,
            parameter_names: names
                .filter(|name| parameters.contains_key(*name))
                .collect(),
        })
    }
}
