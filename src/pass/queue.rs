//! Which subjects are due for a pass. One subject never has two at once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;

use super::lock;
use crate::plan::Subject;

/// Each pass holds its plan in memory and has up to five connections, and thousands may be due at once.
const CONCURRENT_PASSES: usize = 16;
/// A pass that takes this long no longer counts, so that requests which hang hold up no other subject.
const COUNTS_FOR: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub struct WorkQueue {
    subjects: Mutex<Subjects>,
    /// Notified when a subject may have become due, or the next alarm may have moved.
    pub changed: Notify,
}

#[derive(Default)]
struct Subjects {
    /// Those of `woken` that are not running, in the order in which they woke.
    due: VecDeque<Subject>,
    woken: BTreeSet<Subject>,
    /// Each with the time until which it counts against [`CONCURRENT_PASSES`].
    running: BTreeMap<Subject, Timestamp>,
    alarms: BTreeSet<(Timestamp, Subject)>,
    alarm_of: BTreeMap<Subject, Timestamp>,
}

impl WorkQueue {
    pub fn wake(&self, subjects: impl IntoIterator<Item = Subject>) {
        let mut all = lock(&self.subjects);
        for subject in subjects {
            all.wake(subject);
            self.changed.notify_one();
        }
    }

    pub fn is_idle(&self) -> bool {
        let all = lock(&self.subjects);
        all.woken.is_empty() && all.running.is_empty()
    }

    pub(super) fn next_alarm(&self, now: Timestamp) -> Option<Timestamp> {
        let all = lock(&self.subjects);
        let room_at = all.counted(now).min().filter(|_| !all.due.is_empty());
        all.alarms.first().map(|(time, _)| *time).into_iter().chain(room_at).min()
    }

    /// The `urgent` subjects never wait for the passes of others.
    pub(super) fn start_next(&self, now: Timestamp, urgent: &BTreeSet<Subject>) -> Option<Subject> {
        let mut all = lock(&self.subjects);
        while all.alarms.first().is_some_and(|(time, _)| *time <= now) {
            let (_, subject) = all.alarms.pop_first()?;
            all.wake(subject);
        }
        let place = if all.counted(now).count() < CONCURRENT_PASSES {
            0
        } else {
            let subject = urgent.iter().find(|it| all.woken.contains(it) && !all.running.contains_key(it))?;
            all.due.iter().rposition(|due| due == subject)?
        };
        let subject = all.due.remove(place)?;
        if let Some(time) = all.alarm_of.remove(&subject) {
            all.alarms.remove(&(time, subject.clone()));
        }
        all.woken.remove(&subject);
        all.running.insert(subject.clone(), now.saturating_add(COUNTS_FOR).unwrap_or(now));
        Some(subject)
    }

    /// Ends a pass. `alarm` is when the subject wants its next, if nothing changes before then.
    pub fn finish(&self, subject: Subject, alarm: Option<Timestamp>) {
        let mut all = lock(&self.subjects);
        all.running.remove(&subject);
        if all.woken.contains(&subject) {
            all.due.push_back(subject);
        } else if let Some(time) = alarm {
            all.alarms.insert((time, subject.clone()));
            all.alarm_of.insert(subject, time);
        }
        self.changed.notify_one();
    }
}

impl Subjects {
    fn wake(&mut self, subject: Subject) {
        if self.woken.insert(subject.clone()) && !self.running.contains_key(&subject) {
            self.due.push_back(subject);
        }
    }

    fn counted(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        // The second test is for a clock that was set back.
        self.running.values().copied().filter(move |end| *end > now && end.duration_since(now) <= COUNTS_FOR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static NONE: BTreeSet<Subject> = BTreeSet::new();

    #[test]
    fn a_subject_gets_one_more_pass_when_it_is_woken_during_one_or_its_alarm_rings() {
        let (queue, pool) = (WorkQueue::default(), Subject::pool("ns", "md"));
        let (now, later) = (Timestamp::MIN, Timestamp::MAX);
        queue.wake([pool.clone()]);
        let running = queue.start_next(now, &NONE).unwrap();
        queue.wake([pool.clone(), pool.clone()]);
        assert_eq!(queue.start_next(now, &NONE), None);

        queue.finish(running, None);
        queue.finish(queue.start_next(now, &NONE).unwrap(), Some(later));
        assert!(queue.is_idle());
        assert_eq!((queue.start_next(now, &NONE), queue.start_next(later, &NONE)), (None, Some(pool)));
    }

    #[test]
    fn a_crowd_of_subjects_takes_turns_but_holds_up_no_urgent_one_and_hung_passes_hold_up_nobody() {
        let (queue, now) = (WorkQueue::default(), Timestamp::UNIX_EPOCH);
        let pools = Vec::from_iter((0..100).map(|number| Subject::pool("ns", &number.to_string())));
        let start_all = |now, urgent| Vec::from_iter(std::iter::from_fn(|| queue.start_next(now, urgent)));
        queue.wake(pools.clone());
        assert_eq!(start_all(now, &NONE), pools[..16]);

        queue.finish(pools[0].clone(), None);
        let urgent = BTreeSet::from([pools[1].clone(), pools[70].clone()]);
        assert_eq!(start_all(now, &urgent), [pools[16].clone(), pools[70].clone()]);
        assert_eq!(queue.next_alarm(now), Some(now + COUNTS_FOR));
        assert_eq!(start_all(now + COUNTS_FOR, &NONE), pools[17..33]);
    }
}
