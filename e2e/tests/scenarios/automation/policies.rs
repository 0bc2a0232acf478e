//! RefreshPolicy: its schema, its status, windows and age.

use bed::prelude::*;
use jiff::{SignedDuration, Timestamp};

use super::{deletion_order, most_in_flight, nothing_starts, set_policy, waits_on};

/// A daily window in Tokyo, whose clocks never change, that opens at this time.
fn window_from(start: Timestamp) -> Result<Value> {
    let schedule = start.in_tz("Asia/Tokyo")?.strftime("%-M %-H * * *").to_string();
    Ok(json!([{"schedule": schedule, "duration": "2h", "timeZone": "Asia/Tokyo"}]))
}

fn in_hours(hours: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(hours)
}

#[test]
fn the_schema_takes_what_people_type_and_rejects_the_rest_with_a_remedy() {
    scenario(async |s| {
        for duration in ["90s", "1h30m", "30d", "1.5h", "720h0m0s", "90 min", "30 days", " 1 Hour, 30 Minutes ", "P30D"]
        {
            set_policy(s, "good", json!({"provisionTimeout": duration, "budget": {"perPool": "10%"}})).await?;
        }
        let window = json!({"schedule": "@Daily", "duration": "4 hours"});
        set_policy(s, "good", json!({"budget": {"perPool": "10 %"}, "windows": [window]})).await?;
        let stored = set_policy(s, "empty", json!({})).await?;
        let no_settings = json!({"brakes": {}, "budget": {}, "deadNode": {}, "drain": {}});
        assert_eq!(stored["spec"], no_settings, "a stored default would override the fleet's setting");

        for (spec, remedy) in [
            (json!({"provisionTimeout": "20"}), "90s, 1h30m or 30d"),
            (json!({"maxMachineAge": "1 month"}), "90s, 1h30m or 30d"),
            (json!({"maxMachineAge": "1M"}), "90s, 1h30m or 30d"),
            (json!({"maxMachineAge": "0d"}), "above zero"),
            (json!({"budget": {"perPool": -1}}), "a count from 0"),
            (json!({"budget": {"perCluster": "150%"}}), "0% to 100%"),
            (json!({"attempts": 0}), "greater than or equal to 1"),
            (json!({"soleReplicas": "surge"}), "\"Surge\""),
            (json!({"windows": [{"schedule": "0 2 * *", "duration": "4h"}]}), "five fields"),
            (json!({"windows": [{"schedule": "0 2 * * 6"}]}), "duration"),
        ] {
            let error = format!("{:#}", set_policy(s, "bad", spec.clone()).await.err().context(spec.to_string())?);
            assert!(error.contains(remedy), "{spec}: {error}");
        }
        Ok(())
    });
}

#[test]
fn an_invalid_policy_says_why_and_starts_nothing_in_its_pools_alone() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let (gpu, plain) =
            tokio::try_join!(cluster.pool("gpu").labelled("kind", "gpu").create(), cluster.pool("plain").create())?;
        let for_gpus = |zone: &str| {
            json!({
                "priority": 1,
                "machineDeploymentSelector": {"matchLabels": {"kind": "gpu"}},
                "windows": [{"schedule": "0 2 * * 6", "duration": "4h", "timeZone": zone}],
            })
        };
        set_policy(s, "gpus", for_gpus("Europe/Berlim")).await?;
        set_policy(s, "all", json!({})).await?;
        s.start_controller().await?;

        let invalid =
            s.api.wait(REFRESH_POLICY, "gpus", "governs one", |p| p.items("/status/pools") == ["gpu"]).await?;
        assert_eq!(invalid.condition("Valid")["status"], "False");
        assert!(invalid.condition("Valid")["message"].to_string().contains("Europe/Berlim"));
        s.api
            .wait(REFRESH_POLICY, "all", "has the other", |p| p.is("Valid") && p.items("/status/pools") == ["plain"])
            .await?;

        tokio::try_join!(s.flag(&gpu.originals[0]), s.flag(&plain.originals[0]))?;
        waits_on(s, &gpu.originals[0], "PolicyInvalid").await?;
        s.refresh_reaches(&plain.originals[0], "Succeeded").await?;
        assert!(gpu.tally().await?.made.is_empty());

        set_policy(s, "gpus", for_gpus("Europe/Berlin")).await?;
        s.refresh_reaches(&gpu.originals[0], "Succeeded").await.map(drop)
    });
}

#[test]
fn a_window_holds_a_whole_pool_but_not_a_named_machine_and_work_in_flight_finishes() {
    scenario(async |s| {
        let pool = s.pool_of(3).await?;
        let next = in_hours(6);
        set_policy(s, "nightly", json!({"windows": window_from(next)?})).await?;
        s.start_controller().await?;

        s.api.annotate(MACHINE_DEPLOYMENT, "md-0", keys::REFRESH, "all").await?;
        let waiting = waits_on(s, &pool.originals[0], "OutsideWindow").await?;
        let opens = next.in_tz("Asia/Tokyo")?.strftime("%Y-%m-%dT%H:%M:00+09:00 (Asia/Tokyo)").to_string();
        assert!(waiting.message().contains(&opens), "{}", waiting.message());
        nothing_starts(&pool).await?;

        s.flag(&pool.originals[2]).await?;
        s.refresh_reaches(&pool.originals[2], "Succeeded").await?;

        s.cloud.hold_boots();
        set_policy(s, "nightly", json!({"windows": window_from(in_hours(-1))?})).await?;
        until("a second spare boots", async || Ok(pool.tally().await?.made.len() == 2)).await?;
        set_policy(s, "nightly", json!({"windows": window_from(next)?})).await?;
        let records = s.api.list(MACHINE_REFRESH).await?;
        let in_phase = |phase| records.iter().find(|record| record.phase() == phase).context(phase);
        waits_on(s, in_phase("Pending")?.name(), "OutsideWindow").await?;
        s.cloud.release_boots();
        s.refresh_reaches(in_phase("Surging")?.name(), "Succeeded").await?;
        holds_for(secs(2), "the third stays", async || Ok(pool.tally().await?.made.len() == 2)).await?;

        s.api.unannotate(MACHINE_DEPLOYMENT, "md-0", keys::REFRESH).await?;
        s.refresh_reaches(in_phase("Pending")?.name(), "Cancelled").await.map(drop)
    });
}

#[test]
fn machines_that_reach_their_age_together_queue_within_budget_and_window() {
    scenario(async |s| {
        // In pairs, so that their ages differ.
        let mut pool = s.pool_of(2).await?;
        for replicas in [4, 6] {
            pool.scale(replicas).await?;
            pool.originals = pool.settles_at(replicas).await?;
        }
        let policy = |windows| json!({"strategy": "Surge", "maxMachineAge": "10s", "budget": {"perPool": "30%", "perCluster": 3}, "windows": windows});
        set_policy(s, "young", policy(window_from(in_hours(6))?)).await?;
        s.start_controller().await?;
        let born = pool.machines().await?;

        for machine in &pool.originals {
            assert_eq!(waits_on(s, machine, "OutsideWindow").await?.text("/status/trigger"), "MaxAge");
        }
        assert_eq!(s.cloud.vms().len(), 6);

        set_policy(s, "young", policy(window_from(in_hours(-1))?)).await?;
        for batch in 1..=3 {
            until("another two are leaving", async || Ok(pool.tally().await?.deleted.len() >= batch * 2)).await?;
        }
        s.api.delete(REFRESH_POLICY, "young").await?;
        for machine in &pool.originals {
            s.refresh_reaches(machine, "Succeeded").await?;
        }
        pool.settles_at(6).await?;

        assert_eq!(most_in_flight(s, &[&pool]), 2);
        let birth =
            |name: &String| born.iter().find(|m| m.name() == name).map(|m| m.text("/metadata/creationTimestamp"));
        let order = deletion_order(s);
        let batches: Vec<Vec<_>> = order[..6].chunks(2).map(|batch| batch.iter().map(birth).collect()).collect();
        assert!(batches.iter().flatten().all(Option::is_some), "a new Machine went before an old one");
        assert!(batches.is_sorted_by(|earlier, later| earlier.iter().max() <= later.iter().min()));
        Ok(())
    });
}
