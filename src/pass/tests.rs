//! What a pass remembers of the API server's answers.

use std::cell::Cell;

use futures::executor::block_on;
use jiff::{SignedDuration, Timestamp};
use kube::core::Status;

use serde_json::json;

use super::{Io, Read, live};
use crate::api::keys;
use crate::api::reboot::Reboot;
use crate::error::Error;
use crate::fleet;
use crate::plan::tests::fixture::{Change, SECOND, World};
use crate::plan::{Access, Report, Snapshot, Step, Subject, WatchList, WorkloadAction, decide_and_report};
use crate::view::{
    ControlPlaneVersions, InfrastructureMachine, Kind, Machine, MachineRefresh, Object, Reference, Remediator,
};

/// A server on which a request for one Machine takes a minute, and from which all but `md-1` have vanished.
struct Server {
    pool: Snapshot,
    now: Cell<Timestamp>,
    listed_at: Cell<Option<Timestamp>>,
}

impl Io for Server {
    fn now(&self) -> Timestamp {
        self.now.get()
    }

    async fn read(&self, _: &str, read: Read) -> Result<Vec<Object>, Error> {
        Ok(match read {
            Read::Get(Kind::Machine, _) => {
                self.now.update(|now| now + SignedDuration::from_mins(1));
                Vec::new()
            }
            Read::MachinesOf(_) => {
                self.listed_at.set(Some(self.now()));
                vec![Object::Machine(self.pool.machines["md-1"].clone())]
            }
            Read::OtherRecords => self.pool.records.values().cloned().map(Object::MachineRefresh).collect(),
            _ => Vec::new(),
        })
    }

    fn watch_filter(&self) -> Option<&str> {
        None
    }

    async fn read_infrastructure(&self, _: &str, _: &Reference) -> Result<InfrastructureMachine, Error> {
        unreachable!()
    }

    async fn read_remediator(&self, _: &Machine, _: &Reboot) -> Result<Remediator, Error> {
        unreachable!("no Machine has a reboot")
    }

    async fn read_versions(&self, _: &str, _: &Reference) -> Result<ControlPlaneVersions, Error> {
        unreachable!()
    }

    async fn step(&self, _: &Step) -> Result<Option<Object>, Error> {
        unreachable!()
    }

    async fn report(&self, _: Kind, _: &Report) -> Result<Option<Object>, Error> {
        unreachable!()
    }

    fn workload(&self, _: &Subject) -> Access {
        Access::Off
    }

    fn watch_workload(&self, _: &Snapshot, _: Option<WatchList>) {}

    fn write_workload(&self, _: &Subject, _: Vec<WorkloadAction>) {}

    async fn await_workload_read(&self, _: &Subject) {}
}

#[test]
fn a_live_read_is_no_fresher_than_its_list_of_machines() {
    let mut world = World::with_pool_of(2);
    world.flag("md-0");
    let pool = world.settle("md").snapshot;
    let server = Server { pool: pool.clone(), now: world.now.into(), listed_at: None.into() };
    let first = block_on(live::read(&server, &pool, true, None)).unwrap();
    assert_eq!(first.read_live_at, None);
    let second = block_on(live::read(&server, &first, true, None)).unwrap();
    assert_eq!(second.read_live_at, server.listed_at.get());
}

#[test]
fn a_read_asks_for_few_of_many_vanished_machines_and_only_their_refreshes_end() {
    let mut world = World::with_pool_of(100);
    world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "all");
    let pool = world.settle("md").snapshot;
    let server = Server { pool: pool.clone(), now: world.now.into(), listed_at: None.into() };
    let first = block_on(live::read(&server, &pool, true, None)).unwrap();
    let Snapshot { machines, unread_machines, read_live_at, .. } =
        block_on(live::read(&server, &first, true, None)).unwrap();
    assert_eq!(server.now().duration_since(world.now), SignedDuration::from_mins(16));

    let live = Snapshot { machines, unread_machines, read_live_at, grant: Some(Default::default()), ..pool };
    let plan = decide_and_report(&live, &world.fleet.settings, server.now());
    let is_ending = |it: &&Report| matches!(it, Report::UpdateRecord { ledger, .. } if !ledger.is_open());
    assert_eq!(plan.reports.iter().filter(is_ending).count(), 16);
}

#[test]
fn a_live_read_covers_a_record_that_has_taken_over_another_ones_attempt() {
    let mut pool = World::detached().settle("md").snapshot;
    let mut record = MachineRefresh::clone(&pool.records.remove("md-0").unwrap());
    record.meta.name = "ticket".into();
    pool.absorb(record.into());
    let server = Server { pool: pool.clone(), now: Cell::default(), listed_at: None.into() };
    assert!(block_on(live::read(&server, &pool, true, None)).unwrap().records.is_empty());
}

#[test]
fn a_live_read_covers_a_health_checks_request_that_only_the_cache_has() {
    let mut world = World::detached();
    world.fail_health_check("md-0");
    let pool = world.fleet.snapshot(&Subject::pool("ns", "md"), world.now);
    let server = Server { pool: pool.clone(), now: Cell::default(), listed_at: None.into() };
    assert_eq!(
        (pool.remediations.len(), block_on(live::read(&server, &pool, true, None)).unwrap().remediations.len()),
        (1, 0)
    );
}

#[test]
fn a_live_read_before_a_hand_back_finds_a_cancelled_record_that_the_cache_lacks() {
    let mut world = World::with_control_plane_of(3);
    world.annotate(Kind::Machine, "cp-0", keys::HANDED_BACK, "true");
    let cached = world.fleet.snapshot(&Subject::pool("ns", &world.pool), world.now);
    let mut pool = cached.clone();
    pool.machines.insert("md-1".into(), cached.machines["cp-0"].clone());
    for (name, machine) in [("ticket", "cp-0"), ("another", "cp-1")] {
        let record = json!({"metadata": {"name": name}, "spec": {"machineName": machine, "cancel": true}});
        pool.absorb(Kind::MachineRefresh.parse(&record.to_string()).unwrap());
    }
    let server = Server { pool, now: Cell::default(), listed_at: None.into() };
    assert!(block_on(live::read(&server, &cached, true, None)).unwrap().records.keys().eq(["ticket"]));
}

#[test]
fn a_step_no_longer_counts_as_failing_once_a_try_may_have_landed() {
    let refused = |code| Error::Answered(Status::failure("no", "").with_code(code).boxed());
    for (last, still_fails) in [(refused(403), true), (refused(409), true), (Error::Transport(String::new()), false)] {
        let (mut world, subject) = (World::with_pool_of(1), Subject::pool("ns", "md"));
        let step = Step::Delete { machine: world.settle("md").snapshot.machines["md-0"].clone() };
        for error in [refused(403), refused(403), last] {
            world.pass(SECOND * 5);
            world.fleet.note_step(&subject, &step, Some(&error), world.now);
        }
        assert_eq!(world.fleet.snapshot(&subject, world.now).failed_steps.contains_key(&step.id()), still_fails);
    }
}

#[test]
fn the_machines_are_not_listed_for_a_moment_after_the_watch_has_brought_our_own_write() {
    let subject = Subject::pool("ns", "md");
    let cases: [(&str, Change, bool); 5] = [
        ("it has just arrived", |world| world.pass(SECOND), true),
        ("it is old", |world| world.pass(SECOND * 2), false),
        ("the clock has gone back", |world| world.pass(-SECOND), false),
        ("a later write is on its way", |it| it.fleet.barriers.set(&Subject::pool("ns", "md"), 99, it.now), false),
        (
            "a list has brought a later version, and has yet to bring the other Machines",
            |world| {
                world.fleet.store.apply(fleet::Change::ListBegan(Kind::Machine));
                world.flag("md-0");
            },
            false,
        ),
    ];
    for (what, change, is_saved) in cases {
        let mut world = World::with_pool_of(2);
        let (pool, sent_at) = (world.fleet.snapshot(&subject, world.now), world.now);
        world.fleet.barriers.set(&subject, pool.machines["md-1"].meta.version, sent_at);
        change(&mut world);
        let server = Server { pool: pool.clone(), now: world.now.into(), listed_at: None.into() };
        let live = block_on(live::read(&server, &pool, true, world.fleet.caught_up(&subject, world.now))).unwrap();
        let expected = if is_saved { (None, Some(sent_at), 2) } else { (Some(world.now), Some(world.now), 1) };
        assert_eq!((server.listed_at.get(), live.read_live_at, live.machines.len()), expected, "{what}");
    }
}
