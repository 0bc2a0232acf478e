//! One certificate authority, and one certificate for 127.0.0.1 that every server of a bed presents.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};

use super::scratch_dir;

#[derive(Clone)]
pub struct Pki {
    /// Holds `tls.crt`, `tls.key`, and `tls.pub` for checking service account tokens.
    pub dir: PathBuf,
    /// The authority's PEM in base64, as kubeconfigs and webhook configurations want it.
    pub(crate) ca_bundle: String,
    pub(crate) ca_der: Vec<u8>,
    pub(crate) acceptor: TlsAcceptor,
}

impl Pki {
    pub fn generate() -> Result<Self> {
        let ca_key = KeyPair::generate()?;
        let mut ca_params = CertificateParams::default();
        ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca_params.distinguished_name.push(DnType::CommonName, "test bed authority");
        let ca = ca_params.self_signed(&ca_key)?;

        let key = KeyPair::generate()?;
        let cert =
            CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &Issuer::new(ca_params, ca_key))?;

        let dir = scratch_dir("pki")?;
        fs::write(dir.join("tls.crt"), cert.pem())?;
        fs::write(dir.join("tls.key"), key.serialize_pem())?;
        fs::write(dir.join("tls.pub"), key.public_key_pem())?;
        #[expect(deprecated, reason = "takes whichever provider kube links, so that no second one is built")]
        let server = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![cert.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        Ok(Self {
            dir,
            ca_bundle: BASE64_STANDARD.encode(ca.pem()),
            ca_der: ca.der().to_vec(),
            acceptor: Arc::new(server).into(),
        })
    }

    /// A kubeconfig with inline credentials.
    pub fn kubeconfig(&self, url: &str, token: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "bed",
            "clusters": [{"name": "bed", "cluster": {"server": url, "certificate-authority-data": self.ca_bundle}}],
            "users": [{"name": "bed", "user": {"token": token}}],
            "contexts": [{"name": "bed", "context": {"cluster": "bed", "user": "bed"}}],
        })
    }

    /// A client that does not retry, and that sends no credentials unless given a token.
    pub fn client(&self, url: &str, token: Option<&str>) -> Result<kube::Client> {
        let mut config = kube::Config::new(url.parse()?);
        config.root_cert = Some(vec![self.ca_der.clone()]);
        config.auth_info.token = token.map(Into::into);
        config.default_retry = false;
        Ok(config.try_into()?)
    }
}
