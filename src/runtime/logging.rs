//! Logs, as text or JSON, on standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

/// kube logs the errors that it also returns to us.
const DEFAULT_FILTER: &str = "info,kube_client=off,kube_runtime=off";

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// `RUST_LOG` sets the level.
pub fn start(format: Format) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        Format::Text => logs.with_ansi(colour).init(),
        Format::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}
