//! The races that are excused, since Kubernetes has no transaction over several objects. The interval is the time
//! from the start of our live read until our write lands. A read that lists no Machines starts with the step
//! of ours that it relies on. An event excuses one violation, and is then spent.

use std::collections::BTreeMap;

use strum::EnumIter;

use crate::sim::{Reached, Sender, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum Race {
    /// Another Machine of the pool fails or is deleted in the interval, which in a control plane lasts until the drain
    /// begins. Excused: that one deletion leaves the pool short.
    LateLoss,
    /// The record, the pool's annotation or the health check withdraws the request in the interval. Excused: the
    /// Machine is replaced all the same.
    LateCancel,
    /// The Cluster is paused or contact is lost in the interval. Excused: one scale, detach or delete in each pool.
    LateStop,
    /// The owner scales up in the interval. Excused: a spare, or the flagged Machine, is deleted and made again.
    LateScaleUp,
    /// As we lower a set, it starts a Machine: one that someone else deleted has just gone, or creation is no longer
    /// blocked. Excused: Cluster API deletes the spare or the flagged Machine.
    LateCreation,
    /// An `OnDelete` pool gets a new template as its set starts a Machine; this needs no step of ours. Excused: Cluster
    /// API deletes one Machine of that set, and makes another.
    LateTemplate,
    /// A pod, volume or Node changes in the interval, or just before it: a live read of the workload cluster stands for
    /// 2 s, and a status takes up to 3 s to be written. Excused: a check that held at some instant of that time no
    /// longer holds.
    LateWorkloadChange,
    /// Someone lifts the pool's pause while its set is raised. Excused: Cluster API deletes a spare or a flagged
    /// Machine, one for each spare.
    LiftedPause,
    /// A mark on a Node or pod, which we gave up on or another leader sent, lands after the read that found the Node
    /// clean. Excused: that mark stays, to be undone by hand.
    OvertakenMark,
    /// A move revives a draining Machine while a sibling has a user's `delete-machine`. Excused: Cluster API deletes
    /// that sibling instead.
    MarkedSiblingInMove,
    /// There is a second writer: another leader, or a write of ours that we gave up on. Excused: one start does not
    /// count toward the budgets, or a race above is lost once more.
    TwoLeaders,
}

/// By the Machine or the pool that they are about: the version of each event, and whether it is spent.
pub type Events = BTreeMap<(Race, String), Vec<(u64, bool)>>;

impl Race {
    /// How often it may be excused in a million schedules.
    pub fn ceiling(self) -> u64 {
        match self {
            Self::LateStop => 14_000,
            Self::LateLoss | Self::LateCancel => 5_500,
            Self::LiftedPause => 2_400,
            Self::OvertakenMark => 700,
            Self::LateScaleUp => 1_000,
            Self::LateWorkloadChange => 400,
            Self::TwoLeaders => 200,
            Self::MarkedSiblingInMove | Self::LateTemplate => 120,
            Self::LateCreation => 60,
        }
    }
}

impl World {
    pub(super) fn begin_race(&mut self, race: Race, about: &str) {
        self.judge.races.entry((race, about.to_owned())).or_default().push((self.version, false));
    }

    /// The version at which the race last began, or zero.
    pub(super) fn race_began(&self, race: Race, about: &str) -> u64 {
        self.judge.races.get(&(race, about.to_owned())).and_then(|events| events.last()).map_or(0, |event| event.0)
    }

    /// Excuses a write if the race began after the live read behind it did.
    pub(super) fn lost_race(&mut self, race: Race, about: &str, sender: Sender) -> bool {
        let mut events = self.judge.races.get_mut(&(race, about.to_owned())).into_iter().flatten();
        match events.find(|(version, is_spent)| *version > sender.read_from && !*is_spent) {
            Some((_, is_spent)) => *is_spent = true,
            None => return self.race_began(race, about) > sender.read_from && self.was_second_writer(),
        }
        self.excuse(race);
        true
    }

    /// A second leader, or a write that its sender has given up on, can lose the same race again.
    pub(super) fn was_second_writer(&mut self) -> bool {
        let Some(left) = self.judge.overlaps.checked_sub(1) else { return false };
        self.judge.overlaps = left;
        self.excuse(Race::TwoLeaders);
        true
    }

    pub(super) fn excuse(&mut self, race: Race) {
        self.say("judge", || format!("excused: {race:?}"));
        self.reached.push(Reached::Excused(race));
    }
}
