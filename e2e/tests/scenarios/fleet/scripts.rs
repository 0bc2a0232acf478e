//! What a script can ask without reading a message.

use bed::prelude::*;

use crate::plugin::json_of;

#[test]
fn records_can_be_selected_by_phase_cluster_and_machine() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = pool.originals[0].as_str();
        s.policy(json!({"paused": true})).await?;
        s.start_controller().await?;
        s.flag(old).await?;
        pool.cluster.lone_machine("lone", json!({})).await?;
        s.api
            .create(
                json!({"kind": MACHINE_REFRESH.name, "metadata": {"name": "by-hand"}, "spec": {"machineName": "lone"}}),
            )
            .await?;
        tokio::try_join!(s.refresh_reaches(old, "Pending"), s.refresh_reaches("by-hand", "Failed"))?;

        for (selector, names) in [
            ("status.phase=Failed", "by-hand"),
            ("spec.machineName=lone", "by-hand"),
            ("status.clusterName=prod,status.phase!=Failed", old),
            ("status.clusterName=another", ""),
        ] {
            let get =
                ["get", "machinerefreshes", "--field-selector", selector, "-o=jsonpath={.items[*].metadata.name}"];
            assert_eq!(s.api.kubectl(&get).await?.trim(), names, "{selector}");
        }
        s.unflag(old).await?;
        s.refresh_reaches(old, "Cancelled").await.map(drop)
    });
}

#[test]
fn each_finding_of_doctor_has_a_reason_an_object_and_a_remedy() {
    scenario(async |s| {
        s.pool_of(1).await?;
        s.policy(json!({"clusterSelector": {"matchLabels": {"tier": "none"}}})).await?;
        let findings = json_of(s, &format!("doctor --controller-namespace={}", s.namespace())).await?;
        let findings = findings.as_array().context("no list")?;

        let idle = findings.iter().find(|it| it["check"] == "Policies").context("no finding on policies")?;
        let object = json!({"kind": "RefreshPolicy", "namespace": s.namespace(), "name": "default"});
        assert_eq!([&idle["verdict"], &idle["reason"]], ["Warning", "PolicyGovernsNothing"]);
        assert_eq!(idle["object"], object);
        assert!(findings.iter().any(|it| it["reason"] == "NoLeader"), "{findings:#?}");
        for finding in findings.iter().filter(|it| it["verdict"] == "Fault" || it["verdict"] == "Warning") {
            let (message, remedy) =
                finding["message"].as_str().zip(finding["remedy"].as_str()).context(finding.to_string())?;
            assert!(message.len() > remedy.len() && message.ends_with(remedy), "{finding}");
        }
        Ok(())
    });
}
