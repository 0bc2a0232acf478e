//! Which subjects are due for a pass. One subject never has two at once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Mutex;

use jiff::Timestamp;
use tokio::sync::Notify;

use super::lock;
use crate::plan::Subject;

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
    running: BTreeSet<Subject>,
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

    pub(super) fn next_alarm(&self) -> Option<Timestamp> {
        lock(&self.subjects).alarms.first().map(|(time, _)| *time)
    }

    pub(super) fn start_next(&self, now: Timestamp) -> Option<Subject> {
        let mut all = lock(&self.subjects);
        while all.alarms.first().is_some_and(|(time, _)| *time <= now) {
            let (_, subject) = all.alarms.pop_first()?;
            all.wake(subject);
        }
        let subject = all.due.pop_front()?;
        if let Some(time) = all.alarm_of.remove(&subject) {
            all.alarms.remove(&(time, subject.clone()));
        }
        all.woken.remove(&subject);
        all.running.insert(subject.clone());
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
        if self.woken.insert(subject.clone()) && !self.running.contains(&subject) {
            self.due.push_back(subject);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_gets_one_more_pass_when_it_is_woken_during_one_or_its_alarm_rings() {
        let (queue, pool) = (WorkQueue::default(), Subject::pool("ns", "md"));
        let (now, later) = (Timestamp::MIN, Timestamp::MAX);
        queue.wake([pool.clone()]);
        let running = queue.start_next(now).unwrap();
        queue.wake([pool.clone(), pool.clone()]);
        assert_eq!(queue.start_next(now), None);

        queue.finish(running, None);
        queue.finish(queue.start_next(now).unwrap(), Some(later));
        assert!(queue.is_idle());
        assert_eq!((queue.start_next(now), queue.start_next(later)), (None, Some(pool)));
    }
}
