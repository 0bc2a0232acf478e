//! Spares that the provider puts in the wrong zone.

use bed::prelude::*;

use super::{has_event, set_policy, waits_on};

/// A pool with one Machine in each zone, and the name of the one in the second.
async fn pool_over(s: &Scenario, zones: &[&str]) -> Result<(Pool, String)> {
    s.cloud.place_next_in(zones);
    let pool = s.pool_of(zones.len()).await?;
    Ok((pool, s.cloud.vms()[1].machine.clone()))
}

#[test]
fn where_each_node_is_alone_in_its_zone_the_first_spare_is_taken() {
    scenario(async |s| {
        let (pool, old) = pool_over(s, &["host-1", "host-2"]).await?;
        s.cloud.place_next_in(&["host-3"]);
        s.start_controller().await?;
        s.flag(&old).await?;

        let record = s.refresh_reaches(&old, "Succeeded").await?;
        assert_eq!(s.cloud.vm(record.text("/status/replacement"))?.zone, "host-3");
        assert_eq!((pool.settles_at(2).await?.len(), s.cloud.vms().len()), (2, 3));
        Ok(())
    });
}

#[test]
fn under_zone_tolerance_a_spare_that_would_leave_a_zone_empty_is_discarded_for_one_that_does_not() {
    scenario(async |s| {
        let (pool, old) = pool_over(s, &["zone-a", "zone-b"]).await?;
        s.cloud.place_next_in(&["zone-a", "zone-b"]);
        set_policy(s, json!({"failureTolerance": "Zone"})).await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        let record = s.refresh_reaches(&old, "Succeeded").await?;
        assert_eq!(record.count("/status/attempts"), 2);
        assert_eq!(s.cloud.vm(record.text("/status/replacement"))?.zone, "zone-b");
        has_event(s, "WrongZone", "no Machine in zone \"zone-b\"").await?;
        pool.settles_at(2).await.map(drop)
    });
}

#[test]
fn spares_that_a_volume_cannot_follow_fail_the_refresh_by_name_and_do_not_hold_the_pool() {
    scenario(async |s| {
        let (pool, old) = pool_over(s, &["zone-a", "zone-b"]).await?;
        pool.cluster.zonal_volume("data", "zone-b").await?;
        let db = pool.cluster.stateful_set("db").mounting("data").create().await?;
        let first = db.pods().await?.remove(0);
        set_policy(s, json!({"attempts": 2})).await?;
        s.start_controller().await?;
        s.flag(&old).await?;

        let record = s.refresh_reaches(&old, "Failed").await?;
        assert!(record.message().contains("/data is in zone \"zone-b\""), "{}", record.message());
        assert_eq!((pool.settles_at(2).await?, s.cloud.vms().len()), (pool.originals.clone(), 4));
        assert_eq!(db.pods().await?[0].uid(), first.uid());

        let other = s.cloud.vms()[0].machine.clone();
        s.flag(&other).await?;
        s.refresh_reaches(&other, "Succeeded").await.map(drop)
    });
}

#[test]
fn no_vm_is_spent_when_the_template_sends_it_away_from_a_volume() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let pool = cluster.pool("md-0").in_zone("zone-a").on_delete().create().await?;
        let old = &pool.originals[0];
        cluster.zonal_volume("data", "zone-a").await?;
        cluster.stateful_set("db").mounting("data").create().await?;
        let elsewhere = json!({"spec": {"template": {"spec": {"failureDomain": "zone-b"}}}});
        s.api.patch(MACHINE_DEPLOYMENT, &pool.name, elsewhere).await?;
        s.start_controller().await?;
        s.flag(old).await?;

        waits_on(s, old, "VolumeStranded", "/data is in zone \"zone-a\"").await?;
        assert_eq!(s.cloud.vms().len(), 1);

        cluster.pool("md-1").in_zone("zone-a").create().await?;
        s.refresh_reaches(old, "Succeeded").await.map(drop)
    });
}
