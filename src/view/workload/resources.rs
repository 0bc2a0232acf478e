//! Extended resources and huge pages, which a Node may offer only some time after it is Ready.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::view::raw::{elements, read};

/// By the name of the resource. None is zero.
pub type Amounts = BTreeMap<String, u64>;

/// Those among a Node's allocatable resources, or a container's requests.
pub fn extended(quantities: BTreeMap<String, Value>) -> Amounts {
    let is_extended = |name: &str| name.contains('/') || name.starts_with("hugepages-");
    let amounts = quantities.into_iter().filter(|(name, _)| is_extended(name)).map(|(name, it)| (name, amount(&it)));
    amounts.filter(|(_, amount)| *amount > 0).collect()
}

/// Containers run together, and init containers before them. The API server fills in requests from limits.
pub fn requested_by(pod_spec: &Value) -> Amounts {
    let mut all = Amounts::new();
    let add = u64::saturating_add as fn(u64, u64) -> u64;
    for (list, combine) in [("containers", add), ("initContainers", u64::max)] {
        for (name, amount) in elements(&pod_spec[list]).flat_map(|it| extended(read(&it["resources"]["requests"]))) {
            all.entry(name).and_modify(|known| *known = combine(*known, amount)).or_insert(amount);
        }
    }
    all
}

/// The API server writes these as a whole number with a suffix, such as `1k`, `2Gi` or `1e3`.
fn amount(quantity: &Value) -> u64 {
    let text = quantity.as_str().unwrap_or_default();
    let (base, rest) = text.strip_suffix('i').map_or((1000_f64, text), |rest| (1024_f64, rest));
    let digits = rest.trim_end_matches(char::is_alphabetic);
    let power = ["", "k", "m", "g", "t", "p", "e"].iter().position(|it| it.eq_ignore_ascii_case(&rest[digits.len()..]));
    (digits.parse::<f64>().unwrap_or_default() * base.powi(power.unwrap_or_default() as i32)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantity_is_read_in_each_form_that_the_api_server_writes() {
        let read = ["0", "8", "1k", "1e3", "2Mi", "1Gi", "3M"].map(|text| amount(&text.into()));
        assert_eq!(read, [0, 8, 1000, 1000, 2 << 20, 1 << 30, 3_000_000]);
    }
}
