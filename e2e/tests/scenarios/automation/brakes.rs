//! When many Nodes fail together, or contact is lost, nothing is deleted.

use bed::prelude::*;
use bed::sim::ZONES;

use super::{SICK, most_in_flight, nothing_starts, set_policy, waits_on};

#[test]
fn a_lone_sick_node_in_a_tiny_pool_is_repaired() {
    scenario_for_each([1, 3], async |s, size| {
        let pool = s.pool_of(size).await?;
        pool.health_check().that_refreshes().create().await?;
        s.start_controller().await?;

        s.cloud.set_health(&pool.originals[0], Health::NotReady)?;
        s.refresh_reaches(&pool.originals[0], "Succeeded").await?;
        assert_eq!(pool.tally().await?.deleted, pool.originals[..1]);
        Ok(())
    });
}

#[test]
fn a_false_alarm_on_every_node_is_held_but_a_person_may_still_ask() {
    scenario(async |s| {
        let pool = s.pool_of(3).await?;
        pool.health_check().that_refreshes().create().await?;
        for machine in &pool.originals {
            s.cloud.set_health(machine, SICK)?;
        }
        s.api
            .wait(HEALTH_CHECK, "md-0", "finds none healthy", |check| check.count("/status/currentHealthy") == 0)
            .await?;
        s.start_controller().await?;

        for machine in &pool.originals {
            waits_on(s, machine, "ClusterUnhealthy").await?;
        }
        nothing_starts(&pool).await?;

        s.flag(&pool.originals[0]).await?;
        s.refresh_reaches(&pool.originals[0], "Succeeded").await?;
        for machine in &pool.originals[1..] {
            s.cloud.set_health(machine, Health::Healthy)?;
        }
        for machine in &pool.originals[1..] {
            s.api
                .wait(MACHINE_REFRESH, machine, "has ended", |record| {
                    record.condition("Succeeded")["status"] != "Unknown"
                })
                .await?;
        }
        assert_eq!(pool.tally().await?.deleted, pool.originals[..1]);
        Ok(())
    });
}

#[test]
fn a_zone_that_goes_dark_mid_surge_stops_the_deletion_until_it_is_back() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let (dark, _lit) = tokio::try_join!(
            cluster.pool("dark").of(2).in_zone(ZONES[0]).create(),
            cluster.pool("lit").of(3).in_zone(ZONES[1]).create(),
        )?;
        dark.health_check().that_refreshes().create().await?;
        s.start_controller().await?;
        let [first, second] = &dark.originals[..] else { bail!("the pool has two") };

        s.cloud.hold_boots();
        s.cloud.set_health(first, Health::NotReady)?;
        let spare = dark.new_machine().await?;
        s.cloud.set_health(second, Health::NotReady)?;
        waits_on(s, first, "ZoneUnhealthy").await?;
        s.cloud.release_boots();
        s.api.wait(MACHINE, &spare, "is serving", Object::is_serving).await?;
        holds_for(secs(3), "nothing is deleted", async || Ok(dark.tally().await?.deleted.is_empty())).await?;

        s.cloud.set_health(second, Health::Healthy)?;
        s.refresh_reaches(first, "Succeeded").await?;
        dark.settles_at(2).await?;
        let tally = dark.tally().await?;
        assert_eq!((tally.made, tally.deleted), (vec![spare], vec![first.clone()]));
        Ok(())
    });
}

#[test]
fn without_contact_nothing_starts_and_work_resumes_when_it_is_back() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        s.start_controller().await?;
        let old = &pool.originals[0];

        pool.cluster.lose_contact().await?;
        s.flag(old).await?;
        waits_on(s, old, "ContactLost").await?;
        nothing_starts(&pool).await?;

        pool.cluster.regain_contact().await?;
        s.refresh_reaches(old, "Succeeded").await.map(drop)
    });
}

#[test]
fn zone_tolerance_retires_one_zone_at_a_time_and_spares_the_healthy_while_a_zone_is_down() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let (a, b, c) = tokio::try_join!(
            cluster.pool("a").in_zone(ZONES[0]).create(),
            cluster.pool("b").in_zone(ZONES[1]).create(),
            cluster.pool("c").in_zone(ZONES[2]).create(),
        )?;
        set_policy(s, "zonal", json!({"failureTolerance": "Zone"})).await?;
        s.cloud.set_health(&c.originals[0], Health::NotReady)?;
        s.api.wait(MACHINE, &c.originals[0], "is not ready", |machine| !machine.is("NodeReady")).await?;
        s.start_controller().await?;

        for pool in [&a, &b] {
            s.flag(&pool.originals[0]).await?;
            waits_on(s, &pool.originals[0], "OtherZoneDown").await?;
        }
        s.cloud.hold_boots();
        s.cloud.set_health(&c.originals[0], Health::Healthy)?;
        until("one zone waits for the other", async || {
            Ok(s.api.list(MACHINE_REFRESH).await?.iter().any(|r| r.text("/status/waitingOn") == "OtherZoneInFlight"))
        })
        .await?;
        s.cloud.release_boots();

        for pool in [&a, &b] {
            s.refresh_reaches(&pool.originals[0], "Succeeded").await?;
        }
        assert_eq!(most_in_flight(s, &[&a, &b]), 1);
        Ok(())
    });
}
