//! The values that people give the `refresh` annotation.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Whether a value asks for something.
pub fn is_request(value: &str) -> bool {
    !["false", "no", "off", "0", "never", "none", "disabled"].iter().any(|word| value.trim().eq_ignore_ascii_case(word))
}

/// Who has set the annotation, and why. It is JSON in another annotation, and counts only beside the value that it has.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Details {
    pub value: String,
    pub reason: Option<String>,
    pub requested_by: Option<String>,
}

/// When a request is due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    /// The value is no time: it is a reason, or a list of names.
    Now,
    At(Timestamp),
    /// It is meant as a time, but could be read in two ways or in none, like `03/01/2027`.
    Unclear,
}

impl Due {
    /// A time with no zone is in UTC.
    pub fn of(value: &str) -> Self {
        let upper = value.trim().to_ascii_uppercase();
        let text = upper.strip_suffix("UTC").unwrap_or(&upper).trim_end();
        if let Ok(time) = text.parse() {
            return Self::At(time);
        }
        if !is_meant_as_a_time(text) {
            return Self::Now;
        }
        let zoned = match text.contains('[') {
            true => text.parse::<ZonedDateTime>(),
            false => text.parse::<civil::DateTime>().and_then(|time| time.to_zoned_datetime(TimeZone::UTC)),
        };
        zoned.map_or(Self::Unclear, |time| Self::At(time.timestamp()))
    }
}

/// A date of three numbers, then at most a time of day and a zone. With more words it is a reason that has a date.
fn is_meant_as_a_time(text: &str) -> bool {
    const SEPARATORS: [char; 3] = ['-', '/', '.'];
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || SEPARATORS.contains(&c));
    let digits: Vec<usize> = text[..text.len() - rest.len()].split(SEPARATORS).map(str::len).collect();
    let clock = rest.strip_prefix('T').unwrap_or(rest).trim_start();
    matches!(digits[..], [4, 1..=2, 1..=2] | [1..=2, 1..=2, 4])
        && (rest.is_empty() || clock.starts_with(|c: char| c.is_ascii_digit()) && clock.split_whitespace().count() <= 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_seven_words_say_no() {
        for no in ["false", " FALSE ", "No", "off\n", "0", "never", "None", "disabled"] {
            assert!(!is_request(no), "{no:?}");
        }
        for yes in ["", "true", "bad NIC", "no link", "00", "n"] {
            assert!(is_request(yes), "{yes:?}");
        }
    }

    #[test]
    fn a_time_keeps_its_offset_or_its_zone() {
        for value in ["2026-01-05T13:00:00+01:00", "2026-01-05 13:00[Europe/Berlin]", "20260105T120000Z"] {
            assert_eq!(Due::of(value), Due::At("2026-01-05T12:00:00Z".parse().unwrap()), "{value:?}");
        }
    }
}
