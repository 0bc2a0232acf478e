//! What each word of a value can mean in a time.

use jiff::civil::{Time, Weekday};
use jiff::fmt::strtime;
use jiff::tz::Offset;

use super::is_among;

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const UNITS: &str = "s sec second m min minute h hr hour d day w wk week mo month y yr year";
const VAGUE: &str = "tomorrow tonight yesterday later soon noon midnight morning afternoon evening night overnight \
                     weekend weekday hourly daily nightly weekly monthly eod oclock o'clock";
/// They leave a date's meaning as it is.
const JOINING: &str = "at on of the after from not before wait until till";
/// They are no time by themselves, but change the meaning of one.
const QUALIFYING: &str = "in by next this every end early late today now a an and one two few please local time";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    Month(i8),
    Weekday(Weekday),
    /// A number that could be a day of the month.
    Day(i8),
    Year(i16),
    Clock(Time),
    Zone(Offset),
    /// `h` or `hours`, as a word of its own.
    Unit,
    Joining,
    Qualifying,
    /// It speaks of a time, but not of one instant: `tomorrow`, `2h`, `03/01/2027`.
    Vague,
    Other,
}

impl Word {
    /// Whether it makes a value of such words a time. A number does not: people count their requests.
    pub fn speaks_of_time(self) -> bool {
        matches!(self, Self::Month(_) | Self::Weekday(_) | Self::Clock(_) | Self::Unit | Self::Vague)
    }

    fn of(text: &str) -> Self {
        let (digits, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let singular = text.strip_suffix('s').unwrap_or(text);
        let weekday = || Weekday::from_monday_one_offset(place(singular, WEEKDAYS)?).ok();
        match (digits.len(), suffix) {
            (1..=2, "" | "st" | "nd" | "rd" | "th") => digits.parse().map_or(Self::Other, Self::Day),
            (4, "") => digits.parse().map_or(Self::Other, Self::Year),
            (1.., "") => Self::Qualifying,
            _ if is_unit(text) => Self::Unit,
            _ if is_among(text, "utc gmt z") => Self::Zone(Offset::UTC),
            _ if is_among(text, JOINING) => Self::Joining,
            _ if is_among(text, QUALIFYING) => Self::Qualifying,
            _ if is_among(singular, VAGUE) || is_duration(text) || is_numeric_date(text) => Self::Vague,
            _ => (place(text, MONTHS).map(Self::Month))
                .or_else(|| weekday().map(Self::Weekday))
                .or_else(|| clock(text))
                .or_else(|| Some(Self::Zone(strtime::parse("%z", text.replace(':', "")).ok()?.offset()?)))
                .unwrap_or(Self::Other),
        }
    }
}

pub fn words(value: &str) -> Vec<Word> {
    let mut text = value.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
    for half in ["am", "pm"] {
        text = text.replace(&format!(" {half}"), half);
    }
    let pieces = text.split(|c: char| c.is_whitespace() || c == ',');
    let pieces = pieces.map(|it| it.trim_matches(['"', '\'', '“', '”', '.', '!', '(', ')', '@']));
    pieces.filter(|it| !it.is_empty()).flat_map(parts).collect()
}

/// Splits `1-Mar-2027`. A Node's name such as `sun-1` stays whole.
fn parts(text: &str) -> Vec<Word> {
    let parts = Vec::from_iter(text.split(['-', '/', '.', '_']).map(Word::of));
    let has = |is_it: fn(&Word) -> bool| parts.iter().any(is_it);
    let is_date = has(|it| matches!(it, Word::Month(_))) && has(|it| matches!(it, Word::Year(_)));
    let is_phrase = !text.contains(|c: char| c.is_ascii_digit()) && !has(|it| *it == Word::Other);
    if is_date || is_phrase { parts } else { vec![Word::of(text)] }
}

/// From 1, of the name that begins with these three or more letters.
fn place(word: &str, names: &str) -> Option<i8> {
    names.split(' ').zip(1..).find(|(name, _)| word.len() >= 3 && name.starts_with(word)).map(|(_, place)| place)
}

/// `Vague` if it only begins like one: `25:00`, `02:00-04:00`, `02:00cet`.
fn clock(text: &str) -> Option<Word> {
    let forms = ["%H:%M", "%H:%M:%S", "%I%P", "%I:%M%P", "%I:%M:%S%P"];
    let exact = forms.into_iter().find_map(|form| Time::strptime(form, text).ok());
    let is_alike = text.split_once(':').is_some_and(|(hour, _)| is_number(hour, 2) && text.matches(':').count() <= 3);
    exact.map(Word::Clock).or(is_alike.then_some(Word::Vague))
}

fn is_unit(text: &str) -> bool {
    is_among(text, UNITS) || text.strip_suffix('s').is_some_and(|singular| is_among(singular, UNITS))
}

/// `2h` or `+1h30m`.
fn is_duration(text: &str) -> bool {
    let text = text.strip_prefix('+').unwrap_or(text);
    let mut units = text.split(|c: char| c.is_ascii_digit() || c == '.').filter(|it| !it.is_empty()).peekable();
    text.starts_with(|c: char| c.is_ascii_digit()) && units.peek().is_some() && units.all(is_unit)
}

/// A time of day may be joined to it. It is not a version such as `1.30.10`, nor an address.
fn is_numeric_date(text: &str) -> bool {
    let numbers = Vec::from_iter(text.trim_end_matches('z').split(['-', '/', '.', 't', '_', '@', ':', '+']));
    let is_a_date = match Vec::from_iter(numbers.iter().map(|number| number.len()))[..] {
        [4, 1..=2, 1..=2, ..] | [1..=2, 1..=2, 4, ..] => true,
        [2, 2, 2] => !text.contains(':'),
        [1..=2, 1..=2, 2] | [1..=2, 1..=2] => text.contains('/'),
        [4, 2] => text.contains('-') && numbers[1] <= "12",
        _ => false,
    };
    is_a_date && numbers.iter().all(|number| is_number(number, 9))
}

fn is_number(text: &str, max_digits: usize) -> bool {
    (1..=max_digits).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}
