//! Selects the scopes of a sign-in.

use super::account::{Account, Scopes};
use super::discovery::DiscoveryResult;
use super::{Grant, Options, entra};
use crate::auth::challenge::BearerChallenge;

/// Implements the [scope selection strategy](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization#scope-selection-strategy).
/// The scopes of `previous` are retained, so that a step-up removes none.
pub(super) fn select_scopes(
    options: &Options,
    previous: Option<&Account>,
    discovery: &DiscoveryResult,
    challenge: &BearerChallenge,
) -> Scopes {
    let mut scopes: Scopes = challenge.get_scopes().map(str::to_owned).collect();
    scopes.extend(options.scopes.iter().cloned());
    if let Some(previous) = previous
        && previous.is_for_resource(&discovery.metadata.issuer, &discovery.resource)
    {
        scopes.extend(previous.scopes.iter().cloned());
    }
    if scopes.is_empty() {
        scopes.extend(discovery.resource_scopes.iter().cloned());
    }
    match (discovery.metadata.is_entra(), &options.grant) {
        (true, Grant::ClientCredentials) if options.scopes.is_empty() => {
            scopes = entra::to_application_scopes(&scopes);
        }
        (true, Grant::ClientCredentials) => scopes = options.scopes.iter().cloned().collect(),
        (true, _) => entra::remove_conflicting_scopes(&mut scopes),
        (false, _) => {}
    }
    scopes
}
