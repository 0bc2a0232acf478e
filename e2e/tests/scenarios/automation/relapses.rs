//! Faults that come back: on one Node, or on each new Machine of a pool.

use bed::prelude::*;

use super::{SICK, pool_with_no_other_check, waits_on};
use crate::as_typed::shell::Shell;

#[test]
fn a_machine_that_recovers_is_kept_and_one_that_keeps_flapping_is_replaced() {
    scenario_for_each(["the cooldown ends", "it relapses again"], async |s, then| {
        let pool = s.pool_of(2).await?;
        pool.health_check().that_refreshes().create().await?;
        s.start_controller().await?;
        let flapping = &pool.originals[0];
        let relapse = async || {
            s.cloud.set_health(flapping, Health::Healthy)?;
            assert_eq!(s.refresh_reaches(flapping, "Cancelled").await?.reason("Succeeded"), "Recovered");
            s.cloud.set_health(flapping, SICK)
        };

        s.cloud.hold_boots();
        s.cloud.set_health(flapping, SICK)?;
        let spare = pool.new_machine().await?;
        relapse().await?;
        waits_on(s, flapping, "CoolingDown").await?;
        let tally = pool.tally().await?;
        assert_eq!((tally.made, tally.deleted), (vec![spare.clone()], vec![spare]));

        if then == "the cooldown ends" {
            s.policy(json!({"brakes": {"cooldown": "1s"}})).await?;
        } else {
            relapse().await?;
            waits_on(s, flapping, "WaitingForReplacement").await?;
            // This spell too is shorter than a boot.
            s.cloud.set_health(flapping, Health::Healthy)?;
            s.api.wait_gone(REMEDIATION, flapping).await?;
        }
        s.cloud.release_boots();
        s.refresh_reaches(flapping, "Succeeded").await?;
        assert_eq!(pool.tally().await?.made.len(), 2);
        Ok(())
    });
}

#[test]
fn repairs_slow_down_and_say_so_when_new_machines_fall_sick_or_never_boot() {
    scenario_for_each(["falls sick", "never boots"], async |s, fault| {
        let pool = pool_with_no_other_check(s, 1).await?;
        pool.health_check().that_refreshes().node_must_join_within(secs(30)).create().await?;
        s.policy(json!({"attempts": 1})).await?;
        let controller = s.start_controller().await?;
        let old = &pool.originals[0];

        if fault == "never boots" {
            s.cloud.never_boot_in("md-0");
            pool.cluster.workload.delete(NODE, &s.node_of(old).await?).await?;
        } else {
            s.cloud.set_health(old, SICK)?;
        }
        s.refresh_reaches(old, "Succeeded").await?;
        let new = pool.new_machine().await?;
        if fault == "falls sick" {
            s.cloud.set_health(&new, SICK)?;
        }

        waits_on(s, &new, "RepairsSlowed").await?;
        s.condition_reaches(MACHINE_DEPLOYMENT, "md-0", "RepairsSlowed").await?;
        assert_eq!(controller.metric("machine_refresh_blocked", &["reason=\"RepairsSlowed\""]).await?, 1.0);
        let doctor = Shell::on(&s.api)?.attempt("kubectl refresh doctor").await?.stdout;
        assert!(Vec::from_iter(doctor.split_whitespace()).join(" ").contains("fell sick young"), "{doctor}");
        holds_for(secs(3), "no other VM is made", async || Ok(s.cloud.vms().len() == 2)).await?;

        s.cloud.boot_normally();
        s.policy(json!({"attempts": 1, "brakes": {"cooldown": "1s"}})).await?;
        s.refresh_reaches(&new, "Succeeded").await.map(drop)
    });
}

#[test]
fn a_sick_machine_is_repaired_though_other_pods_leave_a_daemon_no_room_on_the_spare() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let (old, workload) = (&pool.originals[0], &pool.cluster.workload);
        let using =
            |cpu: &str| json!([{"name": "main", "image": "never-pulled", "resources": {"requests": {"cpu": cpu}}}]);
        pool.cluster.daemon_set("agent").with_pod_spec(json!({"containers": using("1")})).create().await?;
        pool.health_check().that_refreshes().create().await?;
        s.controller().flag("--provision-timeout=45s").start().await?;

        s.cloud.join_with_taint(Some("example.test/warming"));
        s.cloud.set_health(old, SICK)?;
        let node = s.node_of(&pool.new_machine().await?).await?;
        pool.cluster.bare_pod("filler", json!({"spec": {"nodeName": node, "containers": using("8")}})).await?;
        workload.patch(NODE, &node, json!({"spec": {"taints": null}})).await?;

        let record = s.refresh_reaches(old, "Succeeded").await?;
        assert_eq!(record.reason("WorkloadsSafe"), "NewNodeUnproven");
        assert!(record.condition("WorkloadsSafe").to_string().contains("Insufficient cpu"), "{record:?}");
        assert_eq!(pool.tally().await?.made.len(), 1);
        Ok(())
    });
}
