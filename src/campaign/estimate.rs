//! When the targets that are left will be done: at the pace so far, and each in its pool's maintenance windows.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::row::{Row, State};
use crate::api::refresh::Phase;
use crate::fleet::Store;
use crate::policy::{Opening, Window};

/// No later end is foretold. That also keeps a rare window from taking the dates out of their range.
const HORIZON: SignedDuration = SignedDuration::from_hours(24 * 3650);
/// The calendar of the targets that wait for no window.
const ANY_TIME: usize = 0;

pub struct Work {
    /// Each distinct list of windows. Pools with the same list share the time in which it is open.
    calendars: Vec<Vec<Window>>,
    /// The calendar of each target of the present stage that has not ended.
    active: Vec<usize>,
    /// The same for the targets whose stage has not started, in their order.
    pending: Vec<usize>,
    now: Timestamp,
}

impl Work {
    pub fn left(rows: &[Row], store: &Store, now: Timestamp) -> Self {
        let (mut calendars, mut of_pool) = (vec![Vec::new()], HashMap::new());
        let (mut active, mut pending) = (Vec::new(), Vec::new());
        for row in rows.iter().filter(|row| !row.state.has_ended()) {
            let pool = row.machine.filter(|_| needs_a_window(row)).and_then(|machine| machine.pool());
            let calendar = pool.map_or(ANY_TIME, |pool| {
                *of_pool.entry((&row.target.namespace, pool)).or_insert_with(|| {
                    let windows = windows_of(store, &row.target.namespace, pool).unwrap_or_default();
                    calendars.iter().position(|known| *known == windows).unwrap_or_else(|| {
                        calendars.push(windows);
                        calendars.len() - 1
                    })
                })
            });
            if row.state == State::Pending { &mut pending } else { &mut active }.push(calendar);
        }
        Self { calendars, active, pending, now }
    }

    /// Whether the present stage has a target that waits for no window now.
    pub fn can_move(&self) -> bool {
        self.tally(&self.active).any(|(windows, _)| !matches!(Opening::of(windows, self.now), Opening::Closed(_)))
    }

    /// When the last of the windows that are closed now opens. No estimate before that can be true.
    pub fn last_opening(&self) -> Option<Timestamp> {
        let opening = |windows: &Vec<Window>| match Opening::of(windows, self.now) {
            Opening::Closed(next) => next.map(|next| next.timestamp()),
            _ => None,
        };
        self.calendars.iter().filter_map(opening).max()
    }

    /// `pace` is the time for one Machine. `stages` has, for each stage to come, the soak before it and its size.
    pub fn end(
        &self,
        pace: SignedDuration,
        stages: impl Iterator<Item = (SignedDuration, usize)>,
    ) -> Option<Timestamp> {
        let (mut time, mut pending) = (self.end_of_stage(&self.active, self.now, pace)?, &self.pending[..]);
        for (soak, size) in stages {
            let targets = pending.split_off(..size)?;
            time = self.end_of_stage(targets, self.after(time, soak, 1)?, pace)?;
        }
        Some(time)
    }

    /// The stage takes its time at least, and ends no sooner than the targets of any one calendar.
    fn end_of_stage(&self, targets: &[usize], start: Timestamp, pace: SignedDuration) -> Option<Timestamp> {
        self.tally(targets).try_fold(self.after(start, pace, targets.len())?, |end, (windows, mut left)| {
            let mut time = start;
            while left > 0 {
                let fitting = match Opening::of(windows, time) {
                    Opening::Always => left,
                    // A refresh has only to start in its window.
                    Opening::Until(close) => close.duration_since(time).div_duration_f64(pace).ceil() as usize,
                    Opening::Closed(next) => {
                        time = next?.timestamp();
                        continue;
                    }
                };
                let taken = fitting.clamp(1, left);
                (time, left) = (self.after(time, pace, taken)?, left - taken);
            }
            Some(end.max(time))
        })
    }

    fn after(&self, time: Timestamp, span: SignedDuration, times: usize) -> Option<Timestamp> {
        let later = time.checked_add(span.checked_mul(times.try_into().ok()?)?).ok()?;
        (later.duration_since(self.now) <= HORIZON).then_some(later)
    }

    /// Each calendar of these targets, and how many have it.
    fn tally(&self, targets: &[usize]) -> impl Iterator<Item = (&[Window], usize)> {
        let mut counts = BTreeMap::<usize, usize>::new();
        targets.iter().for_each(|calendar| *counts.entry(*calendar).or_default() += 1);
        counts.into_iter().map(|(calendar, count)| (&self.calendars[calendar][..], count))
    }
}

/// Not once its refresh has begun, or someone has asked for its Machine by name.
fn needs_a_window(row: &Row) -> bool {
    row.followed().is_none_or(|record| {
        record.status.phase.is_none_or(|phase| phase == Phase::Pending)
            && record.ledger.as_ref().is_none_or(|ledger| ledger.is_routine())
    })
}

fn windows_of(store: &Store, namespace: &str, pool: &str) -> Option<Vec<Window>> {
    Some(store.governing(store.pool(namespace, pool)?).rules().ok()?.windows.clone())
}
