//! Constructors and formatting for authorization errors.

use std::fmt::Display;

use super::entra;
use crate::{Error, ErrorKind, Hint};

pub(super) fn create_auth_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unauthorized, message)
}

/// Returns the error `{context}: {cause}`, whose source is `cause`.
pub(super) fn wrap_error(
    context: impl Display,
    cause: impl std::error::Error + Send + Sync + 'static,
) -> Error {
    create_auth_error(format!("{context}: {cause}")).with_source(cause)
}

/// Formats the `error` and `error_description` parameters of an OAuth response.
pub(super) fn describe_oauth_error(code: &str, description: Option<&str>) -> String {
    match description {
        // Entra ID appends its trace ids on further lines.
        Some(description) => {
            let words = Vec::from_iter(description.split_whitespace());
            format!("{code} ({})", words.join(" "))
        }
        None => code.to_owned(),
    }
}

/// Creates the error for an OAuth error response, with a hint for its `code` and `description`.
/// `has_resource` is whether the request had a `resource` parameter.
pub(super) fn create_rejection_error(
    message: String,
    code: &str,
    description: Option<&str>,
    has_resource: bool,
) -> Error {
    let description = description.unwrap_or_default();
    let hint = entra::find_error_hint(description).or_else(|| match code {
        "invalid_target" | "invalid_resource" => Some(Hint::OmitResource),
        "invalid_request" if description.to_lowercase().contains("resource") => {
            Some(Hint::OmitResource)
        }
        "invalid_scope" => Some(Hint::SetScope),
        _ => None,
    });
    let error = create_auth_error(message);
    match hint {
        // Without the parameter, it is a scope that names the rejected resource.
        Some(Hint::OmitResource) if !has_resource => error.with_hint(Hint::SetScope),
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}
