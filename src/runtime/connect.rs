//! Finding the management cluster.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use http::header::{HeaderValue, USER_AGENT};
use kube::client::ClientBuilder;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::layer::layer_fn;

use super::api::describe;
use super::counted::Counted;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const AGENT: &str = concat!("machine-refresh/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Connection {
    /// The management cluster's kubeconfig [default: $KUBECONFIG, the pod's ServiceAccount, ~/.kube/config]
    #[arg(long, value_name = "FILE", global = true)]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", global = true)]
    pub context: Option<String>,
}

pub struct Connected {
    pub client: Client,
    pub server: String,
}

pub fn tuned(mut config: Config) -> Config {
    // kube would retry for minutes, behind the back of our deadlines and preconditions.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    config
}

impl Connection {
    pub async fn open(&self) -> Result<Connected> {
        self.open_as(None).await
    }

    /// With a user's name, every request impersonates that user, as under `kubectl --as`.
    pub async fn open_as(&self, user: Option<&str>) -> Result<Connected> {
        let mut config = tuned(self.config().await?);
        if let Some(user) = user {
            config.auth_info.impersonate = Some(user.to_owned());
        }
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client =
            ClientBuilder::try_from(config).map(|builder| builder.with_layer(&layer_fn(Counted)).build()).map_err(
                |error| anyhow!("cannot use the credentials for {server}: {}. Check the kubeconfig.", describe(&error)),
            )?;
        Ok(Connected { client, server })
    }

    async fn config(&self) -> Result<Config> {
        let from_environment = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let (source, kubeconfig) = match (&self.kubeconfig, from_environment) {
            (Some(path), _) => (format!("{path:?}"), Kubeconfig::read_from(path)),
            (None, Some(paths)) => (format!("{paths:?}, from KUBECONFIG"), Kubeconfig::read()),
            (None, None) => match (Config::incluster(), Kubeconfig::read()) {
                (Ok(config), _) if self.context.is_none() => return Ok(config),
                (_, Err(KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath)) => {
                    bail!("no kubeconfig found, and this is not a pod. Pass --kubeconfig, or set KUBECONFIG.")
                }
                (_, kubeconfig) => ("~/.kube/config".to_owned(), kubeconfig),
            },
        };
        let unusable = |error: KubeconfigError| {
            // A parser's message quotes the file, which holds credentials.
            let cause = if matches!(error, KubeconfigError::Parse(_)) {
                "it is not valid".to_owned()
            } else {
                describe(&error)
            };
            anyhow!("cannot use the kubeconfig {source}: {cause}. Pass the management cluster's with --kubeconfig.")
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Config::from_custom_kubeconfig(kubeconfig.map_err(unusable)?, &options).await.map_err(unusable)
    }
}
