//! Client authentication with `private_key_jwt`.

use std::collections::HashSet;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use jsonwebtoken::{Algorithm, DecodingKey, TokenData, Validation};
use serde_json::{Value, json};

use super::provider::MockProvider;
use super::user::User;

const SIGNING_ALGORITHMS: &str = "token_endpoint_auth_signing_alg_values_supported";

#[derive(Clone)]
pub(super) struct TestKey {
    pub pem: String,
    public_key: DecodingKey,
    algorithm: Algorithm,
}

impl TestKey {
    pub(super) fn generate(algorithm: Algorithm) -> Self {
        let generate_ecdsa = |curve| {
            let pair = EcdsaKeyPair::generate(curve).unwrap();
            let public_key = DecodingKey::from_ec_der(pair.public_key().as_ref());
            (pair.to_pkcs8v1().unwrap().as_ref().to_vec(), public_key)
        };
        let (pkcs8, public_key) = match algorithm {
            Algorithm::ES256 => generate_ecdsa(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
            Algorithm::ES384 => generate_ecdsa(&signature::ECDSA_P384_SHA384_FIXED_SIGNING),
            Algorithm::EdDSA => {
                let pair = Ed25519KeyPair::generate().unwrap();
                let public_key = DecodingKey::from_ed_der(pair.public_key().as_ref());
                (pair.to_pkcs8v1().unwrap().as_ref().to_vec(), public_key)
            }
            _ => {
                let pair = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap();
                let public_key = DecodingKey::from_rsa_der(pair.public_key().as_ref());
                (pair.as_der().unwrap().as_ref().to_vec(), public_key)
            }
        };
        Self {
            pem: pem::encode(&pem::Pem::new("PRIVATE KEY", pkcs8)),
            public_key,
            algorithm,
        }
    }
}

pub(super) fn verify_assertion(
    assertion: &str,
    key: &TestKey,
    client_id: &str,
    audience: &str,
) -> Option<TokenData<Value>> {
    let mut validation = Validation::new(key.algorithm);
    validation.set_required_spec_claims(&["exp", "aud", "iss", "sub"]);
    validation.set_audience(&[audience]);
    validation.set_issuer(&[client_id]);
    validation.sub = Some(client_id.into());
    jsonwebtoken::decode(assertion, &key.public_key, &validation).ok()
}

/// Starts a provider that requires assertions from `key` for its URL with `audience_path`.
async fn start_provider(key: &TestKey, audience_path: &str) -> MockProvider {
    let provider = MockProvider::start().await;
    provider.lock_state().metadata[SIGNING_ALGORITHMS] = json!([key.algorithm]);
    let (key, audience) = (key.clone(), provider.origin.clone() + audience_path);
    provider.set_interceptor(move |request| {
        let assertion = request
            .get_parameter("client_assertion")
            .unwrap_or_default();
        let is_valid = verify_assertion(assertion, &key, "ci", &audience).is_some()
            && request.get_parameter("client_assertion_type")
                == Some("urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
        (matches!(&*request.path, "/token" | "/revoke") && !is_valid)
            .then(|| request.create_error("invalid_client", &format!("rejected {assertion}")))
    });
    provider
}

async fn list_tools(
    provider: &MockProvider,
    key_text: impl AsRef<[u8]>,
) -> crate::support::CommandOutput {
    let (user, url) = (User::new(), provider.get_mcp_url());
    let key_file = user.write_file("client.pem", key_text);
    let mut arguments = vec![
        "tools",
        "--server",
        &url,
        "--client-credentials",
        "--client-id",
        "ci",
    ];
    arguments.extend(["--issuer", &provider.origin, "--client-key", &key_file]);
    user.run_agent(&arguments).await
}

#[tokio::test]
async fn signs_with_each_key_type_for_either_audience() {
    for (algorithm, audience_path) in [
        (Algorithm::ES256, ""),
        (Algorithm::ES384, "/token"),
        (Algorithm::EdDSA, ""),
        (Algorithm::PS384, ""),
    ] {
        let key = TestKey::generate(algorithm);
        let provider = start_provider(&key, audience_path).await;
        list_tools(&provider, &key.pem).await.expect_success();
    }
}

#[tokio::test]
async fn reads_utf16_key_file_and_rejects_unusable_keys() {
    let key = TestKey::generate(Algorithm::ES256);
    let provider = start_provider(&key, "").await;
    let text = format!("\u{feff}Bag Attributes\r\n{}\r\n", key.pem);
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    list_tools(&provider, utf16).await.expect_success();

    for (text, code, reason) in [
        (String::new(), 2, "no private key in PEM format"),
        (
            key.pem.replace("PRIVATE", "ENCRYPTED PRIVATE"),
            2,
            "unencrypted PKCS #8",
        ),
        (
            TestKey::generate(Algorithm::EdDSA).pem,
            3,
            r#"signed with ["ES256"]"#,
        ),
        (
            TestKey::generate(Algorithm::ES256).pem,
            3,
            "invalid_client (rejected ***)",
        ),
    ] {
        list_tools(&provider, text).await.assert_fails(code, reason);
    }
}

#[tokio::test]
async fn login_stores_key_path_for_refresh_and_revocation() {
    let (key, user) = (TestKey::generate(Algorithm::ES256), User::new());
    let provider = start_provider(&key, "").await;
    let (url, key_file) = (
        provider.get_mcp_url(),
        user.write_file("client.pem", &key.pem),
    );
    let mut arguments = vec![
        &*url,
        "--trace",
        "--client-id",
        "ci",
        "--client-key",
        &key_file,
    ];
    user.try_login(&arguments)
        .await
        .assert_fails(3, "its assertion is not sent to");
    arguments.extend(["--issuer", &provider.origin, "--client-key-id", "key-1"]);
    assert!(!user.run_login(&arguments).await.stderr.contains("eyJ"));
    assert!(
        !user
            .read_store()
            .to_string()
            .contains(key.pem.lines().nth(1).unwrap())
    );

    // Without the key, the refresh token is kept.
    std::fs::remove_file(&key_file).unwrap();
    provider.lock_state().access_tokens.clear();
    user.call_add_tool(&url)
        .await
        .assert_fails(3, "cannot use the client key");
    user.write_file("client.pem", &key.pem);
    user.assert_refresh_succeeds(&provider).await;

    let ids = HashSet::<Value>::from_iter(
        provider
            .list_parameter_values("/token", "client_assertion")
            .iter()
            .map(|assertion| {
                let token = verify_assertion(assertion, &key, "ci", &provider.origin).unwrap();
                assert_eq!(token.header.kid.as_deref(), Some("key-1"));
                token.claims["jti"].clone()
            }),
    );
    assert_eq!(ids.len(), 2);
    user.run_agent(&["logout", &url])
        .await
        .assert_fails(0, "The tokens were revoked");
}
