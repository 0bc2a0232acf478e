//! A health check on a control plane that uses our template.

use bed::prelude::*;

use super::{give_up, start_with_control_planes, with_a_dead_machine};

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
fn a_dead_machine_that_a_person_gives_up_is_remediated_though_its_health_check_passes_it() {
    provider_scenario(async |s| {
        let (plane, dead) = with_a_dead_machine(s, 3).await?;
        start_with_control_planes(s).await?;

        s.promises.allow(Allow::DeletionOf(dead.clone()));
        give_up(s, &dead).await?;
        s.refresh_reaches(&dead, "Succeeded").await?;
        until("it was deleted with our skip-remediation on it", async || {
            let mut deleting =
                s.promises.history().into_iter().filter(|it| it.kind == MACHINE && it.object.is_deleting());
            Ok(deleting.any(|it| it.object.annotation(keys::SKIP_REMEDIATION).is_some()))
        })
        .await?;
        plane.settles_without(&[&dead]).await?;
        plane.is_unmarked().await
    });
}
