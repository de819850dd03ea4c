//! The conventions of the [Microsoft identity platform](https://learn.microsoft.com/entra/identity-platform/v2-oauth2-auth-code-flow)
//! (Entra ID). None of them departs from the specification, so they apply without an option.

use url::Url;

use super::account::Scopes;
use crate::Hint;

/// The portal accepts `http://localhost` but not `http://127.0.0.1`, and Entra ID ignores the port.
pub(super) const DEFAULT_REDIRECT_URI: &str = "http://localhost:0";

pub(super) const DEFAULT_SCOPE_SUFFIX: &str = "/.default";

/// Whether `url` is a v2.0 authorization or token endpoint. Its host differs between clouds.
pub(crate) fn is_entra_endpoint(url: &Url) -> bool {
    let directory = url.path().rsplit_once('/');
    directory.is_some_and(|(directory, _)| directory.ends_with("/oauth2/v2.0"))
}

/// Maps each `RESOURCE/NAME` to `RESOURCE/.default`, the only scope of the client credentials grant.
pub(super) fn to_application_scopes(scopes: &Scopes) -> Scopes {
    let convert = |scope: &String| match scope.rsplit_once('/') {
        // The last slash is that of `://`, so the scope has no name.
        Some((scheme, _)) if scheme.ends_with(":/") => format!("{scope}{DEFAULT_SCOPE_SUFFIX}"),
        Some((resource, _)) => format!("{resource}{DEFAULT_SCOPE_SUFFIX}"),
        None => scope.clone(),
    };
    scopes.iter().map(convert).collect()
}

/// Removes the scopes of a resource if there is a `.default` scope, which cannot be combined with them.
pub(super) fn remove_conflicting_scopes(scopes: &mut Scopes) {
    if (scopes.iter()).any(|scope| scope.ends_with(DEFAULT_SCOPE_SUFFIX)) {
        scopes.retain(|scope| scope.ends_with(DEFAULT_SCOPE_SUFFIX) || !scope.contains('/'));
    }
}

/// Returns the remedy for the [error code](https://learn.microsoft.com/entra/identity-platform/reference-error-codes)
/// in `description`.
pub(super) fn find_error_hint(description: &str) -> Option<Hint> {
    let (_, rest) = description.split_once("AADSTS")?;
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    Some(match digits.parse::<u32>().ok()? {
        901002 | 9010010 => Hint::OmitResource,
        70011 | 650053 | 1002012 => Hint::SetScope,
        50011 => Hint::SetRedirectUri,
        700016 => Hint::RegisterClientWithIssuer,
        65001 | 90094 => "ask an administrator of the tenant to grant consent to the client".into(),
        7000218 => {
            "register the redirect URI under the platform \"Mobile and desktop applications\", \
                    or provide the client's secret"
                .into()
        }
        7000215 | 7000222 => "use the value of an unexpired client secret, not its ID".into(),
        700027 => {
            "upload the key's certificate to the app registration, and append it to the key file"
                .into()
        }
        _ => return None,
    })
}
