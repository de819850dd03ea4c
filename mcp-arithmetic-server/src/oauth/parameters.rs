//! The form-encoded parameters of an OAuth request.

use url::form_urlencoded;

use super::error::OAuthError;
use super::{READ_SCOPE, WRITE_SCOPE};

pub(super) const SUPPORTED_SCOPES: [&str; 3] = [READ_SCOPE, WRITE_SCOPE, OFFLINE_SCOPE];
/// Accepted, but not required for a refresh token.
pub(super) const OFFLINE_SCOPE: &str = "offline_access";

pub(crate) struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// Parses a query or a form body. OAuth treats a parameter without a value as omitted.
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
        Self(Vec::from_iter(
            pairs.map(|(name, value)| (name.into(), value.into())),
        ))
    }

    pub(crate) fn contains_name(&self, name: &str) -> bool {
        self.0.iter().any(|pair| pair.0 == name)
    }

    /// Fails if `name` is repeated.
    pub(crate) fn get_optional(&self, name: &str) -> Result<Option<&str>, OAuthError> {
        let mut pairs = self.0.iter().filter(|pair| pair.0 == name);
        match (pairs.next(), pairs.next()) {
            (_, Some(_)) => Err(OAuthError::invalid_request(format!("{name} is repeated"))),
            (pair, None) => Ok(pair.map(|pair| pair.1.as_str())),
        }
    }

    pub(super) fn get_required(&self, name: &str) -> Result<&str, OAuthError> {
        (self.get_optional(name)?)
            .ok_or_else(|| OAuthError::invalid_request(format!("{name} is required")))
    }

    /// Returns the supported scopes in `scope`. Others are ignored, as RFC 6749 permits, so that a
    /// client that is configured for another server can sign in.
    pub(super) fn get_scopes(&self) -> Result<Vec<&'static str>, OAuthError> {
        let requested = self.get_optional("scope")?.unwrap_or_default();
        let is_requested = |scope: &&str| requested.split(' ').any(|name| name == *scope);
        Ok(SUPPORTED_SCOPES.into_iter().filter(is_requested).collect())
    }
}
