//! Virtual time, and the events that wait for it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use jiff::Timestamp;

use super::world::World;

/// Since the schedule began.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const DAY: Millis = 24 * 3600 * SECOND;

const START: Millis = 1_800_000_000 * SECOND;

pub type Event = Box<dyn FnOnce(&mut World)>;

#[derive(Default)]
pub struct Clock {
    pub now: Millis,
    /// Events of one instant happen in the order in which they were added.
    due: BinaryHeap<Reverse<(Millis, usize)>>,
    events: Vec<Option<Event>>,
}

impl Clock {
    pub fn at(&mut self, time: Millis, event: Event) {
        self.due.push(Reverse((time.max(self.now), self.events.len())));
        self.events.push(Some(event));
    }

    /// Moves on to the next event, unless that is further away than `horizon`.
    pub fn advance(&mut self, horizon: Millis) -> Option<Event> {
        let &Reverse((time, index)) = self.due.peek().filter(|next| next.0.0 - self.now <= horizon)?;
        self.due.pop();
        self.now = time;
        self.events[index].take()
    }

    pub fn events_so_far(&self) -> usize {
        self.events.len()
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
