//! Refreshes a token without user interaction.

use std::sync::LazyLock;

use http::HeaderValue;
use tokio_util::task::TaskTracker;

use super::CredentialStore;
use super::account::Account;
use super::endpoints::EndpointClient;
use super::errors::wrap_error;
use super::server_key::build_server_key;
use super::token::{TokenClient, TokenGrant};
use crate::Error;

/// Process-wide, because [`renewals_finished`] has no receiver and a task can outlive its `OAuth`.
static REFRESH_TASKS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Waits until every token refresh in this process has stored its result.
///
/// Call it before exiting. Otherwise a rotated refresh token can be lost, which forces a new sign-in.
pub async fn renewals_finished() {
    REFRESH_TASKS.close();
    REFRESH_TASKS.wait().await;
}

/// Returns the stored account for the issuer and resource of `account`, with a valid token: one that
/// another process has stored, or else a refreshed one. Returns `None` if a new sign-in is required.
///
/// `stale_header` is the `Authorization` value that has expired or was rejected.
pub(super) async fn refresh_account(
    endpoints: &EndpointClient,
    store: &CredentialStore,
    account: &Account,
    stale_header: Option<HeaderValue>,
) -> Result<Option<Account>, Error> {
    let (endpoints, store, account) = (endpoints.clone(), store.clone(), account.clone());
    // A separate task, so that cancelling the request cannot lose a rotated refresh token.
    let task = REFRESH_TASKS.spawn(async move {
        let mut store = store.lock_accounts().await?;
        let Some(mut account) = store.find_stored_account(&account).cloned() else {
            return Ok(None);
        };
        if account.to_header_value() == stale_header || account.is_refresh_due() {
            let Some(refresh_token) = account.get_refresh_token() else {
                return Ok(None);
            };
            // The issuer may revoke this refresh token on use, so its replacement must be storable.
            store.reserve_space()?;
            let client = TokenClient::new(&endpoints, &account);
            account.tokens = match client
                .request_tokens(TokenGrant::Refresh(refresh_token))
                .await
            {
                Ok(tokens) => Some(tokens),
                Err(failure) if failure.is_permanent => None,
                Err(failure) => return Err(failure.error),
            };
        }
        let key = build_server_key(&endpoints.server, &account.resource);
        account.servers.insert(key);
        store.save_account(account.clone(), &endpoints.server)?;
        Ok(account.tokens.is_some().then_some(account))
    });
    (task.await).map_err(|error| wrap_error("the token refresh failed", error))?
}
