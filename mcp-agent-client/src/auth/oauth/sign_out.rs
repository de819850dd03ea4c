//! Deletes and revokes stored credentials.

use url::Url;

use super::CredentialStore;
use super::endpoints::EndpointClient;
use super::server_key::{find_account_index, has_same_base_url};
use super::token::TokenClient;
use crate::Error;

/// Describes the credentials that [`CredentialStore::sign_out`] deleted.
#[derive(Debug)]
#[non_exhaustive]
pub struct SignOutSummary {
    /// The authorization server that issued the tokens.
    pub issuer: String,
    /// The resource that the tokens were issued for.
    pub resource: String,
    /// The result of revocation. `Ok(false)` if there was no token or no revocation endpoint.
    pub revoked: Result<bool, Error>,
}

impl CredentialStore {
    /// Deletes the credentials for `server`, and then revokes its tokens.
    /// Returns `None` if no credentials are stored for `server`.
    pub async fn sign_out(&self, server: &Url) -> Result<Option<SignOutSummary>, Error> {
        let mut store = self.lock_accounts().await?;
        let Some(index) = find_account_index(&store.accounts, server) else {
            let mut keys = store.accounts.iter().flat_map(|account| &account.servers);
            if server.query().is_none() && keys.any(|key| has_same_base_url(key, server)) {
                let message =
                    "the credentials for this URL are stored under its query, which is missing";
                return Err(Error::invalid_input(message)
                    .with_hint("use the URL that you signed in to, including its query"));
            }
            return Ok(None);
        };
        let account = store.accounts.remove(index);
        store.save_accounts()?;
        drop(store);
        let client = TokenClient::new(&EndpointClient::new(server.clone()), &account);
        Ok(Some(SignOutSummary {
            revoked: client.revoke_tokens().await,
            issuer: account.issuer,
            resource: account.resource,
        }))
    }
}
