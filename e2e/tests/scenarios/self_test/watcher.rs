//! The promise watcher fails a controller that misbehaves. The test plays that controller.

use bed::prelude::*;

pub(super) async fn broken(s: &Scenario) -> Result<String> {
    let violations = s.promises.violations().await?;
    s.promises.expect_broken(violations.clone());
    Ok(violations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}

#[test]
fn it_sees_a_written_spec_and_a_lifted_pause() {
    scenario(async |s| {
        let (pool, controller) = (s.pool_of(1).await?, s.api_as_controller()?);
        controller.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED, "ours").await?;
        controller.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED).await?;
        assert_eq!(broken(s).await?, "");

        controller.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED, "ours").await?;
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED, "theirs").await?;
        controller.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED).await?;
        assert!(broken(s).await?.contains("someone else's pause"));

        controller.patch(MACHINE_DEPLOYMENT, &pool.name, json!({"spec": {"replicas": 1}})).await?;
        assert!(broken(s).await?.contains("tried to write the spec"));
        let spec = json!({"clusterName": "prod", "replicas": 1});
        let deployment = json!({"kind": "MachineDeployment", "metadata": {"name": pool.name}, "spec": spec});
        s.api.apply(keys::FIELD_MANAGER, deployment).await?;
        assert!(broken(s).await?.contains("manages fields in the spec"));
        Ok(())
    });
}

#[test]
fn it_sees_a_pause_under_detach_and_a_lifted_pause_of_a_machine_set() {
    scenario(async |s| {
        let (pool, controller) = (s.pool_of(1).await?, s.api_as_controller()?);
        s.choose(Strategy::Detach).await?;
        controller.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED, "ours").await?;
        controller.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED).await?;
        assert!(broken(s).await?.contains("whose strategy is not Surge"));

        let set = pool.machine_set().await?;
        s.api.annotate(MACHINE_SET, set.name(), keys::PAUSED, "theirs").await?;
        controller.unannotate(MACHINE_SET, set.name(), keys::PAUSED).await?;
        assert!(broken(s).await?.contains(&format!("someone else's pause on {}", set.name())));
        Ok(())
    });
}

#[test]
fn it_sees_a_machine_that_is_left_detached_or_put_back_with_other_labels() {
    scenario(async |s| {
        let (pool, controller) = (s.pool_of(1).await?, s.api_as_controller()?);
        let (machine, set) = (s.api.get(MACHINE, &pool.originals[0]).await?, pool.machine_set().await?);
        s.api.annotate(MACHINE_SET, set.name(), keys::PAUSED, "").await?;
        s.api.wait(MACHINE_SET, set.name(), "is paused", |set| set.is("Paused")).await?;
        let write = async |mut metadata: Value, attempt: Option<&str>| {
            metadata["annotations"] = json!({keys::ATTEMPT: attempt});
            controller.patch(MACHINE, machine.name(), json!({"metadata": metadata})).await
        };
        let [detached, mut back] =
            [&set, &machine].map(|it| json!({"ownerReferences": it["metadata"]["ownerReferences"]}));
        write(detached.clone(), Some("{}")).await?;
        assert!(s.promises.leftovers().await?.contains(&format!("Machine {} has no MachineSet", machine.name())));
        write(back.clone(), None).await?;
        assert_eq!(broken(s).await?, "");

        write(detached, Some("{}")).await?;
        back["labels"] = json!({"stray": "label"});
        write(back, None).await?;
        assert!(broken(s).await?.contains("before its attempt"));
        Ok(())
    });
}

#[test]
fn it_allows_a_delete_with_no_spare_only_under_delete_first_and_within_the_budget() {
    scenario(async |s| {
        let (pool, controller) = (s.pool_of(2).await?, s.api_as_controller()?);
        s.policy(json!({"strategy": "DeleteFirst"})).await?;
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "all").await?;
        s.cloud.hold_deletions();
        controller.delete(MACHINE, &pool.originals[0]).await?;
        assert_eq!(broken(s).await?, "");
        controller.delete(MACHINE, &pool.originals[1]).await?;
        assert!(broken(s).await?.contains("2 missing, over its budget"));
        Ok(())
    });
}

#[test]
fn no_allowance_excuses_the_controllers_own_deletion() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        s.promises.allow(Allow::Rollout(pool.name.clone()));
        s.api_as_controller()?.delete(MACHINE, &pool.originals[0]).await?;
        let broken = broken(s).await?;
        assert!(broken.contains("no serving spare") && broken.contains("neither flagged nor a spare"), "{broken}");
        Ok(())
    });
}

#[test]
fn it_sees_a_spare_that_nobody_asked_for() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED, "").await?;
        s.api.wait(MACHINE_DEPLOYMENT, &pool.name, "is paused", |it| it.is("Paused")).await?;
        s.api.patch(MACHINE_SET, pool.machine_set().await?.name(), json!({"spec": {"replicas": 2}})).await?;
        pool.new_machine().await?;
        assert!(broken(s).await?.contains("1 spare for 0 flagged"));
        Ok(())
    });
}

#[test]
fn it_sees_marks_that_are_left_and_not_a_users_own() {
    scenario(async |s| {
        let (pool, controller) = (s.pool_of(1).await?, s.api_as_controller()?);
        let (machine, mark) = (&pool.originals[0], format!("{}mark", keys::OURS));
        let (node, in_workload) =
            (s.node_of(machine).await?, s.bed.workload()?.server.api_at(&pool.cluster.relay.url)?);
        s.api.annotate(MACHINE, machine, &format!("{}setting", keys::OURS), "a user's").await?;
        controller.annotate(MACHINE, machine, &mark, "").await?;
        controller.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED, "").await?;
        in_workload.patch(NODE, &node, json!({"spec": {"unschedulable": true}})).await?;
        let expected = [
            "MachineDeployment md-0 has the pause".to_owned(),
            format!("Machine {machine} has {mark}"),
            format!("Node {node} has the cordon"),
        ];
        assert_eq!(s.promises.leftovers().await?, expected);

        controller.unannotate(MACHINE, machine, &mark).await?;
        controller.unannotate(MACHINE_DEPLOYMENT, &pool.name, keys::PAUSED).await?;
        in_workload.patch(NODE, &node, json!({"spec": {"unschedulable": null}})).await.map(drop)
    });
}

#[test]
fn it_allows_the_dismissed_mark_only_while_a_request_stands_with_no_record() {
    scenario(async |s| {
        let (pool, controller) = (s.pool_of(1).await?, s.api_as_controller()?);
        let machine = &pool.originals[0];
        let mark = format!("Machine {machine} has {}", keys::DISMISSED);
        s.flag(machine).await?;
        s.request(machine, machine).await?;
        controller.annotate(MACHINE, machine, keys::DISMISSED, "").await?;
        assert!(s.promises.leftovers().await?.contains(&mark));

        s.api.delete(MACHINE_REFRESH, machine).await?;
        assert!(s.promises.leftovers().await?.is_empty());

        s.unflag(machine).await?;
        assert_eq!(s.promises.leftovers().await?, [mark]);
        controller.unannotate(MACHINE, machine, keys::DISMISSED).await.map(drop)
    });
}

#[test]
#[should_panic(expected = "promise 1 is broken")]
fn a_broken_promise_fails_a_test_that_asserts_nothing_itself() {
    scenario(async |s| s.api.delete(MACHINE, &s.pool_of(1).await?.originals[0]).await);
}
