//! Which subjects are due for a pass. One subject never has two at once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;

use super::lock;
use crate::plan::Subject;

/// Alarms are in wall-clock time, which may be set or stand still while we sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Agenda(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Those of `woken` that are not running, in the order in which they woke.
    due: VecDeque<Subject>,
    woken: BTreeSet<Subject>,
    running: BTreeSet<Subject>,
    alarms: BTreeSet<(Timestamp, Subject)>,
    alarm_of: BTreeMap<Subject, Timestamp>,
}

/// The right to run a pass. Dropping it ends the pass, on a panic too.
pub struct Turn {
    pub subject: Subject,
    /// When the subject wants its next pass, if nothing changes before then.
    pub alarm: Option<Timestamp>,
    agenda: Agenda,
}

impl Agenda {
    pub fn wake(&self, subjects: impl IntoIterator<Item = Subject>) {
        let mut state = lock(&self.0.state);
        for subject in subjects {
            state.wake(subject);
            self.0.changed.notify_one();
        }
    }

    pub fn is_idle(&self) -> bool {
        let state = lock(&self.0.state);
        state.woken.is_empty() && state.running.is_empty()
    }

    /// Safe to cancel.
    pub async fn next(&self) -> Turn {
        loop {
            let next_alarm = {
                let mut state = lock(&self.0.state);
                if let Some(subject) = state.start_next(Timestamp::now()) {
                    return Turn { subject, alarm: None, agenda: self.clone() };
                }
                state.alarms.first().map(|(time, _)| *time)
            };
            tokio::select! {
                () = self.0.changed.notified() => {}
                () = sleep_until(next_alarm) => {}
            }
        }
    }
}

impl State {
    fn wake(&mut self, subject: Subject) {
        if self.woken.insert(subject.clone()) && !self.running.contains(&subject) {
            self.due.push_back(subject);
        }
    }

    fn start_next(&mut self, now: Timestamp) -> Option<Subject> {
        while self.alarms.first().is_some_and(|(time, _)| *time <= now) {
            let (_, subject) = self.alarms.pop_first()?;
            self.wake(subject);
        }
        let subject = self.due.pop_front()?;
        if let Some(time) = self.alarm_of.remove(&subject) {
            self.alarms.remove(&(time, subject.clone()));
        }
        self.woken.remove(&subject);
        self.running.insert(subject.clone());
        Some(subject)
    }
}

impl Turn {
    pub fn wake_by(&mut self, time: Option<Timestamp>) {
        self.alarm = self.alarm.into_iter().chain(time).min();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = lock(&self.agenda.0.state);
        state.running.remove(&self.subject);
        if state.woken.contains(&self.subject) {
            state.due.push_back(self.subject.clone());
        } else if let Some(time) = self.alarm {
            state.alarms.insert((time, self.subject.clone()));
            state.alarm_of.insert(self.subject.clone(), time);
        }
        self.agenda.0.changed.notify_one();
    }
}

/// May return early. With no time it never returns.
pub async fn sleep_until(time: Option<Timestamp>) {
    let Some(time) = time else { return std::future::pending().await };
    let left = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
    tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_subject_woken_during_its_pass_gets_one_more_after_it() {
        let (agenda, pool) = (Agenda::default(), Subject::pool("ns", "md"));
        agenda.wake([pool.clone()]);
        let turn = agenda.next().await;
        agenda.wake([pool.clone(), pool.clone()]);
        assert!(agenda.next().now_or_never().is_none());

        drop(turn);
        assert_eq!(agenda.next().await.subject, pool);
        assert!(agenda.is_idle());
    }

    #[tokio::test]
    async fn an_alarm_wakes_its_subject() {
        let (agenda, pool) = (Agenda::default(), Subject::pool("ns", "md"));
        agenda.wake([pool.clone()]);
        agenda.next().await.wake_by(Some(Timestamp::now()));
        assert_eq!(agenda.next().now_or_never().map(|turn| turn.subject.clone()), Some(pool));
    }
}
