//! Reading a kubeconfig as kubectl does. No message quotes it, since it holds credentials.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use http::Uri;
use ipnet::IpNet;
use kube::Config;
use kube::config::{ExecAuthCluster, Kubeconfig, KubeconfigError};

use crate::error::describe;
use crate::text::quoted;

/// Merges the files that exist. The first to give a value wins.
pub fn merge(paths: &[PathBuf]) -> Result<Kubeconfig, String> {
    paths.iter().try_fold(Kubeconfig::default(), |merged, path| match Kubeconfig::read_from(path) {
        Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == ErrorKind::NotFound => Ok(merged),
        read => {
            // kubectl writes `current-context: ""` into a file that has none.
            let next = read.map(|next| Kubeconfig { current_context: given(next.current_context), ..next });
            next.and_then(|next| merged.merge(next)).map_err(|error| fault_in(path, &error))
        }
    })
}

pub fn fault_in(path: &Path, error: &KubeconfigError) -> String {
    format!("{path:?}: {}", fault(error))
}

pub fn fault(error: &KubeconfigError) -> String {
    match error {
        // The parser's own message quotes the text.
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => format!("it is not valid at line {}, column {}", at.line(), at.column()),
            None => "it is not valid".to_owned(),
        },
        error => describe(error),
    }
}

/// The settings of the named context, or else of the current one.
///
/// kube's `Config::from_custom_kubeconfig` has its own rules for proxies, and they cannot be turned off: it fails
/// on a stray comma in `NO_PROXY`, proxies loopback, and lets `NO_PROXY` overrule the kubeconfig's `proxy-url`.
pub fn resolve(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Config, String> {
    let Kubeconfig { current_context, contexts, clusters, auth_infos, .. } = kubeconfig;
    let name = given(context.map(Into::into)).or(given(current_context)).ok_or("it has no `current-context`")?;
    let context = contexts.into_iter().find(|named| named.name == name).and_then(|named| named.context);
    let context = context.ok_or_else(|| format!("it has no context {}", quoted(&name)))?;
    let cluster = clusters.into_iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster);
    let cluster = cluster.ok_or("the context's `cluster` is not among its clusters")?;
    let user = auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref());

    let server = cluster.server.as_ref().and_then(|server| server.parse::<Uri>().ok());
    let mut config = Config::new(server.ok_or("the cluster's `server` is not a URL")?);
    let bad_authority = "the cluster's `certificate-authority` or `certificate-authority-data` cannot be read";
    let loaded = ExecAuthCluster::try_from(&cluster).or(Err(bad_authority))?;
    let authority =
        loaded.certificate_authority_data.as_ref().map(pem::parse_many).transpose().or(Err(bad_authority))?;
    config.root_cert = authority.map(|blocks| {
        blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect()
    });
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = given(cluster.tls_server_name);
    config.proxy_url = match given(cluster.proxy_url) {
        Some(url) => Some(url.parse().or(Err("the cluster's `proxy-url` is not a URL"))?),
        None => proxy_for(&config.cluster_url, |name| std::env::var(name).ok())?,
    };
    config.default_namespace = given(context.namespace).unwrap_or(config.default_namespace);
    config.auth_info = user.and_then(|named| named.auth_info).unwrap_or_default();
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(loaded);
    }
    Ok(config)
}

/// The proxy that the environment names for a server, by the rules of Go's HTTP client.
fn proxy_for(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>, String> {
    let variable = |name: &str| given(variable(name)).or_else(|| given(variable(&name.to_lowercase())));
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = format!(":{}", server.port_u16().unwrap_or(usual_port));
    let exempt = format!("localhost,127.0.0.0/8,::1,{}", variable("NO_PROXY").unwrap_or_default().to_lowercase());
    let is_exempt = exempt.split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(|entry| {
        let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        let covers_host = match host.parse::<IpAddr>() {
            Ok(address) => entry.parse() == Ok(address) || entry.parse().is_ok_and(|net: IpNet| net.contains(&address)),
            Err(_) => entry == host || host.ends_with(&format!(".{}", entry.trim_start_matches(['*', '.']))),
        };
        covers_host || entry == "*"
    });
    let Some(proxy) = variable(name).filter(|_| !is_exempt) else { return Ok(None) };
    let url = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    url.parse().map(Some).map_err(|_| format!("the variable {name} is not a URL"))
}

/// To kubectl, an empty value is the same as none.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_variables_mean_what_they_do_to_go() {
        for (server, no_proxy, is_proxied) in [
            ("https://api.example", "", true),
            ("http://api.example", "", false),
            ("https://localhost:6443", "", false),
            ("https://127.0.0.2", "", false),
            ("https://[::1]:6443", "", false),
            ("https://api.example", ",other.test,", true),
            ("https://api.example", "other.test, EXAMPLE", false),
            ("https://api.example", "*.example", false),
            ("https://api.example", ".api.example", true),
            ("https://api.example", "pi.example", true),
            ("https://api.example", "api.example:443", false),
            ("https://api.example:6443", "api.example:443", true),
            ("https://192.0.2.7", "192.0.2.0/24", false),
            ("https://192.0.2.7", "2.7", true),
            ("https://192.0.2.7", "other.test,*", false),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("proxy.test:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            let expected = is_proxied.then(|| Uri::from_static("http://proxy.test:3128"));
            assert_eq!(proxy_for(&server.parse().unwrap(), variable), Ok(expected), "{server} with {no_proxy}");
        }
    }
}
