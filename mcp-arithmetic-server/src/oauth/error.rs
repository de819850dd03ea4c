//! The errors of the authorization server and of the protected resource.

use std::borrow::Cow;

use http::StatusCode;
use serde::Serialize;

use super::{READ_SCOPE, RESOURCE_METADATA_PATH};

const INVALID_CLIENT: &str = "invalid_client";

/// An OAuth error response. The description contains no parameter value, which could be a secret.
#[derive(Debug, Serialize)]
pub(crate) struct OAuthError {
    #[serde(rename = "error")]
    pub code: &'static str,
    #[serde(rename = "error_description")]
    pub description: Cow<'static, str>,
}

impl OAuthError {
    pub(crate) fn new(code: &'static str, description: impl Into<Cow<'static, str>>) -> Self {
        let description = description.into();
        Self { code, description }
    }

    pub(crate) fn invalid_request(description: impl Into<Cow<'static, str>>) -> Self {
        Self::new("invalid_request", description)
    }

    pub(super) fn invalid_grant(description: &'static str) -> Self {
        Self::new("invalid_grant", description)
    }

    pub(super) fn invalid_client(description: &'static str) -> Self {
        Self::new(INVALID_CLIENT, description)
    }

    pub(crate) fn is_invalid_client(&self) -> bool {
        self.code == INVALID_CLIENT
    }
}

/// The reason that the MCP endpoint rejects a request.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub(crate) enum AccessError {
    #[error("sign in with OAuth, and send the access token in the Authorization header")]
    Missing,
    #[error("the access token was not issued by this server")]
    Unknown,
    #[error("the access token has expired")]
    Expired,
    #[error("the access token was revoked")]
    Revoked,
    #[error("the access token was issued for another resource")]
    WrongAudience,
    #[error("the access token lacks a required scope")]
    InsufficientScope,
}

impl AccessError {
    pub(crate) fn get_status(self) -> StatusCode {
        match self {
            Self::InsufficientScope => StatusCode::FORBIDDEN,
            _ => StatusCode::UNAUTHORIZED,
        }
    }

    /// Returns the `WWW-Authenticate` value for the endpoint at `path`. `extra_scopes` are required
    /// in addition to [`READ_SCOPE`].
    pub(crate) fn format_challenge(
        self,
        origin: &str,
        path: &str,
        extra_scopes: &[&str],
    ) -> String {
        let format_error = |code| format!(r#"error="{code}", error_description="{self}", "#);
        let error = match self {
            Self::Missing => String::new(),
            Self::InsufficientScope => format_error("insufficient_scope"),
            _ => format_error("invalid_token"),
        };
        let metadata = format!("{origin}{RESOURCE_METADATA_PATH}{path}");
        let scope = [&[READ_SCOPE], extra_scopes].concat().join(" ");
        format!(r#"Bearer {error}resource_metadata="{metadata}", scope="{scope}""#)
    }
}
