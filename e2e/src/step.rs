//! The steps of a refresh, recognised by the request that makes each.

use serde_json::Value;

use crate::api::kinds::*;
use crate::fixtures::Pool;
use crate::keys;
use crate::proxy::{Match, Request};

const SURGE: &str = "refresh.cluster.x-k8s.io/surge";
const RETIRING: &str = "refresh.cluster.x-k8s.io/retiring";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// The MachineDeployment is paused and claimed.
    Claim,
    /// The MachineSet goes to N+1.
    Raise,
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

impl Step {
    pub const ALL: &[Self] =
        &[Self::Claim, Self::Raise, Self::Boot, Self::Mark, Self::Delete, Self::Lower, Self::LetGo, Self::Release];

    /// While the spare boots, and on each side of the point of no return. A Machine costs the bed over a second of CPU.
    pub const KEY: &[Self] = &[Self::Boot, Self::Delete, Self::Lower];

    /// The steps from this one to `last`, both included.
    pub fn to(self, last: Self) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|step| (self..=last).contains(step)).collect()
    }

    /// The steps that are writes of the controller's.
    pub fn writes() -> Vec<Self> {
        Self::ALL.iter().copied().filter(|step| *step != Self::Boot).collect()
    }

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
        match self {
            Self::Claim => of_pool.when(sets(keys::PAUSED, Value::is_string)),
            Self::Raise => of_set.when(sets(SURGE, Value::is_string)),
            Self::Boot => Match::any().when(|_| false),
            Self::Mark => of_old.when(sets(RETIRING, Value::is_string)),
            Self::Delete => Match::verb("delete").of(MACHINE).named(old),
            Self::Lower => of_set.when(sets(SURGE, Value::is_null)),
            Self::LetGo => of_old.containing("finalizers").when(|request| !request.body.contains(keys::OURS)),
            Self::Release => of_pool.when(sets(keys::CLAIM, Value::is_null)),
        }
    }
}

fn sets(annotation: &'static str, to: fn(&Value) -> bool) -> impl Fn(&Request) -> bool {
    move |request| {
        let patch: Value = serde_json::from_str(&request.body).unwrap_or_default();
        patch["metadata"]["annotations"].get(annotation).is_some_and(to)
    }
}
