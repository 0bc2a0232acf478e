//! The values of the small marks that we put on Cluster API's objects.

use super::keys;

/// Who set an annotation that users and we both set, such as the pause. The value tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SetBy {
    #[default]
    Nobody,
    Us,
    Others,
}

impl SetBy {
    pub fn of(value: Option<&str>) -> Self {
        match value {
            None => Self::Nobody,
            Some(value) if value.starts_with(keys::OURS) => Self::Us,
            Some(_) => Self::Others,
        }
    }
}

/// Why we are deleting a Machine. It stays until the Machine is gone, so it outlasts the claim.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Retirement {
    /// A flagged Machine, and the name of the one that takes its place.
    #[strum(to_string = "replaced-by={0}")]
    ReplacedBy(String),
    /// A flagged Machine that goes before its replacement comes, or needs none.
    #[strum(to_string = "no-spare")]
    NoSpare,
    /// A spare that is not needed, and the name of the flagged Machine that it was made for.
    #[strum(to_string = "spare-for={0}")]
    SpareFor(String),
}

impl Retirement {
    pub fn parse(value: &str) -> Option<Self> {
        match value.split_once('=').unwrap_or((value, "")) {
            ("no-spare", "") => Some(Self::NoSpare),
            (_, "") => None,
            ("replaced-by", name) => Some(Self::ReplacedBy(name.to_owned())),
            ("spare-for", name) => Some(Self::SpareFor(name.to_owned())),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retirement_reads_back() {
        for mark in [Retirement::ReplacedBy("new".into()), Retirement::NoSpare, Retirement::SpareFor("old".into())] {
            assert_eq!(Retirement::parse(&mark.to_string()), Some(mark));
        }
    }
}
