//! The departures of an authorization server from the specification that a user can allow.

use serde::{Deserialize, Serialize};

use super::discovery::DiscoveryResult;
use super::errors::create_auth_error;
use super::metadata::{IssuerMetadata, is_listed};
use crate::{Error, Hint};

/// The departures from the specification to allow. The default allows none.
///
/// They are stored with a sign-in, and apply to its refreshes and to later sign-ins at the same issuer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Departures {
    /// Signs in although the metadata does not list `S256`. PKCE with `S256` is still sent.
    pub allow_unlisted_pkce: bool,
    /// Accepts metadata whose `issuer` is another URL on the origin of the listed issuer.
    pub allow_issuer_alias: bool,
    /// Sends no `resource` parameter, so that only the scopes determine the token's audience.
    pub omit_resource: bool,
}

impl Departures {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self {
            allow_unlisted_pkce: self.allow_unlisted_pkce || other.allow_unlisted_pkce,
            allow_issuer_alias: self.allow_issuer_alias || other.allow_issuer_alias,
            omit_resource: self.omit_resource || other.omit_resource,
        }
    }

    /// Fails if an identifier in `discovery` needs a departure that is not allowed.
    pub(super) fn validate_identifiers(self, discovery: &DiscoveryResult) -> Result<(), Error> {
        let IssuerMetadata { issuer, alias, .. } = &discovery.metadata;
        if let Some(alias) = alias
            && !self.allow_issuer_alias
        {
            return Err(create_issuer_error(alias, issuer).with_hint(Hint::AllowIssuerAlias));
        }
        if let Some(identifier) = &discovery.opaque_resource
            && !self.omit_resource
        {
            let error = create_resource_error(identifier, &discovery.resource);
            return Err(error.with_hint(Hint::OmitResource));
        }
        Ok(())
    }

    pub(super) fn validate_pkce(self, metadata: &IssuerMetadata) -> Result<(), Error> {
        if self.allow_unlisted_pkce || is_listed(&metadata.code_challenge_methods_supported, "S256")
        {
            return Ok(());
        }
        let message = format!(
            "{} does not list `S256` in `code_challenge_methods_supported`, \
             and MCP forbids signing in without PKCE",
            metadata.issuer
        );
        Err(create_auth_error(message).with_hint(Hint::AllowUnlistedPkce))
    }
}

pub(super) fn create_issuer_error(actual: &str, expected: &str) -> Error {
    create_auth_error(format!(
        "the issuer metadata has `issuer` {actual}, expected {expected}"
    ))
}

pub(super) fn create_resource_error(resource: &str, server: &str) -> Error {
    create_auth_error(format!(
        "the resource metadata has `resource` {resource}, which does not match the server URL {server}"
    ))
}
