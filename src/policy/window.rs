//! Maintenance windows: a schedule in a time zone, plus a duration.

use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::schedule;
use crate::api::policy;
use crate::api::quantity::parse_positive_duration;
use crate::text::quoted;

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    schedule: Cron,
    duration: SignedDuration,
    zone: TimeZone,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Opening {
    Always,
    /// Open at least until this time. Another window may carry on from there.
    Until(Timestamp),
    /// Closed, and when it opens next.
    Closed(Option<ZonedDateTime>),
}

impl Window {
    pub fn of(typed: &policy::Window) -> Result<Self, String> {
        let window = Self {
            schedule: schedule::cron(&typed.schedule)?,
            duration: parse_positive_duration(&typed.duration.0)?,
            zone: schedule::zone(typed.time_zone.as_deref().unwrap_or("UTC"))?,
        };
        match window.start_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(window),
            None => Err(format!("schedule {} names a day that never comes", quoted(&typed.schedule))),
        }
    }

    fn start_after(&self, time: Timestamp) -> Option<ZonedDateTime> {
        self.schedule.find_next_occurrence(&time.to_zoned_datetime(self.zone.clone()), false).ok()
    }
}

impl Opening {
    pub fn of(windows: &[Window], now: Timestamp) -> Self {
        if windows.is_empty() {
            return Self::Always;
        }
        // A window's first start after `now - duration` is either open now, or the next to come.
        let starts: Vec<(ZonedDateTime, SignedDuration)> =
            windows.iter().filter_map(|w| Some((w.start_after(now - w.duration)?, w.duration))).collect();
        let under_way = starts.iter().filter(|(start, _)| start.timestamp() <= now);
        match under_way.map(|(start, duration)| start.timestamp() + *duration).max() {
            Some(end) => Self::Until(end),
            None => Self::Closed(starts.into_iter().map(|(start, _)| start).min()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn window(schedule: &str, duration: &str, zone: &str) -> Result<Window, String> {
        let (schedule, duration, time_zone) = (schedule.into(), duration.into(), Some(zone.into()));
        Window::of(&policy::Window { schedule, duration, time_zone })
    }

    fn at(time: &str) -> Timestamp {
        time.parse().unwrap()
    }

    fn next_start(window: &Window, now: Timestamp) -> Option<Timestamp> {
        match Opening::of(std::slice::from_ref(window), now) {
            Opening::Closed(next) => Some(next.unwrap().timestamp()),
            _ => None,
        }
    }

    #[test]
    fn a_start_that_the_clocks_skip_opens_when_the_gap_ends() {
        let nightly = window("30 2 * * *", "1h", "Europe/Berlin").unwrap();
        assert_eq!(next_start(&nightly, at("2026-03-29T00:00+01")), Some(at("2026-03-29T03:00+02")));
        assert_eq!(next_start(&nightly, at("2026-03-29T03:59+02")), None);
    }

    #[test]
    fn a_start_that_the_clocks_repeat_opens_once() {
        let nightly = window("30 2 * * *", "10m", "Europe/Berlin").unwrap();
        assert_eq!(next_start(&nightly, at("2026-10-25T02:35+02")), None);
        assert_eq!(next_start(&nightly, at("2026-10-25T02:35+01")), Some(at("2026-10-26T02:30+01")));
    }

    #[test]
    fn a_schedule_may_be_written_as_people_say_it() {
        let starts = |schedule, zone| {
            let window = window(schedule, " 1h ", zone).unwrap();
            let next = |time: &Timestamp| Some(window.start_after(*time)?.timestamp());
            std::iter::successors(Some(at("2026-01-01T00:00Z")), next).take(200).collect::<Vec<_>>()
        };
        for (said, meant) in [
            ("0 2 * * Saturday", "0 2 * * 6"),
            (" 0\t2  * *  tues,THURS ", "0 2 * * 2,4"),
            ("0 2 * * Fri-Mon", "0 2 * * 0,1,5,6"),
            ("0 2 * * saturday-sunday,3", "0 2 * * 0,3,6"),
            ("0 2 * * 6-0", "0 2 * * 0,6"),
            ("0 2 * * Sun-Sun", "0 2 * * 0"),
            ("0 2 * * Monday-Friday/2", "0 2 * * 1,3,5"),
            ("0 2 * * Saturday#2", "0 2 * * 6#2"),
            ("0 2 * * FRIL", "0 2 * * 5L"),
            ("0 2 1 November-Feb *", "0 2 1 1,2,11,12 *"),
            ("@Daily", "0 0 * * *"),
        ] {
            assert_eq!(starts(said, " europe/BERLIN "), starts(meant, "Europe/Berlin"), "{said}");
        }
    }

    #[test]
    fn a_bad_window_names_the_cause_and_says_what_to_write() {
        for (schedule, zone, cause) in [
            ("0 2 * *", "UTC", "five fields"),
            ("0 0 2 * * 6", "UTC", "five fields"),
            ("0 2 30 2 *", "UTC", "never comes"),
            ("0 22-6 * * *", "UTC", "hour range \"22-6\" runs backwards"),
            ("0 2 28-3 * *", "UTC", "day of month range \"28-3\" runs backwards"),
            ("0 2 * * Fri-Mon/2", "UTC", "day of week \"Fri-Mon/2\""),
            ("0 24 * * *", "UTC", "hour \"24\" is not valid: use 0 to 23"),
            ("0/15 2 * * *", "UTC", "minute \"0/15\""),
            ("0 2 * * Samstag", "UTC", "day of week \"Samstag\""),
            ("0 2 * * Sat, Sun", "UTC", "no space"),
            ("CRON_TZ=Europe/Berlin 0 2 * * 6", "UTC", "in timeZone"),
            ("@reboot", "UTC", "@daily"),
            ("0 2 * * 6", "America/New York", "America/New_York"),
            ("0 2 * * 6", "Europe/Atlantis", "Europe/Berlin"),
            ("0 2 * * 6", "tokyo", "Asia/Tokyo"),
            ("0 2 * * 6", "Europe/Lodnon", "Europe/London"),
            ("0 2 * * 6", "UTC+2", "an offset"),
            ("0 2 * * 6", "CEST", "an abbreviation"),
        ] {
            let error = window(schedule, "1h", zone).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
        assert!(window("0 2 * * 6", "0s", "UTC").unwrap_err().contains("above zero"));
    }

    /// The day's start, found without cron: the first minute at which the wall clock has reached the time.
    fn start_by_wall_clock(day: jiff::civil::Date, hour: i8, minute: i8, zone: &TimeZone) -> Timestamp {
        let wanted = day.at(hour, minute, 0, 0);
        let mut time = wanted.to_zoned_datetime(zone.clone()).unwrap().timestamp() - SignedDuration::from_hours(3);
        while time.to_zoned_datetime(zone.clone()).datetime() < wanted {
            time += SignedDuration::from_mins(1);
        }
        time
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_daily_window_follows_the_wall_clock_around_every_change(
            zone in prop::sample::select(vec!["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"]),
            change in 0..6_usize,
            (hour, minute) in (0..5_i8, 0..60_i8),
            minutes_open in 1..600_i64,
            millis_from_change in -30_000_000..30_000_000_i64,
        ) {
            let daily = window(&format!("{minute} {hour} * * *"), &format!("{minutes_open}m"), zone).unwrap();
            let change = daily.zone.following(at("2026-01-01T00:00Z")).nth(change).unwrap().timestamp();
            let now = change + SignedDuration::from_millis(millis_from_change);
            let today = now.to_zoned_datetime(daily.zone.clone()).date();
            let starts = [today.yesterday().unwrap(), today, today.tomorrow().unwrap()]
                .map(|day| start_by_wall_clock(day, hour, minute, &daily.zone));

            let open = starts.iter().any(|&start| start <= now && now < start + daily.duration);
            let expected = if open { None } else { starts.into_iter().find(|&start| start > now) };
            prop_assert_eq!(next_start(&daily, now), expected);
        }

        #[test]
        fn an_opening_holds_until_the_time_that_it_names(
            schedules in prop::collection::vec(("(0|30|\\*/20) (2|1,13|\\*/6|\\*) \\* \\* (\\*|6|1-5)", 1..300_u32), 1..4),
            millis in 0..31_536_000_000_i64,
        ) {
            let windows: Vec<Window> =
                schedules.iter().map(|(cron, mins)| window(cron, &format!("{mins}m"), "Europe/Berlin").unwrap()).collect();
            let now = at("2026-01-01T00:00Z") + SignedDuration::from_millis(millis);
            let is_open = |time| matches!(Opening::of(&windows, time), Opening::Until(_));
            let moment = SignedDuration::from_millis(1);
            match Opening::of(&windows, now) {
                Opening::Until(end) => prop_assert!(end > now && is_open(end - moment)),
                Opening::Closed(Some(next)) => {
                    let next = next.timestamp();
                    prop_assert!(next > now && is_open(next) && !is_open(next - moment));
                }
                other => prop_assert!(false, "{other:?}"),
            }
        }
    }
}
