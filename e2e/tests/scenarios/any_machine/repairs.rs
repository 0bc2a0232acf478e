//! A health check on a control plane that uses our template.

use bed::prelude::*;

#[test]
fn a_dead_machine_is_repaired_with_the_flag_and_without_and_one_that_runs_gets_a_surge() {
    provider_scenario_for_each([true, false], async |s, has_flag| {
        let plane = s.control_plane_of(3).await?;
        let (dead, sick) = (&plane.originals[0], &plane.originals[1]);
        // Long enough for a new Machine's Node to be Ready.
        plane.health_check().that_refreshes().after(secs(10)).create().await?;
        s.controller().flag(&format!("--control-planes={has_flag}")).start().await?;

        s.cloud.set_health(dead, Health::Dead)?;
        s.promises.allow(Allow::DeletionOf(dead.clone()));
        assert_eq!(s.refresh_reaches(dead, "Succeeded").await?.reason("Succeeded"), "Refreshed");
        plane.settles_without(&[dead]).await?;
        plane.settles().await?;
        if has_flag {
            s.api.annotate(MACHINE, sick, keys::REMEDIATE_MACHINE, "").await?;
            assert_eq!(s.refresh_reaches(sick, "Succeeded").await?["status"]["strategy"], "Surge");
            plane.settles_without(&[dead, sick]).await?;
            assert_eq!(plane.etcd_counts().await?, [3, 2, 3, 4, 3]);
        }
        plane.is_unmarked().await
    });
}

#[test]
fn a_dead_machine_that_a_person_gives_up_is_remediated_though_health_checks_skip_it() {
    provider_scenario(async |s| {
        let plane = s.control_plane_of(3).await?;
        let dead = &plane.originals[0];
        s.api.annotate(MACHINE, dead, keys::SKIP_REMEDIATION, "").await?;
        s.cloud.set_health(dead, Health::Dead)?;
        s.api.wait(MACHINE, dead, "is known to be down", |it| !it.is("NodeReady") && !it.is("EtcdPodHealthy")).await?;
        s.controller().flag("--control-planes").start().await?;

        s.promises.allow(Allow::DeletionOf(dead.clone()));
        let spec = json!({"machineName": dead, "strategy": "DeleteFirst"});
        s.api.create(json!({"kind": "MachineRefresh", "metadata": {"name": dead}, "spec": spec})).await?;
        s.refresh_reaches(dead, "Succeeded").await?;
        plane.settles_without(&[dead]).await?;
        plane.is_unmarked().await
    });
}
