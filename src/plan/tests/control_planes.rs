//! The `Surge` of a KubeadmControlPlane. Each test plays the control plane's part by hand.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixture::{World, conditions};
use crate::api::keys::{self, capi};
use crate::api::pool::PoolKind;
use crate::api::strategy::StrategyChoice;
use crate::view::Kind;

pub const SECOND: SignedDuration = SignedDuration::from_secs(1);
const COMPONENTS: [&str; 4] =
    ["APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy", "EtcdMemberHealthy"];

impl World {
    /// A control plane `cp` whose Machines are `cp-0`, `cp-1` and so on.
    pub fn with_control_plane_of(replicas: usize) -> Self {
        let mut world = Self::default();
        world.pool = PoolKind::KubeadmControlPlane.key("cp");
        world.edit_control_plane(
            json!({"metadata": {"labels": {capi::CLUSTER_NAME: "prod"}}, "spec": {"replicas": replicas}}),
        );
        (0..replicas).for_each(|index| world.add_member(&format!("cp-{index}")));
        world
    }

    pub fn edit_control_plane(&mut self, patch: Value) {
        self.edit(Kind::ControlPlane, "cp", patch);
    }

    pub fn add_member(&mut self, name: &str) {
        let healthy = ["NodeReady", "Available", "UpToDate"].into_iter().chain(COMPONENTS).map(|kind| (kind, "True"));
        let mut status = conditions(&Vec::from_iter(healthy));
        status["nodeRef"] = json!({"name": format!("node-{name}")});
        let owner =
            json!({"apiVersion": "", "kind": "KubeadmControlPlane", "name": "cp", "uid": "", "controller": true});
        let metadata = json!({"labels": {capi::CONTROL_PLANE: ""}, "ownerReferences": [owner]});
        self.edit(
            Kind::Machine,
            name,
            json!({"metadata": metadata, "spec": {"clusterName": "prod"}, "status": status}),
        );
    }

    /// Its Node is unreachable, so its control plane knows nothing of its components.
    pub fn kill(&mut self, name: &str) {
        self.set_condition(name, "NodeReady", "Unknown", "NodeReadyUnknown");
        COMPONENTS.into_iter().chain(["Available"]).for_each(|kind| self.set_condition(name, kind, "Unknown", ""));
    }

    /// `cp-0` of three is outdated, and has a spare whose Node is not Ready.
    pub fn surging_control_plane() -> Self {
        let mut world = Self::with_control_plane_of(3);
        world.flag("cp-0");
        world.run();
        world.set_condition("cp-0", "UpToDate", "False", "NotUpToDate");
        world.add_member("spare");
        world.set_condition("spare", "NodeReady", "False", "NodeNotReady");
        world.run();
        world
    }

    /// The keys of the Machine's annotations and its finalizers, less the user's request.
    pub fn marks_on(&self, machine: &str) -> Vec<String> {
        let metadata = &self.machine(machine)["metadata"];
        let annotations = metadata["annotations"].as_object().into_iter().flat_map(|all| all.keys().cloned());
        let finalizers = metadata["finalizers"].as_array().into_iter().flatten().map(Value::to_string);
        annotations.chain(finalizers).filter(|key| key != keys::REFRESH).collect()
    }

    pub fn has(&self, machine: &str, key: &str) -> bool {
        self.marks_on(machine).iter().any(|mark| mark == key)
    }

    pub fn drop_the_flag(&mut self) {
        self.fleet.settings.unwatched = vec![PoolKind::KubeadmControlPlane];
        self.delete(Kind::ControlPlane, "cp");
    }

    fn cancel(&mut self, record: &str) {
        self.edit_record(record, |record| record.spec.cancel = Some(true));
    }
}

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
    type Change = fn(&mut World);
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
    type Change = fn(&mut World);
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
fn a_rollback_never_leaves_the_control_plane_to_choose_among_unmarked_machines() {
    let mut world = World::surging_control_plane();
    world.cancel("cp-0");
    world.run();
    assert_eq!(world.cloned_from.as_deref(), Some("image"));
    assert!(world.has("cp-0", capi::DELETE_MACHINE) && world.marks_on("spare").is_empty(), "it is still outdated");

    world.set_condition("cp-0", "UpToDate", "True", "");
    assert_eq!(
        world.run()[1..],
        [
            "mark Machine spare for deletion (spare-for=cp-0)",
            "remove our marks from Machine cp-0",
            "update the attempt on Machine cp-0"
        ]
    );
    assert!(world.has("cp-0", keys::HELD), "the control plane may have chosen it a moment ago");
    world.drain("spare");
    assert_eq!(world.run(), ["lift the hold on Machine cp-0"]);
    world.delete(Kind::Machine, "spare");
    world.run();
    assert_eq!((world.marks_on("cp-0"), world.reason_of("cp-0").as_str()), (vec![], "Cancelled"));
}

#[test]
fn a_rollback_waits_for_a_change_that_the_control_plane_has_not_shown_and_may_yet_act_on() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.run();
    world.cancel("cp-0");
    world.run();
    world.pass(SECOND * 10);
    world.cloned_from = Some(format!("{}image", keys::OURS));
    world.run();
    world.pass(SECOND * 29);
    world.run();
    assert_eq!((world.cloned_from.as_deref(), world.has("cp-0", capi::DELETE_MACHINE)), (Some("image"), true));
    world.pass(SECOND);
    world.run();
    assert_eq!(world.marks_on("cp-0"), [""; 0]);
}

#[test]
fn a_control_plane_that_ignores_the_changed_name_costs_a_few_writes_and_is_left_as_it_was() {
    let mut world = World::with_control_plane_of(3);
    world.policy(json!({"attempts": 1}));
    world.flag("cp-0");
    let mut writes = 0;
    for _ in 0..22 * 60 {
        writes += world.run().len();
        world.pass(SECOND);
    }
    assert_eq!(world.reason_of("cp-0"), "AttemptsExhausted");
    assert!(world.message_of("cp-0").contains("has not taken Machine cp-0 for outdated"));
    assert_eq!((world.marks_on("cp-0"), world.cloned_from.as_deref()), (vec![], Some("image")));
    assert!(writes < 25, "{writes}");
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
    world.edit(Kind::Machine, "cp-0", json!({"metadata": {"deletionTimestamp": world.now}}));
    world.set_condition("cp-0", "EtcdMemberHealthy", "False", "Deleting");
    world.cancel("cp-0");
    world.pass(SECOND * 3600);
    assert_eq!((world.run(), world.reason_of("cp-0").as_str()), (vec![], "CannotGoBack"));
    world.set_condition("spare", "NodeReady", "True", "");
    assert_eq!(world.run()[0], "let the control plane delete Machine cp-0 (replaced-by=spare)");
}

#[test]
fn the_hold_is_lifted_where_it_protects_nothing() {
    type Change = fn(&mut World);
    let deleted_with_no_spare = |world: &mut World| {
        world.delete(Kind::Machine, "spare");
        world.edit(Kind::Machine, "cp-0", json!({"metadata": {"deletionTimestamp": world.now}}));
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
fn only_a_remediation_that_our_spare_has_left_unfinished_is_ended() {
    for (seconds_since_start, replicas, is_ended) in [(5, 3, true), (-5, 3, false), (5, 5, false)] {
        let mut world = World::surging_control_plane();
        let remediation = json!({"machine": "cp-1", "timestamp": world.now + SECOND * seconds_since_start});
        world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
        world.edit_control_plane(json!({"spec": {"replicas": replicas}}));
        world.drain("cp-1");
        assert!(!world.run().iter().any(|step| step.contains("remediate again")), "it will make one for cp-0");
        world.set_condition("cp-0", "UpToDate", "True", "");
        let has_ended = world.run().iter().any(|step| step.contains("remediate again"));
        assert_eq!(has_ended, is_ended, "{seconds_since_start} s, {replicas} replicas");
    }
}

#[test]
fn a_machine_that_is_deleted_while_held_gets_its_record_back_to_say_what_it_waits_for() {
    let mut world = World::surging_control_plane();
    world.edit(Kind::Machine, "cp-0", json!({"metadata": {"deletionTimestamp": world.now}}));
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
    world.edit(Kind::Machine, "cp-0", json!({"metadata": {"deletionTimestamp": world.now}}));
    world.drop_the_flag();
    assert_eq!(world.run().first().unwrap(), "let the control plane delete Machine cp-0 (replaced-by=spare)");
}

#[test]
fn without_the_flag_a_rollback_that_stands_still_names_the_flag_even_with_no_record() {
    let mut world = World::surging_control_plane();
    world.drop_the_flag();
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    world.delete_record("cp-0");
    world.pass(SECOND * 3600);
    world.run();
    world.post();
    let condition = world.posted_on("cp-0").unwrap();
    assert_eq!(condition.reason, "ControlPlaneBlocked");
    assert!(condition.message.contains("with that flag"), "{}", condition.message);
}

#[test]
fn a_scale_up_does_not_let_go_of_a_machine_that_is_deleted_while_held() {
    let mut world = World::surging_control_plane();
    world.edit(Kind::Machine, "cp-0", json!({"metadata": {"deletionTimestamp": world.now}}));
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
fn a_rollback_names_the_mark_that_has_the_control_plane_choose_another_than_the_spare() {
    let mut world = World::surging_control_plane();
    world.cancel("cp-0");
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    world.annotate(Kind::Machine, "cp-0", capi::DELETE_MACHINE, "");
    world.pass(SECOND * 3600);
    world.run();
    assert!(world.message_of("cp-0").contains(capi::DELETE_MACHINE), "{}", world.message_of("cp-0"));
}

#[test]
fn a_control_plane_whose_cluster_is_being_deleted_gets_its_name_back() {
    let mut world = World::surging_control_plane();
    world.edit(Kind::Cluster, "prod", json!({"metadata": {"deletionTimestamp": world.now}}));
    world.run();
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    assert_eq!((world.marks_on("cp-0"), world.cloned_from.as_deref()), (vec![], Some("image")));
}

#[test]
fn a_rollback_keeps_the_spare_for_a_scale_up_only_once_the_control_plane_has_seen_that() {
    let mut world = World::surging_control_plane();
    world.edit_control_plane(json!({"metadata": {"generation": 2}, "spec": {"replicas": 5}}));
    world.cancel("cp-0");
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    assert!(world.has("cp-0", keys::HELD) && world.has("cp-0", capi::DELETE_MACHINE));
    world.edit_control_plane(json!({"status": {"observedGeneration": 2}}));
    world.run();
    world.pass(SECOND * 30);
    world.run();
    assert_eq!((world.marks_on("cp-0"), world.marks_on("spare")), (vec![], vec![]));
}

/// It is cancelled, and its control plane has seen the template's name as it was.
fn rolling_back(before: fn(&mut World)) -> World {
    let mut world = World::surging_control_plane();
    world.cancel("cp-0");
    world.run();
    before(&mut world);
    world.set_condition("cp-0", "UpToDate", "True", "");
    world.run();
    world
}

#[test]
fn the_hold_outlasts_a_spare_that_someone_else_has_deleted_until_the_control_plane_must_know() {
    let mut world = rolling_back(|world| world.drain("spare"));
    assert!(world.has("cp-0", keys::HELD));
    world.pass(SECOND * 30);
    assert_eq!(world.run()[0], "lift the hold on Machine cp-0");
}

#[test]
fn the_spare_is_unmarked_if_the_control_plane_deletes_the_flagged_machine_during_the_rollback() {
    let mut world = rolling_back(|_| {});
    world.edit(Kind::Machine, "cp-0", json!({"metadata": {"deletionTimestamp": world.now}}));
    world.run();
    assert!(!world.has("spare", capi::DELETE_MACHINE));
}

#[test]
fn a_rollback_that_a_paused_policy_keeps_from_ending_says_so() {
    let mut world = rolling_back(|_| {});
    world.policy(json!({"paused": true}));
    world.kill("cp-0");
    world.edit_record("cp-0", |record| record.spec.cancel = None);
    world.run();
    assert_eq!(world.reason_of("cp-0"), "PolicyPaused");
}

#[test]
fn the_attempt_on_a_draining_machine_keeps_no_other_from_being_handed_back() {
    let mut world = rolling_back(|_| {});
    world.annotate(Kind::Machine, "cp-0", keys::HELD, Value::Null);
    world.annotate(Kind::Machine, "cp-0", keys::PRE_DRAIN_HOOK, Value::Null);
    world.drain("cp-0");
    world.fail_health_check("cp-1");
    world.run();
    world.pass(SECOND * 30);
    world.run();
    assert!(world.has("cp-1", keys::HANDED_BACK));
}

#[test]
fn a_rollback_lifts_the_hold_only_from_an_unmarked_machine_and_at_the_latest_after_the_timeout() {
    type Change = fn(&mut World);
    let cases: [Change; 2] = [|world| world.kill("cp-0"), |world| world.pass(SECOND * 1200)];
    for change in cases {
        let mut world = World::surging_control_plane();
        world.cancel("cp-0");
        world.run();
        // Time in which its control plane has not acted, as under a pause, does not count.
        world.pass(SECOND * 2400);
        world.set_condition("cp-0", "UpToDate", "True", "");
        assert!(world.run().contains(&"remove our marks from Machine cp-0".to_owned()));
        assert!(world.has("cp-0", keys::HELD));
        change(&mut world);
        assert_eq!(world.run(), ["lift the hold on Machine cp-0"]);
    }
}

#[test]
fn a_remediation_that_we_have_asked_for_is_ended_if_no_machine_is_lacking() {
    let mut world = World::with_control_plane_of(3);
    world.add_member("extra");
    world.kill("extra");
    world.fail_health_check("extra");
    world.run();
    world.drain("extra");
    let remediation = json!({"machine": "extra", "timestamp": world.now});
    world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, remediation.to_string());
    assert_eq!(world.run(), ["let KubeadmControlPlane cp remediate again"]);
}

#[test]
fn nothing_waits_for_a_remediation_that_an_earlier_one_blocks() {
    let mut world = World::with_control_plane_of(3);
    world.flag("cp-0");
    world.set_condition("cp-0", capi::HEALTH_CHECK_SUCCEEDED, "False", "UnhealthyNode");
    world.set_condition("cp-0", capi::OWNER_REMEDIATED, "False", "WaitingForRemediation");
    assert_eq!(world.start_of("cp-0"), "PoolSettling");
    let earlier = json!({"machine": "gone", "timestamp": world.now});
    world.annotate(Kind::ControlPlane, "cp", capi::REMEDIATING, earlier.to_string());
    assert_eq!(world.start_of("cp-0"), "Surge");
}

#[test]
fn a_sick_spare_that_its_control_plane_does_not_delete_is_handed_back() {
    let mut world = rolling_back(|world| world.fail_health_check("spare"));
    assert!(!world.has("spare", keys::HANDED_BACK));
    world.pass(SECOND * 1200);
    world.run();
    assert!(world.has("spare", keys::HANDED_BACK));
}
