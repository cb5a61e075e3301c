//! A certificate for `api.telegram.org`, from an authority that only a sandboxed bot trusts.
//!
//! The keys are new in each process, and never leave its memory.

use std::{
    error::Error,
    sync::{Arc, LazyLock},
};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer},
};

const HOST: &str = "api.telegram.org";

/// Where libraries look for the name of a file of authorities.
pub const VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
];

pub struct Certificate {
    /// In PEM.
    pub authority: String,
    pub acceptor: TlsAcceptor,
}

pub static CERTIFICATE: LazyLock<Certificate> =
    LazyLock::new(|| make().expect("its contents are fixed"));

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, which loopback can do without"
)]
fn make() -> Result<Certificate, Box<dyn Error>> {
    let mut authority = CertificateParams::default();
    authority
        .distinguished_name
        .push(DnType::CommonName, "Pinfall");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let (mut server, key) = (CertificateParams::new([HOST.into()])?, KeyPair::generate()?);
    server.distinguished_name.push(DnType::CommonName, HOST);
    server.use_authority_key_identifier_extension = true;
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let chain = vec![server.signed_by(&key, &authority)?.der().clone()];
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok(Certificate {
        authority: authority.pem(),
        acceptor: Arc::new(config).into(),
    })
}
