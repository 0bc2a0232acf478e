//! A control plane's refresh that does not succeed leaves it as it was.

use bed::prelude::*;

use super::{Write, start_with_control_planes};

async fn retry(s: &Scenario, record: &str) -> Result<()> {
    s.api.annotate(MACHINE_REFRESH, record, keys::RETRY, "").await.map(drop)
}

async fn ends(s: &Scenario, plane: &ControlPlane, record: &str, phase: &str) -> Result<Object> {
    let has_ended = |it: &Object| it.phase() == phase && it.annotation(keys::RETRY).is_none();
    let record = s.api.wait(MACHINE_REFRESH, record, &format!("is {phase}"), has_ended).await?;
    plane.is_as_it_was().await.map(|_| record)
}

#[test]
fn a_cancel_at_each_step_keeps_every_machine_and_the_control_plane_still_remediates() {
    provider_scenario(async |s| {
        let plane = s.control_plane_of(3).await?;
        // The youngest, since a control plane that is left to choose deletes its oldest.
        let (old, controller) = (&s.cloud.vms()[2].machine, start_with_control_planes(s).await?);
        for write in [Write::Begin, Write::Hold, Write::Outdate, Write::Touch, Write::LiftHold] {
            let mut trap = s.proxy.inject(write.on(old).always(), Fault::Stall);
            if write == Write::Begin {
                s.request(old, old).await.map(drop)?
            } else {
                retry(s, old).await?
            }
            trap.sprung().await.with_context(|| format!("{write:?}"))?;
            // So that the stalled write is the last that was decided before the cancel.
            controller.kill();
            s.cancel(old).await?;
            drop(trap);
            controller.restart().await?;
            ends(s, &plane, old, "Cancelled").await.with_context(|| format!("before {write:?}"))?;
        }
        plane.still_remediates().await
    });
}

#[test]
fn a_spare_that_never_boots_or_is_not_ready_drains_nothing_and_neither_does_a_name_that_is_ignored() {
    provider_scenario(async |s| {
        let plane = s.control_plane_of(1).await?;
        let old = &plane.originals[0];
        start_with_control_planes(s).await?;

        // Long enough for a busy control plane to make the spare.
        s.policy(json!({"provisionTimeout": "20s", "attempts": 1})).await?;
        s.cloud.never_boot_next(1);
        s.flag(old).await?;
        ends(s, &plane, old, "Failed").await?;
        assert_eq!(plane.tally().await?.made.len(), 1);

        // Without its other annotation, the control plane ignores the name.
        let key = "cluster.x-k8s.io/cloned-from-groupkind";
        let kind = plane.infrastructure_of(old).await?.annotation(key).unwrap().to_owned();
        s.api.unannotate(DEV_MACHINE, old, key).await?;
        retry(s, old).await?;
        s.refresh_says(old, "for outdated").await?;
        let failed = ends(s, &plane, old, "Failed").await?;
        assert!(failed.message().contains("has not taken Machine"), "{}", failed.message());
        s.api.annotate(DEV_MACHINE, old, key, &kind).await?;

        s.policy(json!({})).await?;
        s.cloud.join_next_as(Health::NotReady);
        retry(s, old).await?;
        let spare = plane.new_machine().await?;
        s.api.wait(MACHINE, &spare, "is a member of etcd", |it| it.is("EtcdMemberHealthy")).await?;
        // The control plane tries to delete it every few seconds.
        holds_for(secs(10), "the Machine stays", async || Ok(!s.api.get(MACHINE, old).await?.is_deleting())).await?;
        s.cancel(old).await?;
        ends(s, &plane, old, "Cancelled").await.map(drop)
    });
}

#[derive(Clone, Copy, Debug)]
enum Sequel {
    /// The bed has the policy, so the Machine loses the annotation that it looks for.
    NoAdmissionPolicy,
    ClusterDeletedWhileWeAreDown,
}

#[test]
fn the_hold_keeps_the_drain_even_without_the_admission_policy_and_never_keeps_the_cluster() {
    provider_scenario_for_each([Sequel::NoAdmissionPolicy, Sequel::ClusterDeletedWhileWeAreDown], async |s, sequel| {
        let plane = s.control_plane_of(1).await?;
        let (old, controller) = (&plane.originals[0], start_with_control_planes(s).await?);
        s.cloud.join_next_as(Health::NotReady);
        s.flag(old).await?;
        let spare = plane.new_machine().await?;
        match sequel {
            Sequel::NoAdmissionPolicy => {
                s.api.unannotate(MACHINE, old, keys::HELD).await?;
                s.refresh_says(old, "can no longer be kept").await?;
                s.api.wait(MACHINE, old, "waits", |it| it.reason("Deleting") == "WaitingForPreDrainHook").await?;
                s.cloud.set_health(&spare, Health::Healthy)?;
                plane.replaces(&[old]).await.map(drop)
            }
            Sequel::ClusterDeletedWhileWeAreDown => {
                controller.kill();
                s.promises.allow(Allow::DeletionsIn(plane.name.clone()));
                s.api.delete(CLUSTER, "prod").await?;
                s.promises.allow(Allow::Unfinished);
                s.api.wait_gone(CLUSTER, "prod").await
            }
        }
    });
}
