//! Client authentication with a signed JWT: `private_key_jwt` ([RFC 7523](https://www.rfc-editor.org/rfc/rfc7523#section-2.2)).

use std::fs::File;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, AlgorithmFamily, EncodingKey, Header};
use oauth2::CsrfToken;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::account::get_unix_time;
use super::errors::{create_auth_error, wrap_error};
use super::metadata::IssuerMetadata;
use crate::Error;
use crate::text_file::read_text;

pub(super) const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ASSERTION_LIFETIME_SECONDS: u64 = 300;
const MAX_KEY_FILE_BYTES: u64 = 256 << 10;

/// The private key of a client that authenticates with `private_key_jwt`.
#[derive(Clone)]
pub struct ClientKey {
    key: EncodingKey,
    /// The algorithms that the key can sign with, in order of preference. Never empty.
    algorithms: Vec<Algorithm>,
    certificate_thumbprint: Option<String>,
    id: Option<String>,
    file: Option<PathBuf>,
}

/// How a client's assertions are signed. It is stored with the account, and contains no secret.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AssertionSettings {
    pub audience: String,
    algorithm: Algorithm,
    key_id: Option<String>,
    key_file: Option<String>,
}

impl ClientKey {
    /// Parses an unencrypted RSA, P-256, P-384 or Ed25519 key. If `text` also has a certificate,
    /// assertions carry the thumbprint of the first one in `x5t#S256`.
    pub fn from_pem(text: &str) -> Result<Self, Error> {
        // No cause is attached, because it could quote the key.
        let sections = pem::parse_many(text).unwrap_or_default();
        let find_section =
            |suffix| (sections.iter()).find(|section| section.tag().ends_with(suffix));
        let section = find_section("PRIVATE KEY")
            .ok_or_else(|| Error::invalid_input("there is no private key in PEM format"))?;
        let pem = pem::encode(section);
        let key = EncodingKey::from_rsa_pem(pem.as_bytes())
            .or_else(|_| EncodingKey::from_ec_pem(pem.as_bytes()))
            .or_else(|_| EncodingKey::from_ed_pem(pem.as_bytes()));
        let key = key.map(|key| (list_algorithms(&key), key));
        let Some((algorithms, key)) = key.ok().filter(|(list, _)| !list.is_empty()) else {
            return Err(Error::invalid_input(
                "expected an unencrypted PKCS #8 key: RSA of at least 2048 bits, P-256, P-384 or \
                 Ed25519 (`openssl pkcs8 -topk8 -nocrypt` converts other encodings)",
            ));
        };
        Ok(Self {
            key,
            algorithms,
            certificate_thumbprint: find_section("CERTIFICATE")
                .map(|section| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(section.contents()))),
            id: None,
            file: None,
        })
    }

    /// Reads a file for [`Self::from_pem`]. A sign-in stores the path, so that later refreshes find the key.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = File::open(path).and_then(|file| read_text(file, MAX_KEY_FILE_BYTES));
        let text =
            text.map_err(|error| Error::invalid_input(error.to_string()).with_source(error))?;
        Ok(Self {
            file: std::path::absolute(path).ok(),
            ..Self::from_pem(&text)?
        })
    }

    /// Sets the `kid` header, which selects one of the client's registered keys.
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Selects an algorithm that the issuer lists, and the issuer as the audience.
    pub(super) fn select_settings(
        &self,
        metadata: &IssuerMetadata,
    ) -> Result<AssertionSettings, Error> {
        let mut candidates = self.algorithms.iter().copied();
        let algorithm = match &metadata.token_endpoint_auth_signing_alg_values_supported {
            Some(listed) => candidates
                .find(|algorithm| listed.iter().any(|name| json!(algorithm) == *name))
                .ok_or_else(|| {
                    create_auth_error(format!(
                        "{} accepts client assertions signed with {}, but the client key supports {}",
                        metadata.issuer,
                        json!(listed),
                        json!(self.algorithms)
                    ))
                })?,
            // Entra ID lists no algorithm, and documents PS256.
            None => candidates
                .find(|algorithm| metadata.is_entra() && *algorithm == Algorithm::PS256)
                .unwrap_or(self.algorithms[0]),
        };
        Ok(AssertionSettings {
            audience: metadata.issuer.clone(),
            algorithm,
            key_id: self.id.clone(),
            key_file: (self.file.as_deref().and_then(Path::to_str)).map(str::to_owned),
        })
    }
}

crate::text::impl_opaque_debug!(ClientKey);

impl AssertionSettings {
    /// Signs a single-use assertion with `key`, or else with the key in the stored file.
    pub(super) fn sign_assertion(
        &self,
        client_id: &str,
        key: Option<&ClientKey>,
    ) -> Result<String, Error> {
        let key = match (key, &self.key_file) {
            (Some(key), _) => key,
            (None, Some(file)) => &ClientKey::from_file(file)
                .map_err(|error| wrap_error(format!("cannot use the client key {file}"), error))?,
            (None, None) => {
                let message = format!("the client {client_id} requires its private key");
                return Err(create_auth_error(message));
            }
        };
        let mut header = Header::new(self.algorithm);
        header.kid = key.id.clone().or_else(|| self.key_id.clone());
        header.x5t_s256 = key.certificate_thumbprint.clone();
        let now = get_unix_time();
        let claims = json!({
            "iss": client_id,
            "sub": client_id,
            "aud": self.audience,
            "jti": CsrfToken::new_random().secret(),
            "iat": now,
            "nbf": now,
            "exp": now + ASSERTION_LIFETIME_SECONDS,
        });
        jsonwebtoken::encode(&header, &claims, &key.key)
            .map_err(|error| wrap_error("cannot sign the client assertion", error))
    }
}

/// Signs once, because parsing a key validates neither its curve nor its size.
fn list_algorithms(key: &EncodingKey) -> Vec<Algorithm> {
    use Algorithm::*;
    let can_sign = |algorithm: &Algorithm| jsonwebtoken::crypto::sign(b"", key, *algorithm).is_ok();
    match key.family() {
        AlgorithmFamily::Rsa if can_sign(&RS256) => vec![RS256, PS256, RS384, PS384, RS512, PS512],
        AlgorithmFamily::Rsa => Vec::new(),
        AlgorithmFamily::Ec => [ES256, ES384].into_iter().filter(can_sign).collect(),
        _ => [EdDSA].into_iter().filter(can_sign).collect(),
    }
}
