//! TLS that loads the system's root certificates at the first handshake, so that `http://` skips the cost.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));
static PLATFORM: LazyLock<Result<Verifier, Error>> =
    LazyLock::new(|| Verifier::new(PROVIDER.clone()));

pub(super) fn build_config() -> ClientConfig {
    ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default TLS versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(LazyPlatformVerifier))
        .with_no_client_auth()
}

/// Delegates to the platform's verifier, which is created on first use.
#[derive(Debug)]
struct LazyPlatformVerifier;

fn get_platform_verifier() -> Result<&'static Verifier, Error> {
    PLATFORM.as_ref().map_err(Error::clone)
}

impl ServerCertVerifier for LazyPlatformVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verifier = get_platform_verifier()?;
        verifier.verify_server_cert(end_entity, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        get_platform_verifier()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        get_platform_verifier()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    /// A self-signed certificate for `localhost`.
    const SELF_SIGNED: &str = "MIIBkDCCATWgAwIBAgIUex9vkNREBH1dRLdiTBLr+9RQUG8wCgYIKoZIzj0EAwIwFDESMBAGA1UEAwwJbG9jYWxo\
        b3N0MCAXDTI3MDEwMjE4MzAxMloYDzIxMjYxMjA5MTgzMDEyWjAUMRIwEAYDVQQDDAlsb2NhbGhvc3QwWTATBgcq\
        hkjOPQIBBggqhkjOPQMBBwNCAAROAt739t687iOWdN6eGiBEGKJKXMen5yeaDRd2qPuF98Ho1EY4agMQfbXmCVD5\
        yjIopNmiNiC5ws6TYR/DqwAto2MwYTAdBgNVHQ4EFgQUD1Gvo1c1+d46ecgSbAlSj/gxixUwHwYDVR0jBBgwFoAU\
        D1Gvo1c1+d46ecgSbAlSj/gxixUwFAYDVR0RBA0wC4IJbG9jYWxob3N0MAkGA1UdEwQCMAAwCgYIKoZIzj0EAwID\
        SQAwRgIhAPEtc8//EOKZvl/xB3DR+aWxmIwdI27lmubLrpSTftebAiEA5grjJn/yd8NOKb1pLw/QDjJBJEoPvUH0\
        S5hgOhHzduA=";

    #[test]
    fn rejects_untrusted_certificate() {
        let certificate = CertificateDer::from(BASE64_STANDARD.decode(SELF_SIGNED).unwrap());
        let name = ServerName::try_from("localhost").unwrap();
        let result =
            LazyPlatformVerifier.verify_server_cert(&certificate, &[], &name, &[], UnixTime::now());
        assert!(result.is_err());
    }
}
