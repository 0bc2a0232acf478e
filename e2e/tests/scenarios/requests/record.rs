//! What an operator reads: the MachineRefresh, the `Refreshing` condition, and Events.

use bed::prelude::*;

const CONDITIONS: [&str; 5] = ["Admitted", "ReplacementReady", "MachineDeleted", "ReplicasRestored", "Succeeded"];

fn truths(record: &Object) -> [&str; 5] {
    CONDITIONS.map(|name| record.condition(name)["status"].as_str().unwrap_or_default())
}

#[test]
fn conditions_columns_and_events_tell_each_step() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.cloud.hold_deletions();
        s.api.annotate(MACHINE, old, keys::REFRESH, "bad NIC").await?;

        let new = pool.new_machine().await?;
        let record = s.refresh_waits_on(old, "WaitingForReplacement").await?;
        assert_eq!(record["spec"]["reason"], "bad NIC");
        assert_eq!(record["metadata"]["ownerReferences"][0]["kind"], "Cluster");
        assert_eq!(truths(&record), ["True", "False", "False", "False", "Unknown"]);
        for (kind, name) in [(MACHINE, old), (MACHINE_DEPLOYMENT, &pool.name)] {
            let condition = s.condition_reaches(kind, name, "WaitingForReplacement").await?;
            assert!(condition["status"] == "True" && condition.text("/message").contains(&new), "{condition:?}");
        }
        let table = s.api.kubectl(&["get", "machinerefreshes"]).await?;
        let rows: Vec<String> = table.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
        assert_eq!(rows[0], "NAME CLUSTER MACHINE REPLACEMENT TRIGGER PHASE WAITING ON AGE");
        let row = format!("{old} prod {old} {new} MachineAnnotation Surging WaitingForReplacement ");
        assert!(rows[1].starts_with(&row), "{table}");

        s.cloud.release_boots();
        let record = s.refresh_waits_on(old, "Draining").await?;
        assert_eq!((record.phase(), truths(&record)), ("Retiring", ["True", "True", "False", "True", "Unknown"]));

        s.cloud.release_deletions();
        let record = s.refresh_reaches(old, "Succeeded").await?;
        assert_eq!(truths(&record), ["True"; 5]);
        assert_eq!((record.text("/status/replacement"), record.count("/status/attempts")), (new.as_str(), 1));
        let (start, end) = (record.text("/status/startTime"), record.text("/status/endTime"));
        assert!(!start.is_empty() && start <= end, "{start} to {end}");
        let is_silent = |pool: &Object| pool.condition("Refreshing").is_null();
        s.api.wait(MACHINE_DEPLOYMENT, &pool.name, "has no condition of ours", is_silent).await?;

        let steps = [
            "Admitted",
            "WaitingForReplacement",
            "ReplacementReady",
            "ReplicasRestored",
            "Draining",
            "MachineDeleted",
            "Refreshed",
        ];
        until("each step has one Event, in order", async || {
            let mut events = s.api.list(EVENT).await?;
            events.retain(|event| event["involvedObject"]["uid"] == record.uid());
            let told: Vec<_> = events.iter().map(|event| event.text("/reason")).filter(|r| steps.contains(r)).collect();
            ensure!(told == steps, "{told:?}");
            Ok(true)
        })
        .await
    });
}

#[test]
fn a_record_made_by_hand_is_run_and_a_second_for_the_same_machine_is_refused() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.request("ticket-1", old).await?;
        s.refresh_waits_on("ticket-1", "WaitingForReplacement").await?;

        s.request("ticket-2", old).await?;
        let second = s.refresh_reaches("ticket-2", "Failed").await?;
        assert!(second.reason("Succeeded") == "AlreadyRequested" && second.message().contains("ticket-1"));

        s.cloud.release_boots();
        assert_eq!(s.refresh_reaches("ticket-1", "Succeeded").await?["status"]["trigger"], "Direct");
        pool.settles_at(1).await?;
        let tally = pool.tally().await?;
        assert_eq!((tally.made.len(), tally.deleted, tally.least_ready), (1, vec![old.clone()], 1));
        Ok(())
    });
}

#[test]
fn the_schema_refuses_a_bad_record_and_explains_its_fields() {
    scenario(async |s| {
        let refused = |result: Result<Object>, why: &str| match result {
            Err(error) if format!("{error:#}").contains(why) => Ok(()),
            other => bail!("expected a refusal that says '{why}': {other:?}"),
        };
        for (spec, why) in [
            (Value::Null, "spec: Required"),
            (json!({}), "spec.machineName: Required"),
            (json!({"machineName": ""}), "spec.machineName"),
            (json!({"machineName": "machine/Md 0"}), "should match"),
            (json!({"machineName": "a", "reason": "x".repeat(1025)}), "spec.reason: Too long"),
            (json!({"machineName": "a", "cancel": "yes"}), "must be of type boolean"),
        ] {
            let record = json!({"kind": "MachineRefresh", "metadata": {"name": "bad"}, "spec": spec});
            refused(s.api.create(record).await, why)?;
        }
        s.request("good", "a").await?;
        let renamed = s.api.patch(MACHINE_REFRESH, "good", json!({"spec": {"machineName": "b"}})).await;
        refused(renamed, "machineName cannot be changed")?;
        s.api.delete(MACHINE_REFRESH, "good").await?;

        for (part, field) in [("spec", "machineName"), ("status", "waitingOn")] {
            let text = s.api.kubectl(&["explain", &format!("machinerefresh.{part}")]).await?;
            assert!(text.contains(field) && !text.contains("<no description>"), "{text}");
        }
        Ok(())
    });
}
