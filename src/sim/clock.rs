//! Virtual time, and the events that wait for it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::World;

/// Since the schedule began.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const DAY: Millis = 24 * 3600 * SECOND;

const START: Millis = 1_800_000_000 * SECOND;

pub type Event = Box<dyn FnOnce(&mut World)>;

#[derive(Default)]
pub struct Clock {
    pub now: Millis,
    /// By time and number, so that events of one instant happen in the order in which they were added.
    due: BTreeMap<(Millis, usize), Event>,
    events_so_far: usize,
}

impl Clock {
    pub fn at(&mut self, time: Millis, event: Event) {
        self.due.insert((time.max(self.now), self.events_so_far), event);
        self.events_so_far += 1;
    }

    /// Moves on to the next event, unless that is further away than `horizon`.
    pub fn advance(&mut self, horizon: Millis) -> Option<Event> {
        let next = self.due.first_entry().filter(|next| next.key().0 - self.now <= horizon)?;
        self.now = next.key().0;
        Some(next.remove())
    }

    pub fn timestamp(&self) -> Timestamp {
        timestamp(self.now)
    }

    /// The time as Kubernetes stores it.
    pub fn whole_seconds(&self) -> Timestamp {
        timestamp(self.now - self.now % SECOND)
    }
}

pub fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(START + time).unwrap()
}

pub fn millis(time: Timestamp) -> Millis {
    time.as_millisecond() - START
}
