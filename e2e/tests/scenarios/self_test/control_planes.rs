//! What the controller assumes of KubeadmControlPlane, shown by hand. None of it is a documented contract.

use bed::prelude::*;

use super::watcher::broken;

/// Changes the template that a Machine seems to be cloned from, and waits until the control plane has noticed.
async fn set_cloned_from(s: &Scenario, machine: &str, template: &str, up_to_date: bool) -> Result<()> {
    s.api.annotate(DEV_MACHINE, machine, keys::CLONED_FROM_NAME, template).await?;
    until("the change is noticed", async || Ok(s.api.nudge(MACHINE, machine).await?.is("UpToDate") == up_to_date)).await
}

#[test]
fn another_cloned_from_name_replaces_that_machine_in_its_zone_and_remediation_still_works() {
    provider_scenario(async |s| {
        let plane = s.control_plane("prod").of(3).in_three_zones().create().await?;
        // Not the oldest, which the control plane would pick of itself.
        let old = &s.cloud.vms()[1].machine;
        assert_ne!(plane.zone_of(old)?, "");
        s.flag(old).await?;
        set_cloned_from(s, old, "another", false).await?;
        plane.has_surged_for(&[old]).await?;
        assert_eq!(plane.etcd_counts().await?, [3, 4, 3]);
        plane.still_remediates().await
    });
}

#[test]
fn restoring_the_name_alone_deletes_an_innocent_machine() {
    provider_scenario(async |s| {
        let plane = s.control_plane("prod").of(3).from_a_cluster_class().create().await?;
        // The youngest, since the control plane picks the oldest.
        let flagged = &s.cloud.vms()[2].machine;
        let infra = plane.infrastructure_of(flagged).await?;
        s.flag(flagged).await?;
        s.cloud.hold_boots();
        set_cloned_from(s, flagged, "another", false).await?;
        plane.new_machine().await?;
        assert_eq!(plane.marks().await?.len(), 1);

        set_cloned_from(s, flagged, infra.annotation(keys::CLONED_FROM_NAME).unwrap(), true).await?;
        s.cloud.release_boots();
        let deleted = until_some("a Machine is deleted", async || Ok(plane.tally().await?.deleted.pop())).await?;
        assert_eq!(deleted, s.cloud.vms()[0].machine);
        assert!(broken(s).await?.contains(&format!("{deleted} was deleted, and is neither flagged nor a spare")));
        Ok(())
    });
}

#[test]
fn a_spare_whose_node_is_not_ready_does_not_keep_the_old_machine_and_a_hook_does() {
    provider_scenario(async |s| {
        let (plane, controller) = (s.control_plane_of(1).await?, s.api_as_controller()?);
        let old = &plane.originals[0];
        // The watcher takes a dry run for no delete, and the shipped policy's refusal for no lack of rights.
        let try_delete = async || controller.delete_with(MACHINE, old, json!({"dryRun": ["All"]})).await;
        s.api.annotate(MACHINE, old, keys::HELD, "").await?;
        assert!(try_delete().await.is_err_and(|error| format!("{error:#}").contains("ValidatingAdmissionPolicy")));
        s.api.unannotate(MACHINE, old, keys::HELD).await?;
        try_delete().await?;

        s.flag(old).await?;
        s.hold_drain(old).await?;
        s.cloud.join_next_as(Health::NotReady);
        set_cloned_from(s, old, "another", false).await?;
        let is_held = |old: &Object| old.reason("Deleting") == "WaitingForPreDrainHook";
        s.api.wait(MACHINE, old, "waits for its hook", is_held).await?;
        assert_eq!(plane.etcd_counts().await?, [1, 2]);
        assert_eq!(broken(s).await?, "");

        s.release_drain(old).await?;
        assert!(broken(s).await?.contains("had no serving spare"));
        controller.delete(MACHINE, old).await?;
        controller.patch(KUBEADM_CONTROL_PLANE, &plane.name, json!({"spec": {"replicas": 1}})).await?;
        let broken = broken(s).await?;
        assert!(broken.contains("itself tried to delete") && broken.contains("the spec of prod-cp"), "{broken}");
        Ok(())
    });
}
