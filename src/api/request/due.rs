//! When a request is due. A value that is a time as a whole never means "now": it has one meaning, or it is unclear.

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use super::time_words::{Word, words};

/// No time is written with more.
const MAX_BYTES: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Due {
    /// The value is no time: it is a reason, such as `bad NIC since March 1`, or a list of names.
    #[default]
    Now,
    At(Timestamp),
    /// It is meant as a time, but names no single instant, like `03/01/2027` or `tomorrow`.
    Unclear,
}

impl Due {
    /// A time with no zone is in UTC.
    pub fn of(value: &str) -> Self {
        let value = value.trim();
        if value.len() > MAX_BYTES {
            return Self::Now;
        }
        if let Some(time) = iso_8601(value) {
            return Self::At(time);
        }
        let words = words(value);
        match is_a_time(&words) || is_a_cron_schedule(value) {
            true => written_out(&words).map_or(Self::Unclear, Self::At),
            false => Self::Now,
        }
    }
}

fn iso_8601(value: &str) -> Option<Timestamp> {
    let upper = value.to_ascii_uppercase();
    let text = upper.strip_suffix("UTC").unwrap_or(&upper).trim_end();
    let zoned = || match text.contains('[') {
        true => text.parse::<ZonedDateTime>().ok(),
        // `20270301` is a number, and may be a ticket's.
        false => {
            text.parse::<DateTime>().ok().filter(|_| text.contains(['-', 'T']))?.to_zoned_datetime(TimeZone::UTC).ok()
        }
    };
    text.parse().ok().or_else(|| Some(zoned()?.timestamp()))
}

/// One unknown word after a time of day may be a zone, as in `02:00 CET`. A unit alone is a word, as `y` is for yes.
fn is_a_time(words: &[Word]) -> bool {
    let before = |index: usize| index.checked_sub(1).map(|previous| words[previous]);
    let fits = |(index, word): (usize, &Word)| *word != Word::Other || matches!(before(index), Some(Word::Clock(_)));
    words != [Word::Unit] && words.iter().any(|word| word.speaks_of_time()) && words.iter().enumerate().all(fits)
}

fn is_a_cron_schedule(value: &str) -> bool {
    let fields = Vec::from_iter(value.split_whitespace());
    fields.len() == 5 && fields.contains(&"*") && !fields[..3].concat().contains(char::is_alphabetic)
}

/// A date with its month's name and its year, in any order, and perhaps its weekday, a time of day and an offset.
fn written_out(words: &[Word]) -> Option<Timestamp> {
    let (mut year, mut month, mut day, mut weekday, mut clock, mut zone) = (None, None, None, None, None, None);
    for word in words {
        let is_first_of_its_kind = match *word {
            Word::Year(it) => year.replace(it).is_none(),
            Word::Month(it) => month.replace(it).is_none(),
            Word::Day(it) => day.replace(it).is_none(),
            Word::Weekday(it) => weekday.replace(it).is_none(),
            Word::Clock(it) => clock.replace(it).is_none(),
            Word::Zone(it) => zone.replace(it).is_none(),
            Word::Joining => true,
            Word::Unit | Word::Qualifying | Word::Vague | Word::Other => return None,
        };
        is_first_of_its_kind.then_some(())?;
    }
    let date = Date::new(year?, month?, day?).ok().filter(|date| weekday.is_none_or(|it| it == date.weekday()))?;
    let zone = TimeZone::fixed(zone.unwrap_or(Offset::UTC));
    Some(date.to_datetime(clock.unwrap_or_default()).to_zoned_datetime(zone).ok()?.timestamp())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_time_keeps_its_offset_or_its_zone() {
        let values = [
            "2026-01-05T13:00:00+01:00",
            "2026-01-05 13:00[Europe/Berlin]",
            "20260105T120000Z",
            "5 Jan 2026 7am -05:00",
        ];
        for value in values {
            assert_eq!(Due::of(value), Due::At("2026-01-05T12:00:00Z".parse().unwrap()), "{value:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_date_with_its_months_name_reads_back_and_with_a_cause_before_it_is_a_reason(
            minutes in 0..100_000_000_i64,
            form in prop::sample::select(vec![
                "%B %-d, %Y at %-I:%M %p", "%a %b %e %T UTC %Y", "%a, %d %b %Y %T +0000", "%d-%b-%Y %H:%M", "%A %-d %B %Y %R",
            ]),
        ) {
            let time = Timestamp::UNIX_EPOCH + jiff::SignedDuration::from_mins(minutes);
            let text = time.strftime(form).to_string();
            prop_assert_eq!(Due::of(&text), Due::At(time), "{}", text);
            prop_assert_eq!(Due::of(&format!("bad NIC since {text}")), Due::Now);
        }
    }
}
