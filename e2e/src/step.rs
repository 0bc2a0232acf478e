//! The steps of a refresh, recognised by the request that makes each.

use std::ops::RangeBounds;

use serde::Serialize;
use serde_json::Value;

use crate::api::kinds::*;
use crate::fixtures::Pool;
use crate::keys;
use crate::proxy::{Match, Request};

const SURGE: &str = "refresh.cluster.x-k8s.io/surge";
const RETIRING: &str = "refresh.cluster.x-k8s.io/retiring";

/// The strategies that make the spare first. Each serializes as a policy names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Strategy {
    Surge,
    Detach,
}

/// The steps of both strategies, in order. [`Strategy::steps`] says which has which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// The MachineDeployment is paused and claimed.
    Claim,
    /// The MachineSet goes to N+1.
    Raise,
    /// The attempt is stored on the old Machine.
    Begin,
    /// The old Machine leaves its MachineSet.
    Detach,
    /// The spare's Node joins. This is the one step that is no write of the controller's.
    Boot,
    /// The old Machine gets the finalizer and `delete-machine`.
    Mark,
    /// The point of no return.
    Delete,
    /// The MachineSet goes back to N.
    Lower,
    /// The finalizer comes off.
    LetGo,
    /// The pause and the claim come off.
    Release,
}

/// Where a refresh is to be stopped: just before this step of this strategy.
pub type Stop = (Strategy, Step);

impl Strategy {
    pub const BOTH: [Self; 2] = [Self::Surge, Self::Detach];

    pub fn steps(self) -> &'static [Step] {
        use Step::*;
        match self {
            Self::Surge => &[Claim, Raise, Boot, Mark, Delete, Lower, LetGo, Release],
            Self::Detach => &[Begin, Detach, Boot, Mark, Delete, LetGo],
        }
    }

    /// The steps that are writes of the controller's.
    pub fn writes(self) -> Vec<Step> {
        self.steps().iter().copied().filter(|step| *step != Step::Boot).collect()
    }

    /// The write that has Cluster API make the spare.
    pub fn step_to_spare(self) -> Step {
        match self {
            Self::Surge => Step::Raise,
            Self::Detach => Step::Detach,
        }
    }

    pub fn step_after_delete(self) -> Step {
        match self {
            Self::Surge => Step::Lower,
            Self::Detach => Step::LetGo,
        }
    }

    /// Those of these steps that it has.
    pub fn at(self, steps: &[Step]) -> Vec<Stop> {
        self.at_each(..).into_iter().filter(|(_, step)| steps.contains(step)).collect()
    }

    pub fn at_each(self, range: impl RangeBounds<Step>) -> Vec<Stop> {
        self.steps().iter().filter(|step| range.contains(step)).map(|&step| (self, step)).collect()
    }

    /// While the spare boots, and on each side of the point of no return. A Machine costs the bed over a second of CPU.
    pub fn mid_refresh(self) -> Vec<Stop> {
        self.at(&[Step::Boot, Step::Delete, self.step_after_delete()])
    }
}

impl Step {
    /// Whether the old Machine can still be kept, while this step is yet to be made.
    pub fn can_turn_back(self) -> bool {
        self <= Self::Delete
    }

    /// The request that makes this step in the refresh of Machine `old`.
    pub fn of(self, pool: &Pool, old: &str) -> Match {
        let set_prefix = format!("{}-", pool.name);
        let of_set = Match::verb("patch").of(MACHINE_SET).when(move |request| request.name.starts_with(&set_prefix));
        let of_pool = Match::verb("patch").of(MACHINE_DEPLOYMENT).named(&pool.name);
        let of_old = Match::verb("patch").of(MACHINE).named(old);
        let detaches = sets("annotations", keys::DETACHED, Value::is_string);
        let annotates = |key, to| sets("annotations", key, to);
        match self {
            Self::Claim => of_pool.when(annotates(keys::PAUSED, Value::is_string)),
            Self::Raise => of_set.when(annotates(SURGE, Value::is_string)).containing("replicas"),
            Self::Begin => of_old.when(annotates(keys::ATTEMPT, Value::is_string)).when(move |it| !detaches(it)),
            Self::Detach => of_old.when(detaches),
            Self::Boot => Match::any().when(|_| false),
            Self::Mark => of_old.when(annotates(RETIRING, Value::is_string)),
            Self::Delete => Match::verb("delete").of(MACHINE).named(old),
            Self::Lower => of_set.when(annotates(SURGE, Value::is_null)),
            Self::LetGo => of_old.containing("finalizers").when(|request| !request.body.contains(keys::OURS)),
            Self::Release => of_pool.when(annotates(keys::CLAIM, Value::is_null)),
        }
    }
}

fn sets(map: &'static str, key: &'static str, to: fn(&Value) -> bool) -> impl Fn(&Request) -> bool {
    move |request| {
        let patch: Value = serde_json::from_str(&request.body).unwrap_or_default();
        patch["metadata"][map].get(key).is_some_and(to)
    }
}
