//! The clients, codes and tokens. Each table is bounded, and evicts its least recently used entry.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hashlink::LruCache;
use sha2::{Digest, Sha256};
use shared_protocol::redact::OAUTH_SECRET_PREFIX;
use url::Url;
use uuid::Uuid;

use super::audience::Audience;
use super::registration::Client;

const MAX_TABLE_ENTRIES: usize = 10_000;

#[derive(Default)]
pub(super) struct Store {
    pub clients: Table<Arc<Client>>,
    pub codes: Table<AuthorizationCode>,
    pub access_tokens: Table<AccessToken>,
    pub refresh_tokens: Table<RefreshToken>,
}

/// Omits the entries.
impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

/// One approved authorization request. Every token that derives from it shares it.
pub(super) struct Grant {
    pub client_id: String,
    pub audience: Audience,
    pub scopes: Vec<&'static str>,
    is_revoked: AtomicBool,
}

pub(super) struct AuthorizationCode {
    pub grant: Arc<Grant>,
    pub redirect_uri: Url,
    pub code_challenge: String,
    pub issued_at: Instant,
    pub is_used: bool,
}

pub(super) struct AccessToken {
    pub grant: Arc<Grant>,
    pub audience: Audience,
    pub scopes: Vec<&'static str>,
    pub issued_at: Instant,
    pub lifetime: Duration,
}

/// A used token is retained, in order to detect its reuse.
pub(super) struct RefreshToken {
    pub grant: Arc<Grant>,
    pub is_used: bool,
}

impl Grant {
    pub(super) fn new(client_id: &str, audience: Audience, scopes: Vec<&'static str>) -> Arc<Self> {
        Arc::new(Self {
            client_id: client_id.into(),
            audience,
            scopes,
            is_revoked: AtomicBool::new(false),
        })
    }

    pub(super) fn revoke_tokens(&self) {
        self.is_revoked.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_revoked(&self) -> bool {
        self.is_revoked.load(Ordering::Relaxed)
    }
}

/// A map that stores only the digest of each key.
pub(super) struct Table<T>(LruCache<[u8; 32], T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(LruCache::new(MAX_TABLE_ENTRIES))
    }
}

impl<T> Table<T> {
    pub(super) fn insert_entry(&mut self, key: &str, entry: T) {
        self.0.insert(Sha256::digest(key).into(), entry);
    }

    /// Stores `entry` under a new secret, and returns the secret.
    pub(super) fn issue_secret(&mut self, entry: T) -> String {
        let secret = generate_secret();
        self.insert_entry(&secret, entry);
        secret
    }

    pub(super) fn find_entry(&mut self, key: &str) -> Option<&mut T> {
        self.0.get_mut::<[u8; 32]>(&Sha256::digest(key).into())
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (&[u8; 32], &mut T)> {
        self.0.iter_mut()
    }
}

/// Returns 244 random bits, with the prefix by which redaction recognizes them in any text.
pub(super) fn generate_secret() -> String {
    let [first, second] = [Uuid::new_v4(), Uuid::new_v4()].map(Uuid::simple);
    format!("{OAUTH_SECRET_PREFIX}{first}{second}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_table_evicts_the_least_recently_used_entry() {
        let mut table = Table::default();
        let [used, unused] = [(); 2].map(|()| table.issue_secret(()));
        for index in 1..MAX_TABLE_ENTRIES {
            assert!(table.find_entry(&used).is_some());
            table.insert_entry(&index.to_string(), ());
        }
        assert!(table.find_entry(&unused).is_none());
        assert_eq!(table.iter_mut().count(), MAX_TABLE_ENTRIES);
    }
}
