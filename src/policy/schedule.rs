//! A window's cron schedule and time zone, as people write them.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;

use crate::text::quoted;

struct Field {
    title: &'static str,
    first: usize,
    last: usize,
    /// The names of its values, from the first on.
    names: &'static str,
}

const MONTHS: &str = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER";
const DAYS: &str = "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY";
const FIELDS: [Field; 5] = [
    Field { title: "minute", first: 0, last: 59, names: "" },
    Field { title: "hour", first: 0, last: 23, names: "" },
    Field { title: "day of month", first: 1, last: 31, names: "" },
    Field { title: "month", first: 1, last: 12, names: MONTHS },
    Field { title: "day of week", first: 0, last: 7, names: DAYS },
];

pub fn cron(schedule: &str) -> Result<Cron, String> {
    let typed: Vec<&str> = schedule.split_whitespace().collect();
    let cause = match typed[..] {
        [first, ..] if first.contains("TZ=") => "has a time zone: put that in timeZone".to_owned(),
        [nickname] if nickname.starts_with('@') => match parse(nickname) {
            Some(cron) => return Ok(cron),
            None => "is unknown: use @hourly, @daily, @weekly, @monthly or @yearly".to_owned(),
        },
        [_, _, _, _, _] => {
            let fields: Vec<String> = FIELDS.iter().zip(&typed).map(|(field, text)| field.respelled(text)).collect();
            if let Some(cron) = parse(&fields.join(" ")) {
                return Ok(cron);
            }
            // The parser does not say which field it refuses, so each is tried alone.
            let alone =
                |index| (0..FIELDS.len()).map(|i| if i == index { &fields[i] } else { "*" }).collect::<Vec<_>>();
            let index = (0..FIELDS.len()).find(|index| parse(&alone(*index).join(" ")).is_none()).unwrap_or_default();
            format!("has a fault: {}", FIELDS[index].fault(typed[index]))
        }
        _ => "is not a cron expression of five fields, with no space within a field, like \"0 2 * * 6\"".to_owned(),
    };
    Err(format!("schedule {} {cause}", quoted(schedule)))
}

fn parse(pattern: &str) -> Option<Cron> {
    // When summer time begins, a skipped start moves to the end of the gap. When it ends, a repeated one counts once.
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(pattern).ok()
}

impl Field {
    /// Shortens `Saturday` to `SAT`, and splits `Fri-Mon` where the week ends. The parser knows neither.
    fn respelled(&self, text: &str) -> String {
        let text = text.to_uppercase();
        let entries = text.split(',').map(|entry| match self.backwards(entry).filter(|_| !self.names.is_empty()) {
            Some((from, to)) => format!("{from}-{},{}-{to}", self.last, self.first),
            None => {
                let words = entry.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| self.named(word).is_some());
                words.fold(entry.to_owned(), |entry, word| entry.replacen(word, &word[..3], 1))
            }
        });
        entries.collect::<Vec<_>>().join(",")
    }

    /// The value whose name begins with this word, of three letters or more.
    fn named(&self, word: &str) -> Option<usize> {
        Some(self.first + self.names.split(' ').position(|name| word.len() >= 3 && name.starts_with(word))?)
    }

    /// The ends of a range that starts above its end.
    fn backwards(&self, entry: &str) -> Option<(usize, usize)> {
        let value = |word: &str| word.parse().ok().or_else(|| self.named(word));
        let (from, to) = entry.split_once('-')?;
        value(from).zip(value(to)).filter(|(from, to)| from > to && *from <= self.last && *to >= self.first)
    }

    fn fault(&self, text: &str) -> String {
        let Self { title, first, last, names } = self;
        match text.split(',').find_map(|entry| self.backwards(entry)).filter(|_| names.is_empty()) {
            Some((from, to)) => format!(
                "the {title} range \"{from}-{to}\" runs backwards. For one window, give only its start, {from}, and a \
                 duration; for a window at each value, write {from}-{last},{first}-{to}"
            ),
            None => format!(
                "the {title} {} is not valid: use {first} to {last}{}, a list of them, a rising range, or a step like */2",
                quoted(text),
                if names.is_empty() { "" } else { " or English names" },
            ),
        }
    }
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    let name = name.trim();
    TimeZone::get(name).map_err(|_| {
        let cause = if name.contains(|c: char| c.is_ascii_digit()) {
            "is an offset, which does not follow summer time"
        } else if (2..=5).contains(&name.len()) && name.chars().all(|c| c.is_ascii_uppercase()) {
            "is an abbreviation, which several zones may share"
        } else {
            "is unknown"
        };
        let example = nearest_zone(name).unwrap_or("Europe/Berlin".to_owned());
        format!("timeZone {} {cause}: use a name like {example}", quoted(name))
    })
}

/// The zone that is meant, if only its region is left out, or there is a typo or two.
fn nearest_zone(typed: &str) -> Option<String> {
    let typed = typed.to_lowercase();
    let distance = |zone: &str| {
        let compared = if typed.contains('/') { zone } else { zone.rsplit('/').next().unwrap_or(zone) };
        strsim::osa_distance(&typed, &compared.to_lowercase())
    };
    let zones = jiff::tz::db().available().map(|zone| zone.to_string()).filter(|zone| zone.contains('/'));
    zones.min_by_key(|zone| distance(zone)).filter(|zone| distance(zone) <= typed.len() / 6)
}
