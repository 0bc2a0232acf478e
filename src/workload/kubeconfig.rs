//! A Cluster's kubeconfig Secret.
//!
//! Whoever can write the Secret must not be able to make us run a command or read a file, such as
//! our own token. And no message quotes it: a parser's error would.

use k8s_openapi::api::core::v1::Secret;
use kube::config::Kubeconfig;

use crate::api::reason::{Note, Reason};
use crate::runtime::api::{Api, found};
use crate::runtime::kubeconfig::{fault, resolve};
use crate::runtime::quota::MemoryQuota;

#[derive(Clone, PartialEq)]
pub struct Credentials {
    secret: String,
    text: Vec<u8>,
}

pub async fn read(management: &Api, namespace: &str, cluster: &str) -> Result<Credentials, Note> {
    let name = format!("{cluster}-kubeconfig");
    let secret = found(management.get::<Secret>(&format!("/api/v1/namespaces/{namespace}/secrets/{name}")).await);
    let secret = secret.map_err(|error| unusable(&name, &format!("cannot be read ({})", error.clause())))?;
    let mut data = secret.ok_or_else(|| unusable(&name, "does not exist"))?.data.unwrap_or_default();
    let text = data.remove("value").ok_or_else(|| unusable(&name, "has no key `value`"))?.0;
    Ok(Credentials { secret: name, text })
}

impl Credentials {
    /// Its writes need the same Lease as those to the management cluster.
    pub fn connect(&self, management: &Api, quota: &MemoryQuota) -> Result<Api, Note> {
        let unusable = |fault: &str| unusable(&self.secret, fault);
        let kubeconfig = parse(&self.text).map_err(|fault| unusable(&fault))?;
        let config = resolve(kubeconfig, None).map_err(|fault| unusable(&format!("cannot be used ({fault})")))?;
        let api =
            Api::new(config, Some(quota.clone())).map_err(|_| unusable("holds credentials that are not valid"))?;
        Ok(api.under(management.lease_term.clone()))
    }
}

fn parse(text: &[u8]) -> Result<Kubeconfig, String> {
    let text = str::from_utf8(text).or(Err("does not hold a kubeconfig (it is not UTF-8)"))?;
    let kubeconfig =
        Kubeconfig::from_yaml(text).map_err(|error| format!("does not hold a kubeconfig ({})", fault(&error)))?;
    let of_users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref()).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    let of_clusters = (kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref()))
        .map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
    match of_users.chain(of_clusters).find(|(_, is_set)| *is_set) {
        Some((field, _)) => Err(format!("sets `{field}`, which would run a command or read a file")),
        None => Ok(kubeconfig),
    }
}

fn unusable(secret: &str, fault: &str) -> Note {
    Reason::KubeconfigUnusable.note(format!(
        "Secret {secret} {fault}. The workloads cannot be checked until it holds a kubeconfig with inline credentials."
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parsed(cluster: Value, user: Value) -> Result<(), String> {
        let text = json!({"clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}]});
        parse(text.to_string().as_bytes()).map(drop)
    }

    #[test]
    fn only_inline_credentials_are_accepted() {
        assert_eq!(parsed(json!({"certificate-authority-data": "eA=="}), json!({"token": "t"})), Ok(()));
        let authority = "certificate-authority";
        assert!(parsed(json!({authority: "ca"}), json!({})).unwrap_err().contains(authority));
        for (field, value) in [
            ("exec", json!({"command": "true"})),
            ("auth-provider", json!({"name": "gcp", "config": {}})),
            ("tokenFile", json!("token")),
            ("client-certificate", json!("cert")),
            ("client-key", json!("key")),
        ] {
            assert!(parsed(json!({}), json!({field: value})).unwrap_err().contains(field), "{field}");
        }
    }

    #[test]
    fn a_fault_does_not_quote_the_secret() {
        let fault = parse(b"kind: Config\nusers: hunter2").map(drop).unwrap_err();
        assert!(fault.contains("line 2") && !fault.contains("hunter2"), "{fault}");
    }
}
