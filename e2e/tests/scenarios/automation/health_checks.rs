//! Remediation, with the real MachineHealthCheck controller.

use bed::prelude::*;

use super::{SICK, pool_with_no_other_check, waits_on};

#[test]
fn a_sick_machine_is_replaced_new_before_old_with_no_human_step() {
    scenario_for_each(["its Node turns unhealthy", "it is given remediate-machine"], async |s, cause| {
        let pool = match cause {
            "its Node turns unhealthy" => s.pool_of(2).await?,
            _ => pool_with_no_other_check(s, 2).await?,
        };
        pool.health_check().that_refreshes().create().await?;
        s.start_controller().await?;
        let old = &pool.originals[0];

        s.cloud.hold_boots();
        match cause {
            "its Node turns unhealthy" => s.cloud.set_health(old, SICK)?,
            _ => drop(s.api.annotate(MACHINE, old, keys::REMEDIATE_MACHINE, "").await?),
        }
        let new = pool.new_machine().await?;
        holds_for(secs(2), "the old Machine stays", async || Ok(!s.api.get(MACHINE, old).await?.is_deleting())).await?;
        s.cloud.release_boots();

        s.refresh_reaches(old, "Succeeded").await?;
        s.api.wait_gone(REMEDIATION, old).await?;
        let record = s.api.get(MACHINE_REFRESH, old).await?;
        assert_eq!((record.text("/status/trigger"), record.text("/status/healthCheck")), ("HealthCheck", "md-0"));
        let found = if cause == "its Node turns unhealthy" { "DiskPressure" } else { "remediate-machine" };
        assert!(record.text("/status/healthCheckFinding").contains(found), "{record:?}");
        let tally = pool.tally().await?;
        assert_eq!((tally.made, tally.deleted), (vec![new], vec![old.clone()]));
        Ok(())
    });
}

#[test]
fn three_machines_that_fall_sick_in_turn_are_all_replaced() {
    scenario(async |s| {
        let pool = s.pool_of(6).await?;
        pool.health_check().that_refreshes().create().await?;
        s.start_controller().await?;

        // No refresh ends meanwhile, so each request stands in the way of the next.
        s.cloud.hold_boots();
        let sick = [4, 0, 2].map(|index| pool.originals[index].clone());
        for machine in &sick {
            s.cloud.set_health(machine, SICK)?;
            s.api.wait(MACHINE_REFRESH, machine, "has a phase", |record| !record.phase().is_empty()).await?;
        }
        s.cloud.release_boots();

        for machine in &sick {
            s.refresh_reaches(machine, "Succeeded").await?;
        }
        let tally = pool.tally().await?;
        assert_eq!((tally.made.len(), tally.deleted), (3, sick.to_vec()));
        Ok(())
    });
}

#[test]
fn requests_that_cannot_proceed_leave_no_other_sick_machine_unattended() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let (stuck, free) = tokio::try_join!(
            cluster.pool("stuck").labelled("pool", "stuck").of(3).create(),
            cluster.pool("free").of(2).create()
        )?;
        let whole_cluster = json!({"matchLabels": {keys::DEPLOYMENT_NAME: null, keys::CLUSTER_NAME: "prod"}});
        free.health_check().that_refreshes().patched(json!({"selector": whole_cluster})).create().await?;
        super::set_policy(s, "lenient", json!({"brakes": {"maxUnhealthy": "100%"}})).await?;
        let only_stuck = json!({"matchLabels": {"pool": "stuck"}});
        super::set_policy(s, "still", json!({"priority": 1, "paused": true, "machineDeploymentSelector": only_stuck}))
            .await?;
        s.start_controller().await?;

        for machine in &stuck.originals {
            s.cloud.set_health(machine, SICK)?;
            waits_on(s, machine, "PolicyPaused").await?;
        }
        for machine in &free.originals {
            s.cloud.set_health(machine, SICK)?;
            s.refresh_reaches(machine, "Succeeded").await?;
        }

        // Those that stepped aside are back in the check's sight, so it notices that they recover.
        for machine in &stuck.originals {
            s.cloud.set_health(machine, Health::Healthy)?;
        }
        for machine in &stuck.originals {
            s.refresh_reaches(machine, "Cancelled").await?;
            s.api
                .wait(MACHINE, machine, "is in sight", |m| m.annotation("cluster.x-k8s.io/skip-remediation").is_none())
                .await?;
        }
        assert!(stuck.tally().await?.made.is_empty());
        Ok(())
    });
}

#[test]
fn our_spare_tripping_the_threshold_does_not_stop_the_refresh() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        pool.health_check().that_refreshes().while_sick_at_most(1).create().await?;
        s.start_controller().await?;
        let old = &pool.originals[0];

        s.cloud.hold_boots();
        s.cloud.set_health(old, SICK)?;
        let new = pool.new_machine().await?;
        s.api.wait(HEALTH_CHECK, "md-0", "forbids remediation", |check| !check.is("RemediationAllowed")).await?;
        s.cloud.release_boots();

        s.refresh_reaches(old, "Succeeded").await?;
        assert_eq!(pool.tally().await?.made, [new]);
        Ok(())
    });
}

#[test]
fn a_spare_that_the_check_flags_gets_no_spare_and_attempts_survive_a_restart() {
    scenario(async |s| {
        let pool = pool_with_no_other_check(s, 2).await?;
        pool.health_check().that_refreshes().create().await?;
        let controller = s.controller().flag("--provision-timeout=20s").flag("--attempts=2").start().await?;
        let old = &pool.originals[0];

        s.cloud.never_boot_in("md-0");
        s.flag(old).await?;
        let spare = pool.new_machine().await?;
        s.api.annotate(MACHINE, &spare, keys::REMEDIATE_MACHINE, "").await?;
        s.api.wait(REMEDIATION, &spare, "is requested", |_| true).await?;
        s.api.wait_gone(MACHINE, &spare).await?;
        controller.restart().await?;

        assert_eq!(s.refresh_reaches(old, "Failed").await?.count("/status/attempts"), 2);
        assert_eq!(s.api.list(MACHINE_REFRESH).await?.len(), 1);
        assert_eq!(pool.settles_at(2).await?, pool.originals);
        assert_eq!(pool.tally().await?.made.len(), 2);
        Ok(())
    });
}
