//! Durations and shares, as people type them.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::quoted;

/// Keeps every sum of a time and a duration in range.
const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 3650);

/// Reads `90s`, `1h30m`, `30 days` or `P30D`, in any letter case. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    let (typed, fault) =
        (text.trim(), || format!("{} is not a duration: write it like 90s, 1h30m or 30d", quoted(text)));
    // Many tools read `1M` as a month.
    if !typed.starts_with('P') && typed.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(fault());
    }
    let span = typed.to_ascii_lowercase().parse::<Span>();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())).map_err(|_| fault())?;
    if duration.is_negative() || duration > LONGEST {
        return Err(format!("{} is out of range: use a duration from 0s to 3650d", quoted(text)));
    }
    Ok(duration)
}

pub fn parse_positive_duration(text: &str) -> Result<SignedDuration, String> {
    match parse_duration(text)? {
        SignedDuration::ZERO => Err(format!("{} is no time at all: use a duration above zero", quoted(text))),
        duration => Ok(duration),
    }
}

/// Writes a duration the way that [`parse_duration`] reads it.
pub fn show_duration(duration: SignedDuration) -> String {
    format!("{duration:#}").replace(' ', "")
}

/// A duration as it was typed. It is parsed later, so that a bad one invalidates its policy and not a whole list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline, extend("minLength" = 2, "maxLength" = 32, "x-kubernetes-validations" = [{
    "rule": duration_rule(),
    "message": "write a duration like 90s, 1h30m or 30d",
}]))]
pub struct DurationText(pub String);

/// What [`parse_duration`] reads, for the API server: units from the largest down, and a fraction only in the last.
fn duration_rule() -> String {
    let units = [
        "(?i:w|wks?|weeks?)",
        "(?i:d|days?)",
        "(?i:h|hrs?|hours?)",
        "(m|(?i:mins?|minutes?))",
        "(?i:s|secs?|seconds?)",
    ];
    let [w, d, h, m, s] = units.map(|unit| format!("((,? +)?[0-9]+ *{unit})?"));
    let [.., last_h, last_m, last_s] = units.map(|unit| format!("(,? +)?[0-9]+[.][0-9]+ *{unit}"));
    let iso_8601 = "(?i:P([0-9]+W)?([0-9]+D)?(T([0-9]+H)?([0-9]+M)?([0-9]+S)?)?)";
    format!(
        "self.matches('[0-9]') && self.matches('^ *({w}{d}({last_h}|{h}({last_m}|{m}({last_s}|{s})))|{iso_8601}) *$')"
    )
}

impl From<&str> for DurationText {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

/// For a field where a duration of zero makes no sense.
pub fn above_zero(schema: &mut Schema) {
    if let Some(Value::Array(rules)) = schema.get_mut("x-kubernetes-validations") {
        rules.push(json!({"rule": "self.matches('[1-9]')", "message": "use a duration above zero"}));
    }
}

/// A count or a percentage, as it was typed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline, with = "Value")]
#[schemars(extend("x-kubernetes-int-or-string" = true, "maxLength" = 8, "x-kubernetes-validations" = [{
    "rule": "type(self) == int ? self >= 0 : self.matches('^ *([0-9]+|([0-9]{1,2}|100) *%) *$')",
    "message": "use a count from 0, or a percentage from 0% to 100%",
}]))]
pub enum ShareText {
    Count(i64),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Count(usize),
    Percent(usize),
}

impl ShareText {
    pub fn parse(&self) -> Result<Share, String> {
        let share = match self {
            Self::Count(count) => usize::try_from(*count).ok().map(Share::Count),
            Self::Text(text) => match text.trim().strip_suffix('%') {
                Some(percent) => percent.trim().parse().ok().filter(|percent| *percent <= 100).map(Share::Percent),
                None => text.trim().parse().ok().map(Share::Count),
            },
        };
        share.ok_or_else(|| "use a count from 0, or a percentage from 0% to 100%".to_owned())
    }
}

impl Share {
    /// Rounds up, so that a small pool still gets one.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (total * percent).div_ceil(100),
        }
    }

    pub fn is_exceeded_by(self, part: usize, total: usize) -> bool {
        match self {
            Self::Count(count) => part > count,
            Self::Percent(percent) => part * 100 > total * percent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (text, seconds) in
            [("90s", 90), ("1h30m", 5400), ("30d", 2_592_000), ("1.5h", 5400), ("720h0m0s", 2_592_000), ("0s", 0)]
        {
            assert_eq!(parse_duration(text), Ok(SignedDuration::from_secs(seconds)), "{text}");
        }
        for (text, seconds) in [(" 90 Min ", 5400), ("30D", 2_592_000), ("1 Hour, 30 minutes", 5400), ("p1d", 86_400)] {
            assert_eq!(parse_duration(text), Ok(SignedDuration::from_secs(seconds)), "{text}");
        }
        for text in ["", "20", "-5m", "1mo", "1M", "P1M", "1 5m", "soon", "9999999999d", "4000d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_shown_duration_reads_back() {
        assert_eq!(show_duration(parse_duration("90m").unwrap()), "1h30m");
    }

    #[test]
    fn a_percentage_rounds_up_but_zero_allows_nothing() {
        let of = |text: &str, total| ShareText::Text(text.into()).parse().unwrap().of(total);
        assert_eq!([of("10%", 3), of("10%", 20), of("10%", 21), of("0%", 50), of("2", 50)], [1, 2, 3, 0, 2]);
        assert_eq!([of(" 10 % ", 20), of("2 ", 50)], [2, 2]);
        assert!(ShareText::Text("101%".into()).parse().is_err());
        assert!(ShareText::Count(-1).parse().is_err());
    }
}
