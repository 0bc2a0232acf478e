//! The values that people give the `refresh` annotation: a refusal, a time, or else a reason.

mod due;
mod refusal;
mod time_words;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::due::Due;
pub use self::refusal::{is_on, is_request};

/// Who has set the annotation, and why. It is JSON in another annotation, and counts only beside the value that it has.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Details {
    pub value: String,
    pub reason: Option<String>,
    pub requested_by: Option<String>,
}

/// Whether a list, with spaces between its entries, has this word.
fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}
