use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;
use uuid::Uuid;

/// Signs values that clients store and send back. A token is readable, but verification fails if it
/// is modified, expired or used for another purpose.
pub(crate) struct Signer(pub Vec<u8>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SignatureError {
    #[error("has an invalid signature: modified, or issued for another request or signing key")]
    Invalid,
    #[error("has expired")]
    Expired,
}

impl Signer {
    pub(crate) fn random() -> Self {
        let halves = [Uuid::new_v4(), Uuid::new_v4()].map(Uuid::into_bytes);
        Self(halves.concat())
    }

    pub(crate) fn sign_value(
        &self,
        purpose: &str,
        value: &impl Serialize,
        lifetime: Duration,
    ) -> String {
        let expiry = get_unix_time().saturating_add(lifetime).as_millis();
        let payload =
            BASE64.encode(shared_protocol::RawJson::from_value(&(expiry, value)).as_str());
        let tag = self.compute_mac(purpose, &payload).finalize().into_bytes();
        format!("{payload}.{}", BASE64.encode(tag))
    }

    pub(crate) fn verify_token<T: DeserializeOwned>(
        &self,
        purpose: &str,
        token: &str,
    ) -> Result<T, SignatureError> {
        let decode = || {
            let (payload, tag) = token.split_once('.')?;
            let mac = self.compute_mac(purpose, payload);
            mac.verify_slice(&BASE64.decode(tag).ok()?).ok()?;
            serde_json::from_slice::<(u128, T)>(&BASE64.decode(payload).ok()?).ok()
        };
        match decode().ok_or(SignatureError::Invalid)? {
            (expiry, value) if get_unix_time().as_millis() < expiry => Ok(value),
            _ => Err(SignatureError::Expired),
        }
    }

    fn compute_mac(&self, purpose: &str, payload: &str) -> Hmac<Sha256> {
        Hmac::<Sha256>::new_from_slice(&self.0)
            .expect("HMAC takes a key of any length")
            .chain_update((purpose.len() as u64).to_be_bytes())
            .chain_update(purpose)
            .chain_update(payload)
    }
}

fn get_unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_altered_expired_and_repurposed_tokens() {
        let signer = Signer::random();
        let verify =
            |signer: &Signer, purpose, token: &str| signer.verify_token::<u8>(purpose, token);
        let token = signer.sign_value("a", &7, Duration::from_hours(1));
        assert_eq!(verify(&signer, "a", &token), Ok(7));
        assert_eq!(verify(&signer, "b", &token), Err(SignatureError::Invalid));
        assert_eq!(
            verify(&Signer::random(), "a", &token),
            Err(SignatureError::Invalid)
        );
        for index in 0..token.len() {
            let mut altered = token.clone();
            altered.replace_range(
                index..=index,
                if &token[index..=index] == "A" {
                    "B"
                } else {
                    "A"
                },
            );
            assert_eq!(verify(&signer, "a", &altered), Err(SignatureError::Invalid));
        }
        let expired = signer.sign_value("a", &7, Duration::ZERO);
        assert_eq!(verify(&signer, "a", &expired), Err(SignatureError::Expired));
    }
}
