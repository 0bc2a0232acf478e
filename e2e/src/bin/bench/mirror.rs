//! Pools as three watches show them, to wait on without polling. Pools must have distinct names.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use bed::api::Change;
use bed::host::Tasks;
use bed::prelude::*;
use tokio::sync::watch;
use tokio::time::timeout;

/// Long enough for a pool that waits behind hundreds of others.
const DEADLINE: Duration = secs(600);

pub struct Mirror {
    pools: Arc<Pools>,
    _watches: Tasks,
}

#[derive(Default)]
struct Pools(Mutex<HashMap<String, watch::Sender<Seen>>>);

/// One pool, with one MachineSet.
#[derive(Default)]
pub struct Seen {
    pub deployment: Option<Object>,
    pub set: Option<Object>,
    pub machines: BTreeMap<String, Object>,
}

impl Mirror {
    pub async fn of(api: &Api) -> Result<Self> {
        let mirror = Self { pools: Arc::default(), _watches: Tasks::default() };
        for kind in [MACHINE_DEPLOYMENT, MACHINE_SET, MACHINE] {
            let (mut changes, pools) = (api.watch(kind).await?, mirror.pools.clone());
            mirror._watches.spawn(async move {
                loop {
                    pools.take_in(changes.next().await);
                }
            });
        }
        Ok(mirror)
    }

    /// Waits until `look` finds something in the pool. `what` completes "the pool ...".
    pub async fn find<T>(&self, pool: &str, what: &str, look: impl Fn(&Seen) -> Option<T>) -> Result<T> {
        let (mut seen, mut found) = (self.pools.named(pool).subscribe(), None);
        let is_found = |seen: &Seen| {
            found = look(seen);
            found.is_some()
        };
        drop(timeout(DEADLINE, seen.wait_for(is_found)).await);
        found.with_context(|| format!("waited {DEADLINE:?} in vain until {pool} {what}"))
    }

    pub async fn until(&self, pool: &str, what: &str, test: impl Fn(&Seen) -> bool) -> Result<()> {
        self.find(pool, what, |seen| test(seen).then_some(())).await
    }

    pub async fn until_gone(&self, pool: &str, machine: &str) -> Result<()> {
        self.until(pool, &format!("has lost {machine}"), |seen| !seen.machines.contains_key(machine)).await
    }
}

impl Pools {
    fn named(&self, pool: &str) -> watch::Sender<Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(pool.to_owned()).or_default().clone()
    }

    fn take_in(&self, Change { kind, object, gone }: Change) {
        let pool = self.named(object.label(keys::DEPLOYMENT_NAME).unwrap_or(object.name()));
        pool.send_modify(|seen| match kind {
            MACHINE_DEPLOYMENT => seen.deployment = Some(object),
            MACHINE_SET => seen.set = Some(object),
            _ if gone => drop(seen.machines.remove(object.name())),
            _ => drop(seen.machines.insert(object.name().to_owned(), object)),
        });
    }
}
