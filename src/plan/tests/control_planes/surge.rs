//! From the start to the drain.

use super::*;
use crate::api::strategy::StrategyChoice;
use crate::plan::{Next, Step};

#[test]
fn the_machine_is_held_before_it_is_outdated_and_let_go_only_when_its_spare_is_ready() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    assert_eq!(
        world.run(),
        [
            "begin Surge on Machine cp-0",
            "hold Machine cp-0",
            "change the template's name on the infrastructure of Machine cp-0",
            "update the attempt on Machine cp-0",
        ]
    );
    for key in [capi::DELETE_MACHINE, capi::SKIP_REMEDIATION, keys::HELD, keys::PRE_DRAIN_HOOK] {
        assert!(world.has("cp-0", key), "{key}");
    }

    let mut world = World::surging_control_plane();
    assert_eq!((world.reason_of("cp-0").as_str(), world.has("cp-0", keys::HELD)), ("WaitingForReplacement", true));
    world.set_condition("spare", "NodeReady", "True", "");
    assert_eq!(world.run(), ["let the control plane delete Machine cp-0 (replaced-by=spare)"]);

    world.set_condition("spare", "NodeReady", "False", "NodeNotReady");
    assert_eq!(world.run(), ["hold Machine cp-0"], "it has not been deleted yet");
    world.set_condition("spare", "NodeReady", "True", "");
    world.run();
    world.drain("cp-0");
    assert_eq!(world.run(), ["remove our finalizer from Machine cp-0"]);
    world.delete(Kind::Machine, "cp-0");
    assert_eq!(world.message_of("cp-0"), "Machine spare has replaced cp-0.");
}

#[test]
fn nothing_starts_unless_the_flagged_machine_is_the_only_one_that_the_control_plane_could_choose() {
    let cases: [(Change, &str); 9] = [
        (|_| {}, "Surge"),
        (|world| world.kill("cp-1"), "ControlPlaneBlocked"),
        (|world| world.set_condition("cp-0", "EtcdMemberHealthy", "False", ""), "ControlPlaneBlocked"),
        (|world| world.annotate(Kind::Machine, "cp-1", capi::DELETE_MACHINE, ""), "ControlPlaneBlocked"),
        (|world| world.set_condition("cp-1", "UpToDate", "False", "NotUpToDate"), "RolloutInProgress"),
        (|world| world.drain("cp-1"), "PoolSettling"),
        (|world| world.edit_control_plane(json!({"spec": {"replicas": 5}})), "PoolSettling"),
        (|world| world.edit_control_plane(json!({"metadata": {"generation": 2}})), "PoolSettling"),
        (|world| world.annotate(Kind::ControlPlane, "cp", capi::PAUSED, ""), "PoolPaused"),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut world = World::with_control_plane_of(3);
        change(&mut world);
        world.flag("cp-0");
        assert_eq!(world.start_of("cp-0"), expected, "case {index}");
    }
}

#[test]
fn one_machine_goes_at_a_time_and_by_surge_whatever_the_policy_says() {
    let mut world = World::with_control_plane_of(3);
    world.policy(json!({"budget": {"perPool": 3, "perCluster": "50%"}, "strategy": "DeleteFirst"}));
    world.annotate(Kind::ControlPlane, "cp", keys::REFRESH, "all");
    let begun = Vec::from_iter(world.run().into_iter().filter(|step| step.starts_with("begin")));
    assert_eq!(begun, ["begin Surge on Machine cp-0"]);
    assert_eq!([world.reason_of("cp-1"), world.reason_of("cp-2")], ["Queued", "Queued"]);
}

#[test]
fn a_refusal_names_its_cause() {
    let no_surge = |world: &mut World| {
        world.edit_control_plane(json!({"spec": {"rollout": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}}}));
    };
    let delete_first = |world: &mut World| {
        world.settle(&world.pool.clone());
        world.edit_record("cp-0", |record| record.spec.strategy = Some(StrategyChoice::DeleteFirst));
    };
    let cases: [(Change, &str); 3] =
        [(no_surge, "maxSurge of 0"), (World::drop_the_flag, "--control-planes"), (delete_first, "etcd member")];
    for (change, cause) in cases {
        let mut world = World::with_control_plane_of(3);
        world.flag("cp-0");
        change(&mut world);
        assert_eq!((world.run(), world.reason_of("cp-0").as_str()), (vec![], "ControlPlaneMachine"), "{cause}");
        assert!(world.message_of("cp-0").contains(cause), "{}", world.message_of("cp-0"));
    }
}

#[test]
fn an_infrastructure_machine_that_names_no_template_fails_with_no_mark() {
    let mut world = World::with_control_plane_of(3);
    world.cloned_from = None;
    world.flag("cp-0");
    assert!(!world.run().iter().any(|step| step.starts_with("hold")));
    assert!(world.message_of("cp-0").contains(capi::CLONED_FROM_NAME));
    assert_eq!((world.marks_on("cp-0"), world.reason_of("cp-0").as_str()), (vec![], "AttemptsExhausted"));
}

#[test]
fn a_machine_that_is_deleted_while_held_is_drained_only_once_its_spare_is_ready() {
    let mut world = World::surging_control_plane();
    world.start_deleting("cp-0");
    world.set_condition("cp-0", "EtcdMemberHealthy", "False", "Deleting");
    world.cancel("cp-0");
    world.pass(SECOND * 3600);
    assert_eq!((world.run(), world.reason_of("cp-0").as_str()), (vec![], "CannotGoBack"));
    world.set_condition("spare", "NodeReady", "True", "");
    assert_eq!(world.run()[0], "let the control plane delete Machine cp-0 (replaced-by=spare)");
}

#[test]
fn the_hold_is_lifted_where_it_protects_nothing() {
    let deleted_with_no_spare = |world: &mut World| {
        world.delete(Kind::Machine, "spare");
        world.start_deleting("cp-0");
    };
    let cases: [Change; 5] = [
        |world| world.kill("cp-0"),
        |world| drop(world.edit(Kind::Cluster, "prod", json!({"metadata": {"deletionTimestamp": world.now}}))),
        |world| world.annotate(Kind::Machine, "cp-0", keys::ATTEMPT, Value::Null),
        deleted_with_no_spare,
        |world| {
            world.delete(Kind::Machine, "spare");
            world.edit_control_plane(json!({"spec": {"replicas": 1}}));
        },
    ];
    for (index, change) in cases.into_iter().enumerate() {
        let mut world = World::surging_control_plane();
        change(&mut world);
        world.run();
        for key in [keys::HELD, keys::PRE_DRAIN_HOOK, capi::SKIP_REMEDIATION] {
            assert!(!world.has("cp-0", key), "case {index}: {key}");
        }
    }
}

#[test]
fn a_machine_that_is_deleted_while_held_gets_its_record_back_to_say_what_it_waits_for() {
    let mut world = World::surging_control_plane();
    world.start_deleting("cp-0");
    world.delete_record("cp-0");
    world.pass(SECOND * 3600);
    assert_eq!((world.run(), world.reason_of("cp-0").as_str()), (vec![], "CannotGoBack"));
}

#[test]
fn without_the_flag_a_machine_that_is_deleted_while_held_is_let_go_once_its_spare_is_ready() {
    let mut world = World::with_control_plane_of(3);
    world.annotate(Kind::ControlPlane, "cp", keys::REFRESH, "cp-0");
    world.run();
    world.add_member("spare");
    world.start_deleting("cp-0");
    world.drop_the_flag();
    assert_eq!(world.run().first().unwrap(), "let the control plane delete Machine cp-0 (replaced-by=spare)");
}

#[test]
fn a_scale_up_does_not_let_go_of_a_machine_that_is_deleted_while_held() {
    let mut world = World::surging_control_plane();
    world.start_deleting("cp-0");
    world.edit_control_plane(json!({"spec": {"replicas": 5}}));
    assert_eq!((world.run(), world.reason_of("cp-0").as_str()), (vec![], "WaitingForReplacement"));
}

#[test]
fn without_the_flag_a_control_plane_is_still_woken_by_its_cluster() {
    let mut world = World::with_control_plane_of(1);
    world.drop_the_flag();
    let woken = world.edit(Kind::Cluster, "prod", json!({"spec": {"paused": true}}));
    assert!(woken.iter().any(|subject| subject.pool_key() == Some(&world.pool)));
}

#[test]
fn a_machine_that_is_down_is_not_let_go_while_a_new_value_of_the_pools_annotation_is_unread() {
    let mut world = World::with_control_plane_of(3);
    world.annotate(Kind::ControlPlane, "cp", keys::REFRESH, "cp-0");
    world.run();
    world.add_member("spare");
    world.kill("cp-0");
    world.annotate(Kind::ControlPlane, "cp", keys::REFRESH, "cp-1");
    let next = world.plan(&world.pool.clone()).next;
    assert!(!matches!(next, Next::Step(Step::LiftHold { retirement: Some(_), .. })), "{next:?}");
}

#[test]
fn a_revived_machine_that_its_control_plane_never_takes_for_outdated_fails_at_the_deadline() {
    let mut world = World::with_control_plane_of(3);
    world.policy(json!({"attempts": 1}));
    world.flag("cp-0");
    world.run();
    world.drain("cp-0");
    world.run();
    world.revive("cp-0");
    for _ in 0..25 {
        world.run();
        world.pass(SECOND * 60);
    }
    assert_eq!((world.marks_on("cp-0"), world.reason_of("cp-0").as_str()), (vec![], "AttemptsExhausted"));
}

#[test]
fn a_gate_holds_up_neither_the_owners_rollout_nor_a_scale_down() {
    const LETS_GO: &str = "let the control plane delete Machine cp-0 (replaced-by=spare)";
    let cases: [(Change, &str); 4] = [
        (|it| it.edit_control_plane(json!({"spec": {"rollout": {"after": it.now}}})), LETS_GO),
        (|it| it.edit_control_plane(json!({"spec": {"version": "v1.35.0"}})), LETS_GO),
        (|it| it.set_condition("cp-1", "UpToDate", "False", "NotUpToDate"), LETS_GO),
        (
            |it| it.edit_control_plane(json!({"spec": {"replicas": 1}})),
            "note the rollback in the attempt on Machine cp-0",
        ),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut world = World::surging_control_plane();
        world.annotate(Kind::Machine, "cp-0", &format!("{}backup", keys::GATE), "");
        world.set_condition("spare", "NodeReady", "True", "");
        world.run();
        assert_eq!(world.reason_of("cp-0"), "GateClosed");
        change(&mut world);
        assert_eq!(world.take_step().as_deref(), Some(expected), "case {index}");
    }
}
