//! Which servers to believe: those that the host's own store of certificates vouches for.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

/// The identifier of a subject's common name, in DER.
const COMMON_NAME: [u8; 5] = [6, 3, 0x55, 4, 3];

#[expect(
    deprecated,
    reason = "the provider with post-quantum key exchange needs a large C library"
)]
pub(super) fn client_config(verify: bool) -> Result<Arc<ClientConfig>, Error> {
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier {
        trusted: verify.then(trusted_certificates),
        algorithms: provider.signature_verification_algorithms,
    };
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(Arc::new(config.with_no_client_auth()))
}

fn trusted_certificates() -> Vec<CertificateDer<'static>> {
    let bundle = openssl_probe::probe().cert_file;
    let pem = bundle
        .map(std::fs::read)
        .and_then(Result::ok)
        .unwrap_or_default();
    CertificateDer::pem_slice_iter(&pem).flatten().collect()
}

/// rustls's checks, except that a server may show a trusted certificate itself, as with OpenSSL.
#[derive(Debug)]
struct Verifier {
    /// `None` for `verify_ssl: False`.
    trusted: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// `openssl req -x509` marks a certificate as an authority's. Its dates are checked before that.
fn is_authority_as_server(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else {
        return false;
    };
    matches!(
        cause.0.downcast_ref(),
        Some(webpki::Error::CaUsedAsEndEntity)
    )
}

/// Whether a certificate lists no host names, and has this one as its common name.
fn has_only_common_name(certificate: &CertificateDer, name: &ServerName) -> bool {
    let (Ok(parsed), ServerName::DnsName(name)) =
        (webpki::EndEntityCert::try_from(certificate), name)
    else {
        return false;
    };
    let (name, subject) = (name.as_ref().as_bytes(), parsed.subject());
    let is_named_at = |start: usize| match subject[start..].strip_prefix(&COMMON_NAME) {
        Some([_, length, rest @ ..]) => rest
            .get(..usize::from(*length))
            .is_some_and(|text| text.eq_ignore_ascii_case(name)),
        _ => false,
    };
    parsed.valid_dns_names().next().is_none() && (0..subject.len()).any(is_named_at)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let is_trusted_itself = trusted.iter().any(|known| known[..] == certificate[..]);
        let (parsed, mut roots) = (
            ParsedCertificate::try_from(certificate)?,
            RootCertStore::empty(),
        );
        roots.add_parsable_certificates(trusted.iter().cloned());
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            Err(error) if is_authority_as_server(&error) && is_trusted_itself => {}
            Err(error) if is_authority_as_server(&error) => {
                return Err(CertificateError::UnknownIssuer.into());
            }
            other => other?,
        }
        if !(is_trusted_itself && has_only_common_name(certificate, name)) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trusted {
            Some(_) => {
                crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
            }
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trusted {
            Some(_) => {
                crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
            }
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        if self.trusted.is_none() {
            schemes.extend([
                SignatureScheme::ECDSA_NISTP521_SHA512,
                SignatureScheme::RSA_PKCS1_SHA1,
            ]);
        }
        schemes
    }
}
