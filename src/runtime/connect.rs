//! Finding the management cluster.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use kube::Config;
use kube::config::Kubeconfig;

use super::api::Api;
use super::kubeconfig;
use crate::error::describe;
use crate::text::listed;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Connection {
    /// The management cluster's kubeconfig [default: $KUBECONFIG, else ~/.kube/config or the pod's ServiceAccount]
    #[arg(long, value_name = "FILE", global = true)]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", global = true)]
    pub context: Option<String>,
}

fn connect(config: Config) -> Result<Api> {
    let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
    Api::new(config, None).map_err(|error| {
        anyhow!("cannot use the credentials for {server}: {}. Check the kubeconfig.", describe(&error))
    })
}

/// Where a cluster may be named, other than by a flag.
struct Environment {
    /// The files in `KUBECONFIG`.
    listed: Vec<PathBuf>,
    /// `~/.kube/config`.
    in_home: Option<PathBuf>,
    /// The pod's ServiceAccount.
    pod: Option<Config>,
}

impl Environment {
    fn current() -> Self {
        let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
        Self {
            listed: std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect(),
            in_home: std::env::home_dir().map(|home| home.join(".kube").join("config")),
            pod: Config::incluster().ok(),
        }
    }

    fn files(&self) -> &[PathBuf] {
        if self.listed.is_empty() { self.in_home.as_slice() } else { &self.listed }
    }
}

impl Connection {
    /// For the controller. As in other controllers, its pod's ServiceAccount goes before `~/.kube/config`.
    pub fn open(&self) -> Result<Api> {
        let mut environment = Environment::current();
        // A kubeconfig that was meant for another cluster and is not mounted must not leave us acting on this one.
        environment.pod.take_if(|_| !environment.listed.is_empty() || self.context.is_some());
        environment.in_home.take_if(|_| environment.pod.is_some());
        connect(self.config(&environment)?)
    }

    /// For the plugin, which must reach the cluster that kubectl does. With a user's name, it acts as under `kubectl --as`.
    pub async fn open_as(&self, user: Option<&str>) -> Result<Api> {
        let environment = Environment::current();
        let mut config = self.config(&environment)?;
        if config.auth_info.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc") {
            self.let_kubectl_renew_token().await;
            config = self.config(&environment)?;
        }
        if let Some(user) = user {
            config.auth_info.impersonate = Some(user.to_owned());
        }
        connect(config)
    }

    /// A refresh token may work only once. kube can use it but does not store the next, which would log the user
    /// out of kubectl. If this fails, the API server refuses the old token, and that is reported.
    async fn let_kubectl_renew_token(&self) {
        let mut kubectl = tokio::process::Command::new("kubectl");
        kubectl.args(["get", "--raw=/version", "--request-timeout=30s"]);
        if let Some(path) = &self.kubeconfig {
            kubectl.arg("--kubeconfig").arg(path);
        }
        drop(kubectl.args(self.context.iter().map(|name| format!("--context={name}"))).output().await);
    }

    /// The kubeconfig that kubectl would read.
    pub fn read(&self) -> Result<Kubeconfig> {
        self.read_in(&Environment::current())
    }

    fn read_in(&self, environment: &Environment) -> Result<Kubeconfig> {
        let read = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path).map_err(|error| kubeconfig::fault_in(path, &error)),
            None => kubeconfig::merge(environment.files()),
        };
        read.map_err(|fault| unusable(&fault))
    }

    fn config(&self, environment: &Environment) -> Result<Config> {
        let kubeconfig = self.read_in(environment)?;
        let files = if self.kubeconfig.is_some() { self.kubeconfig.as_slice() } else { environment.files() };
        let names_no_context = self.context.is_none() && kubeconfig.current_context.is_none();
        match &environment.pod {
            Some(pod) if self.kubeconfig.is_none() && names_no_context => Ok(pod.clone()),
            _ if !files.iter().any(|path| path.exists()) => {
                bail!("no kubeconfig found at {}. Pass --kubeconfig, or set KUBECONFIG.", shown(files))
            }
            _ => kubeconfig::resolve(kubeconfig, self.context.as_deref())
                .map_err(|fault| unusable(&format!("{}: {fault}", shown(files)))),
        }
    }
}

fn shown(files: &[PathBuf]) -> String {
    listed(files.iter().map(|path| format!("{path:?}")))
}

fn unusable(fault: &str) -> anyhow::Error {
    anyhow!("cannot use the kubeconfig {fault}. Pass the management cluster's with --kubeconfig.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::mock::{Server, reply};

    #[tokio::test]
    async fn in_a_pod_the_service_account_serves_only_if_no_file_names_a_context() {
        let server = Server::start(|_| reply(200, "{}")).await;
        let (file, missing) = (server.connection.kubeconfig.clone().unwrap(), PathBuf::from("no such file"));
        let pod = Config::new("https://pod.test".parse().unwrap());
        for (listed, in_home, host) in [
            (vec![], &file, "127.0.0.1"),
            (vec![], &missing, "pod.test"),
            (vec![missing.clone(), file.clone()], &missing, "127.0.0.1"),
            (vec![missing.clone()], &file, "pod.test"),
        ] {
            let environment = Environment { listed, in_home: Some(in_home.clone()), pod: Some(pod.clone()) };
            assert_eq!(Connection::default().config(&environment).unwrap().cluster_url.host(), Some(host));
        }
    }

    #[tokio::test]
    async fn a_file_that_does_not_parse_is_reported_by_line_or_field_and_never_quoted() {
        let server = Server::start(|_| reply(200, "{}")).await;
        let context = "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]";
        let with_cluster = |fields| format!("{context}\nclusters: [{{name: c, cluster: {{{fields}}}}}]");
        for (text, place) in [
            ("kind: Config\nusers: hunter2".to_owned(), "line 2"),
            ("users:\n- name: u\n  user:\n    token: [hunter2]".to_owned(), "line 4"),
            (with_cluster("server: 'https://hunter2 x'"), "`server`"),
            (with_cluster("server: 'https://localhost', proxy-url: 'http://u:hunter2 @localhost'"), "`proxy-url`"),
            (with_cluster("server: 'https://a.test', certificate-authority-data: hunter2!"), "`certificate-authority"),
        ] {
            std::fs::write(server.connection.kubeconfig.as_ref().unwrap(), text).unwrap();
            let error = server.connection.open().err().unwrap().to_string();
            assert!(error.contains(place) && !error.contains("hunter2"), "{error}");
        }
    }
}
