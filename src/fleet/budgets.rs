//! The budgets that pools share: per cluster, per fleet, and one zone at a time.
//!
//! What is in flight is counted from the objects, so the count survives a restart. Memory adds
//! only the first steps that are on their way to the API server, and whose turn it is.
//!
//! A tenant decides how long its refreshes take, so no namespace may have all of the fleet's budget while others exist.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Store;
use crate::api::reason::Reason;
use crate::plan::{Demand, Grant, Step, Subject};
use crate::view::Kind;

/// The API server gives up on any request within a minute. Until then an unanswered first step may still land.
const UNANSWERED_TIMEOUT: SignedDuration = SignedDuration::from_secs(65);

/// One place is kept for each namespace with nothing in flight, up to one in this many.
const KEPT_ONE_IN: usize = 10;

/// The namespace and the name.
type ClusterKey = (String, String);

/// The Machines in flight in one pool.
#[derive(Clone, Debug)]
pub struct Usage {
    pub cluster: String,
    pub machines: Vec<InFlight>,
}

#[derive(Clone, Debug)]
pub struct InFlight {
    pub zone: Option<String>,
    /// From then on it holds up no repair.
    pub stands_still_at: Timestamp,
}

#[derive(Default)]
pub struct Budgets {
    fleet_budget: usize,
    waiting: BTreeMap<Subject, Waiting>,
    /// By the pool, and the object that the first step writes to.
    reservations: BTreeMap<(Subject, Kind, String), Reservation>,
    /// A counter that orders admissions, and its value at each cluster's and pool's last one.
    turn: u64,
    pub(super) cluster_turns: BTreeMap<ClusterKey, u64>,
    pub(super) pool_turns: BTreeMap<Subject, u64>,
}

struct Waiting {
    demand: Demand,
    last_grant: Option<Grant>,
}

struct Reservation {
    cluster: String,
    zones: Vec<Option<String>>,
    /// The step applies only to this version of its object. Once the cache has a later one, it shows the outcome.
    version: u64,
    /// The steps on that version that have not been refused.
    unanswered: u32,
    expires: Timestamp,
}

impl Budgets {
    pub fn new(fleet_budget: usize) -> Self {
        Self { fleet_budget, ..Self::default() }
    }

    pub fn set_demand(&mut self, pool: &Subject, demand: Option<Demand>) {
        match demand {
            Some(demand) => drop(self.waiting.insert(pool.clone(), Waiting { demand, last_grant: None })),
            None => drop(self.waiting.remove(pool)),
        }
    }

    pub fn grant(&mut self, pool: &Subject, store: &Store, now: Timestamp) -> Grant {
        let grant = self.allocate(store, now).remove(pool).unwrap_or_default();
        if let Some(waiting) = self.waiting.get_mut(pool) {
            waiting.last_grant = Some(grant);
        }
        grant
    }

    /// The pools whose grant has changed since their last decision.
    pub fn regranted(&mut self, store: &Store, now: Timestamp) -> Vec<Subject> {
        let mut grants = self.allocate(store, now);
        grants.retain(|pool, grant| {
            self.waiting.get_mut(pool).is_some_and(|waiting| waiting.last_grant.replace(*grant) != Some(*grant))
        });
        grants.into_keys().collect()
    }

    pub fn reserve(&mut self, pool: &Subject, step: &Step, now: Timestamp) {
        let (key, version, machines) = (key_of(pool, step), step.object().1.version, step.starts());
        let Some(Waiting { demand: Demand { cluster, mut zones, .. }, .. }) = self.waiting.remove(pool) else { return };
        self.turn += 1;
        self.cluster_turns.insert((pool.namespace.clone(), cluster.clone()), self.turn);
        self.pool_turns.insert(pool.clone(), self.turn);

        zones.truncate(machines);
        // Of two claims on one version only one can land, but it may be the earlier and larger.
        let earlier = self.reservations.remove(&key).filter(|earlier| earlier.version == version);
        let unanswered = earlier.as_ref().map_or(0, |earlier| earlier.unanswered) + 1;
        for (index, zone) in earlier.into_iter().flat_map(|earlier| earlier.zones).enumerate() {
            if index >= machines || !zones.contains(&zone) {
                zones.push(zone);
            }
        }
        let expires = now + UNANSWERED_TIMEOUT;
        self.reservations.insert(key, Reservation { cluster, zones, version, unanswered, expires });
    }

    /// This first step has certainly not landed, so its share is free again.
    ///
    /// It may be refused only because an earlier one has landed and its reply was lost. Then the reservation stays.
    pub fn start_refused(&mut self, pool: &Subject, step: &Step) {
        let key = key_of(pool, step);
        match self.reservations.get_mut(&key) {
            Some(reservation) if reservation.unanswered > 1 => reservation.unanswered -= 1,
            _ => drop(self.reservations.remove(&key)),
        }
    }

    /// For a pool that is gone, and for its Cluster if that has no other.
    pub fn forget_turns(&mut self, pool: &Subject, store: &Store) {
        if self.pool_turns.remove(pool).is_some() {
            self.cluster_turns.retain(|(namespace, name), _| store.pools_of(namespace, name).next().is_some());
        }
    }

    /// When a share that was reserved for an unanswered step comes free.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.reservations.values().map(|reservation| reservation.expires).min()
    }

    /// Hands out what is free, one Machine at a time: to the most urgent class, and within it to
    /// the namespace with the fewest in flight, then to the cluster and the pool that have gone longest without a turn.
    fn allocate(&mut self, store: &Store, now: Timestamp) -> BTreeMap<Subject, Grant> {
        self.reservations.retain(|(pool, kind, name), reservation| {
            let version = store.version_of(*kind, &pool.namespace, name);
            reservation.expires > now && version.is_some_and(|version| version <= reservation.version)
        });
        if self.waiting.is_empty() {
            return BTreeMap::new();
        }
        let tenants = store.clusters.namespace_count();
        let mut load = Loads { fleet_budget: self.fleet_budget, tenants, ..Loads::default() };
        for (pool, Usage { cluster, machines }) in store.in_flight() {
            machines.iter().for_each(|it| load.add(pool, &cluster, &it.zone, it.stands_still_at > now));
        }
        let mut candidates = Vec::from_iter(self.waiting.iter().map(|(pool, Waiting { demand, .. })| Candidate {
            pool,
            cluster: (pool.namespace.clone(), demand.cluster.clone()),
            demand,
            granted: 0,
            may_be_claimed: self.reservations.keys().any(|(its, kind, _)| its == pool && *kind != Kind::Machine),
        }));
        // A pool that tries its first step again does not need the same share twice. But a repair may have passed it.
        let retried_by = |(pool, kind, name): &(Subject, Kind, String)| {
            candidates.iter().position(|it| it.pool == pool && (*kind != Kind::Machine || it.demand.first == *name))
        };
        let mut reserved = Vec::from_iter(self.reservations.iter().map(|(key, it)| (retried_by(key), &key.0, it)));
        reserved.sort_by_key(|(retried_by, ..)| *retried_by);
        for (retried_by, pool, Reservation { cluster, zones, .. }) in reserved {
            if let Some(it) =
                retried_by.map(|at| &mut candidates[at]).filter(|it| it.granted == 0 && load.limit(it).is_none())
            {
                it.granted = it.demand.zones.iter().zip(zones).take_while(|(a, b)| a == b).count();
            }
            zones.iter().for_each(|zone| load.add(pool, cluster, zone, true));
        }

        let mut turn = self.turn;
        let mut turns_now: BTreeMap<ClusterKey, u64> = BTreeMap::new();
        loop {
            let wanting =
                candidates.iter_mut().filter(|c| c.granted < c.demand.classes.len() && load.limit(c).is_none());
            let Some(next) = wanting.min_by_key(|c| {
                let cluster_turn = turns_now.get(&c.cluster).or_else(|| self.cluster_turns.get(&c.cluster));
                let in_namespace = load.all.namespaces.get(&c.pool.namespace);
                (
                    c.demand.classes[c.granted],
                    in_namespace,
                    cluster_turn,
                    c.granted,
                    self.pool_turns.get(c.pool),
                    c.demand.since,
                )
            }) else {
                break;
            };
            load.add(next.pool, &next.demand.cluster, &next.demand.zones[next.granted], true);
            next.granted += 1;
            turn += 1;
            turns_now.insert(next.cluster.clone(), turn);
        }
        let grant = |candidate: &Candidate| Grant {
            machines: candidate.granted,
            limit: (candidate.granted < candidate.demand.classes.len()).then(|| load.limit(candidate)).flatten(),
        };
        candidates.iter().map(|candidate| (candidate.pool.clone(), grant(candidate))).collect()
    }
}

fn key_of(pool: &Subject, step: &Step) -> (Subject, Kind, String) {
    let (kind, meta) = step.object();
    (pool.clone(), kind, meta.name.clone())
}

struct Candidate<'a> {
    pool: &'a Subject,
    cluster: ClusterKey,
    demand: &'a Demand,
    granted: usize,
    /// Whether a claim of ours has had no answer. Until the cache shows the outcome, the pool may only try that again.
    may_be_claimed: bool,
}

#[derive(Default)]
struct Loads {
    fleet_budget: usize,
    /// How many namespaces have a Cluster.
    tenants: usize,
    all: Load,
    /// Without the refreshes that stand still. Repairs wait only for these.
    moving: Load,
}

/// The Machines in flight.
#[derive(Default)]
struct Load {
    total: usize,
    namespaces: BTreeMap<String, usize>,
    /// The zone of each.
    clusters: BTreeMap<ClusterKey, Vec<Option<String>>>,
}

impl Loads {
    fn add(&mut self, pool: &Subject, cluster: &str, zone: &Option<String>, is_moving: bool) {
        for load in [&mut self.all].into_iter().chain(is_moving.then_some(&mut self.moving)) {
            load.total += 1;
            *load.namespaces.entry(pool.namespace.clone()).or_default() += 1;
            load.clusters.entry((pool.namespace.clone(), cluster.to_owned())).or_default().push(zone.clone());
        }
    }

    /// What keeps a pool from one more Machine.
    fn limit(&self, Candidate { cluster, demand, granted, may_be_claimed, .. }: &Candidate) -> Option<Reason> {
        let is_repair = demand.classes[*granted].is_repair();
        let load = if is_repair { &self.moving } else { &self.all };
        let in_flight = load.clusters.get(cluster).map_or(&[][..], Vec::as_slice);
        if *may_be_claimed && !demand.claims {
            Some(Reason::Queued)
        } else if in_flight.len() >= demand.cluster_budget {
            Some(Reason::ClusterBudget)
        } else if demand.one_zone_at_a_time && in_flight.iter().any(|zone| Some(zone) != demand.zones.first()) {
            Some(Reason::OtherZoneInFlight)
        } else {
            (!self.fleet_has_room(load, &cluster.0, is_repair)).then_some(Reason::FleetBudget)
        }
    }

    fn fleet_has_room(&self, load: &Load, namespace: &str, is_repair: bool) -> bool {
        if load.namespaces.contains_key(namespace) {
            let idle = self.tenants.saturating_sub(load.namespaces.len());
            return load.total + idle.min(self.fleet_budget.div_ceil(KEPT_ONE_IN)) < self.fleet_budget;
        }
        // One namespace can still have it all: if the budget is 1, or the others came later.
        load.total < self.fleet_budget || (is_repair && load.namespaces.len() == 1)
    }
}
