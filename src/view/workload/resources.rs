//! Extended resources and huge pages, which a Node may offer only some time after it is Ready.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Quantities, by the name of the resource.
pub type Quantities = BTreeMap<String, Value>;

/// The names of those of which there is more than none.
pub fn extended(quantities: impl IntoIterator<Item = (String, Value)>) -> BTreeSet<String> {
    let is_extended = |name: &str| name.contains('/') || name.starts_with("hugepages-");
    // The API server writes every zero as "0".
    let present = quantities.into_iter().filter(|(name, quantity)| is_extended(name) && quantity != "0");
    present.map(|(name, _)| name).collect()
}
