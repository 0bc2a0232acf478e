//! A decision gets only those of a pool's ended records that can matter to it.

use serde_json::json;

use super::fixture::{Change, HOUR, World};
use crate::api::keys;
use crate::api::ledger::Vacancy;
use crate::plan::{Report, Subject};
use crate::view::Kind;

/// Someone else has deleted the Machines of the records `old-00`, `old-01` and so on, an hour apart.
fn with_history(records: usize) -> World {
    let mut world = World::with_pool_of(2);
    for number in 0..records {
        add_ended_record(&mut world, &format!("old-{number:02}"));
        world.pass(HOUR);
    }
    world
}

fn add_ended_record(world: &mut World, machine: &str) {
    world.add_machine("md", "md", machine);
    world.edit(Kind::MachineRefresh, machine, json!({"spec": {"machineName": machine}}));
    world.settle("md");
    world.delete(Kind::Machine, machine);
    assert_eq!(world.reason_of(machine), "DeletedByOthers");
}

fn records_seen(world: &World) -> Vec<String> {
    world.fleet.snapshot(&Subject::pool("ns", "md"), world.now).records.into_keys().collect()
}

#[test]
fn a_decision_sees_the_next_record_to_expire_and_any_that_a_change_concerns() {
    let cases: [(Change, &[&str]); 8] = [
        (|_| {}, &[]),
        (|world| world.add_machine("md", "md", "old-03"), &["old-03"]),
        (|world| world.edit_record("old-03", |record| record.retry = true), &["old-03"]),
        (|world| world.edit_record("old-03", |record| record.meta.generation += 1), &["old-03"]),
        (|world| world.edit_record("old-03", |record| record.status = Default::default()), &["old-03"]),
        (|world| world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "a"), &["old-01", "old-02", "old-03"]),
        (|world| world.annotate(Kind::MachineDeployment, "md", keys::REFRESH, "2999-01-01"), &[]),
        (
            |world| {
                let vacancy = Some(Vacancy { since: world.now - HOUR, gone_at: None });
                world.edit_record("old-01", |record| record.ledger.as_mut().unwrap().vacancy = vacancy);
            },
            &["old-01", "old-03"],
        ),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut world = with_history(4);
        change(&mut world);
        assert_eq!(records_seen(&world), [&["old-00"], expected].concat(), "case {index}");
    }
}

#[test]
fn a_decision_sees_the_refreshes_that_have_ended_since_a_machine_was_detached() {
    let mut world = with_history(2);
    world.policy(json!({"strategy": "Detach"}));
    world.flag("md-0");
    world.run();
    add_ended_record(&mut world, "old-02");
    assert_eq!(records_seen(&world), ["md-0", "old-00", "old-02"]);
}

#[test]
fn each_record_is_deleted_in_its_time_and_many_that_are_overdue_go_in_batches() {
    let mut world = with_history(70);
    let first = world.now - HOUR * 70 + HOUR * 24 * 7;
    let deleted = |world: &mut World| {
        world.plan("md").reports.iter().filter(|report| matches!(report, Report::DeleteRecord { .. })).count()
    };
    assert_eq!((deleted(&mut world), world.plan("md").wake_at), (0, Some(first)));
    world.now = first + HOUR;
    assert_eq!((deleted(&mut world), world.plan("md").wake_at), (2, Some(first + HOUR * 2)));
    world.now = first + HOUR * 70;
    assert_eq!(deleted(&mut world), 65);
}

#[test]
fn a_record_that_has_found_no_machine_and_ended_is_woken_only_by_a_machine_of_that_name() {
    let mut world = World::with_pool_of(1);
    world.edit(Kind::MachineRefresh, "typo", json!({"spec": {"machineName": "typo"}}));
    let subject = Subject::of_record(world.fleet.store.records.get("ns", "typo").unwrap());
    assert!(world.edit(Kind::Remediation, "md-0", json!({})).contains(&subject));

    let ended = world.fleet.dry_run(&subject, world.now).snapshot.records["typo"].clone();
    world.edit_record("typo", |record| *record = (*ended).clone());
    assert!(!world.edit(Kind::Remediation, "md-0", json!({})).contains(&subject));

    // Until its pool has taken the record up, that Machine can have no other.
    let mut later = world.machine("md-0").clone();
    (later["metadata"]["name"], later["metadata"]["uid"]) = (json!("typo"), json!("typo"));
    assert!(world.edit(Kind::Machine, "typo", later).contains(&subject));
}
