//! One thing that `doctor` has found. Scripts read these fields, so a reason keeps its name.

use serde::Serialize;

use crate::runtime::preflight::Unmet;
use crate::view::{Kind, Meta};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    #[serde(rename = "Ok")]
    Passed,
    /// The user may not read what the check needs.
    Unknown,
    Warning,
    Fault,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub reason: &'static str,
    /// `None` if it is about no single object.
    pub object: Option<Reference>,
    /// All of it, for people. It ends with the remedy.
    pub message: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reference {
    kind: &'static str,
    /// `None` for a kind that has none.
    namespace: Option<String>,
    name: String,
}

pub fn passed(message: impl Into<String>) -> Finding {
    Verdict::Passed.because("Passed", message)
}

impl Verdict {
    pub fn because(self, reason: &'static str, message: impl Into<String>) -> Finding {
        Finding { verdict: self, reason, object: None, message: message.into(), remedy: None }
    }
}

impl Finding {
    /// The fault that one of the controller's own checks at start-up has found. `lead` goes before its words.
    pub fn of_start_up(reason: &'static str, lead: &str, error: &anyhow::Error) -> Self {
        let remedy = error.downcast_ref::<Unmet>().map(|unmet| unmet.remedy.clone());
        Self { remedy, ..Verdict::Fault.because(reason, format!("{lead}{error}")) }
    }

    pub fn about(self, kind: Kind, meta: &Meta) -> Self {
        self.about_any(kind.name(), &meta.namespace, &meta.name)
    }

    pub fn about_any(self, kind: &'static str, namespace: &str, name: &str) -> Self {
        let namespace = (!namespace.is_empty()).then(|| namespace.to_owned());
        Self { object: Some(Reference { kind, namespace, name: name.to_owned() }), ..self }
    }

    /// A message that other commands print too has its remedy already.
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        let remedy = remedy.into();
        let message = if self.message.ends_with(&remedy) { self.message } else { format!("{} {remedy}", self.message) };
        Self { message, remedy: Some(remedy), ..self }
    }
}
