//! Flags that several commands share, and the parsers of their values.

use crate::controller::WatchScope;

#[derive(Clone, Debug, clap::Args)]
pub struct ScopeFlags {
    /// Look after this namespace only [default: all]
    #[arg(long, short, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,

    /// Look after only the objects whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, value_name = "VALUE", value_parser = label_value)]
    watch_filter: Option<String>,
}

impl From<ScopeFlags> for WatchScope {
    /// As in Cluster API, an empty value is the same as none.
    fn from(flags: ScopeFlags) -> Self {
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        Self { namespace: given(flags.namespace), filter: given(flags.watch_filter), missing_kinds: Vec::new() }
    }
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = is_name(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_valid.then(|| text.to_owned()).ok_or("a namespace has up to 63 lower-case letters, digits and '-'")
}

fn label_value(text: &str) -> Result<String, &'static str> {
    let is_valid = is_name(text, |c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_valid.then(|| text.to_owned()).ok_or("a label's value has up to 63 letters, digits, '-', '_' and '.'")
}

fn is_name(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    text.len() <= 63 && text.chars().all(is_allowed) && text.trim_matches(['-', '_', '.']) == text
}
