//! The budgets that pools share: per cluster, per fleet, and one zone at a time.
//!
//! What is in flight is counted from the objects, so the count survives a restart. Memory adds
//! only the claims that are on their way to the API server, and whose turn it is.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Store;
use crate::api::reason::Reason;
use crate::plan::{Demand, Grant, Subject};

/// The API server gives up on any request within a minute. Until then an unanswered claim may still land.
const UNANSWERED_CLAIM_TIMEOUT: SignedDuration = SignedDuration::from_secs(65);

/// The namespace and the name.
type ClusterKey = (String, String);

/// The Machines in flight in one pool.
#[derive(Clone, Debug)]
pub struct Usage {
    pub cluster: String,
    pub zones: Vec<Option<String>>,
}

#[derive(Default)]
pub struct Budgets {
    fleet_budget: usize,
    waiting: BTreeMap<Subject, Waiting>,
    reservations: BTreeMap<Subject, Reservation>,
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
    usage: Usage,
    /// The claim applies only to this version of the pool. Once the cache has a later one, it shows the outcome.
    pool_version: u64,
    /// The claims on that version that have not been refused.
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

    pub fn reserve(&mut self, pool: &Subject, pool_version: u64, machines: usize, now: Timestamp) {
        let Some(Waiting { demand: Demand { cluster, mut zones, .. }, .. }) = self.waiting.remove(pool) else { return };
        self.turn += 1;
        self.cluster_turns.insert((pool.namespace.clone(), cluster.clone()), self.turn);
        self.pool_turns.insert(pool.clone(), self.turn);

        zones.truncate(machines);
        // Of two claims on one version only one can land, but it may be the earlier and larger.
        let earlier = self.reservations.remove(pool).filter(|earlier| earlier.pool_version == pool_version);
        let unanswered = earlier.as_ref().map_or(0, |earlier| earlier.unanswered) + 1;
        for (index, zone) in earlier.into_iter().flat_map(|earlier| earlier.usage.zones).enumerate() {
            if index >= machines || !zones.contains(&zone) {
                zones.push(zone);
            }
        }
        let expires = now + UNANSWERED_CLAIM_TIMEOUT;
        let reservation = Reservation { usage: Usage { cluster, zones }, pool_version, unanswered, expires };
        self.reservations.insert(pool.clone(), reservation);
    }

    /// The pool's last claim has certainly not landed, so its share is free again.
    ///
    /// A claim may be refused only because an earlier one has landed and its reply was lost. Then the reservation stays.
    pub fn claim_refused(&mut self, pool: &Subject) {
        match self.reservations.get_mut(pool) {
            Some(reservation) if reservation.unanswered > 1 => reservation.unanswered -= 1,
            _ => drop(self.reservations.remove(pool)),
        }
    }

    /// For a pool that is gone, and for its Cluster if that has no other.
    pub fn forget_turns(&mut self, pool: &Subject, store: &Store) {
        if self.pool_turns.remove(pool).is_some() {
            self.cluster_turns
                .retain(|(namespace, name), _| store.deployments.children(namespace, name).next().is_some());
        }
    }

    /// When a share that was reserved for an unanswered claim comes free.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.reservations.values().map(|reservation| reservation.expires).min()
    }

    /// Hands out what is free, one Machine at a time: to the most urgent class, and within it to
    /// the cluster, and then the pool, that has gone longest without a turn.
    fn allocate(&mut self, store: &Store, now: Timestamp) -> BTreeMap<Subject, Grant> {
        self.reservations.retain(|pool, reservation| {
            reservation.expires > now && store.pool_version(pool).is_some_and(|v| v <= reservation.pool_version)
        });
        if self.waiting.is_empty() {
            return BTreeMap::new();
        }
        let mut load = Load::default();
        for (pool, usage) in store.in_flight() {
            load.add(pool, &usage.cluster, &usage.zones);
        }
        let mut candidates = Vec::from_iter(self.waiting.iter().map(|(pool, Waiting { demand, .. })| Candidate {
            pool,
            cluster: (pool.namespace.clone(), demand.cluster.clone()),
            demand,
            granted: 0,
        }));
        for (pool, Reservation { usage, .. }) in &self.reservations {
            load.add(pool, &usage.cluster, &usage.zones);
            // A pool that tries its claim again does not need the same share twice.
            if let Some(candidate) = candidates.iter_mut().find(|candidate| candidate.pool == pool) {
                candidate.granted = candidate.demand.zones.iter().zip(&usage.zones).take_while(|(a, b)| a == b).count();
            }
        }

        let mut turn = self.turn;
        let mut turns_now: BTreeMap<ClusterKey, u64> = BTreeMap::new();
        while load.total < self.fleet_budget {
            let wanting =
                candidates.iter_mut().filter(|c| c.granted < c.demand.classes.len() && load.limit(c).is_none());
            let Some(next) = wanting.min_by_key(|c| {
                let cluster_turn = turns_now.get(&c.cluster).or_else(|| self.cluster_turns.get(&c.cluster));
                (c.demand.classes[c.granted], cluster_turn, c.granted, self.pool_turns.get(c.pool), c.demand.since)
            }) else {
                break;
            };
            load.add(next.pool, &next.demand.cluster, &next.demand.zones[next.granted..=next.granted]);
            next.granted += 1;
            turn += 1;
            turns_now.insert(next.cluster.clone(), turn);
        }
        let grant = |candidate: &Candidate| Grant {
            machines: candidate.granted,
            limit: (candidate.granted < candidate.demand.classes.len())
                .then(|| load.limit(candidate).unwrap_or(Reason::FleetBudget)),
        };
        candidates.iter().map(|candidate| (candidate.pool.clone(), grant(candidate))).collect()
    }
}

struct Candidate<'a> {
    pool: &'a Subject,
    cluster: ClusterKey,
    demand: &'a Demand,
    granted: usize,
}

/// The zone of each Machine in flight, by cluster.
#[derive(Default)]
struct Load {
    total: usize,
    clusters: BTreeMap<ClusterKey, Vec<Option<String>>>,
}

impl Load {
    fn add(&mut self, pool: &Subject, cluster: &str, zones: &[Option<String>]) {
        self.total += zones.len();
        self.clusters.entry((pool.namespace.clone(), cluster.to_owned())).or_default().extend_from_slice(zones);
    }

    /// What in its own cluster keeps a pool from one more Machine.
    fn limit(&self, candidate: &Candidate) -> Option<Reason> {
        let Candidate { cluster, demand, .. } = candidate;
        let in_flight = self.clusters.get(cluster).map_or(&[][..], Vec::as_slice);
        if in_flight.len() >= demand.cluster_budget {
            return Some(Reason::ClusterBudget);
        }
        let elsewhere = in_flight.iter().any(|zone| Some(zone) != demand.zones.first());
        (demand.one_zone_at_a_time && elsewhere).then_some(Reason::OtherZoneInFlight)
    }
}
