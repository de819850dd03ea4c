//! Scenarios in which the server requires OAuth.

use mcp_arithmetic_server::oauth::OAuthServer;
use shared_protocol::conformance::rules::oauth_scenarios::*;

use super::ServerOption::{Configure, Fault, Quirk};
use super::{Scenario, ServerOption};

const OAUTH: ServerOption = Configure("--oauth", |builder| builder.oauth(OAuthServer::default()));

/// Replaces the plain scenario.
pub(super) static PLAIN: Scenario = Scenario::new(&SIGN_IN, &[OAUTH]);

/// A token is invalidated at the first call, because a task may have no second one.
pub(super) static SCENARIOS: &[Scenario] = &[
    Scenario::new(&TOKEN_LIFETIME, &[OAUTH, Quirk("short-lived-token")]),
    Scenario::new(&PARALLEL_401, &[OAUTH, Quirk("parallel-401")]),
    Scenario::new(
        &TOKEN_EXPIRES,
        &[OAUTH, Quirk("token-expires@tools/call:1")],
    ),
    Scenario::new(
        &ROTATION,
        &[
            OAUTH,
            Quirk("token-expires@tools/list:1"),
            Quirk("token-expires@tools/call:1"),
            // A second expiry for a client that does not list the tools.
            Quirk("token-expires@wf_arithmetic_add:1"),
        ],
    ),
    Scenario::new(
        &REFRESH_REVOKED,
        &[OAUTH, Fault("refresh-revoked@tools/call:1")],
    )
    .allow_failure(),
    Scenario::new(&STEP_UP, &[OAUTH, Quirk("scope-step-up")]),
    Scenario::new(&OIDC_DISCOVERY, &[OAUTH, Quirk("oidc-discovery")]),
    Scenario::new(&ENTRA_METADATA, &[OAUTH, Fault("entra-metadata")]).allow_failure(),
];
