//! `doctor`.

use bed::plane::ApiServer;

use super::*;

#[test]
fn doctor_names_each_fault_with_its_remedy_and_is_content_once_they_are_mended() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let machine = &pool.originals[0];
        let doctor = format!("doctor --controller-namespace={}", s.namespace());
        pool.health_check().after(secs(600)).that_refreshes().create().await?;
        s.api.delete(REMEDIATION_TEMPLATE, &pool.name).await?;
        s.api.annotate(MACHINE, machine, keys::DELETE_MACHINE, &format!("{}retiring", keys::OURS)).await?;
        create_policy(
            s,
            "odd",
            json!({"windows": [{"schedule": "0 2 * * 6", "duration": "1h", "timeZone": "Mars/Gale"}]}),
        )
        .await?;

        let faults = [
            "fault   Leader",
            "kubectl logs",
            "fault   Health checks",
            "RefreshRemediationTemplate md-0, which does not exist",
            "fault   Policies",
            "Mars/Gale",
            "fault   Marks",
            machine,
            "machine-refresh release",
            "4 faults",
        ];
        assert_says(&exits(s, 3, &doctor).await?, &faults);

        s.api.delete(REFRESH_POLICY, "odd").await?;
        let template = json!({"kind": REMEDIATION_TEMPLATE.name, "metadata": {"name": pool.name}, "spec": {"template": {"spec": {}}}});
        s.api.create(template).await?;
        s.controller().with_leader_election().start().await?;
        s.api.wait(MACHINE, machine, "is swept", |machine| machine.annotation(keys::DELETE_MACHINE).is_none()).await?;
        let well = ["Kubernetes v1.", "ok      CRDs", "ok      Leader", "has what the controller needs", "0 faults"];
        assert_says(&refresh(s, &doctor).await?, &well);
        Ok(())
    });
}

#[test]
fn on_a_cluster_without_cluster_api_every_command_says_so() {
    bed::run(async {
        let server = ApiServer::bare().await?;
        let api = server.api.within("default");
        let doctor = api.try_kubectl(&["refresh", "doctor"]).await?;
        assert_eq!(doctor.code, Some(3));
        assert_says(&doctor.stdout, &["Cluster API is not installed", "machine-refresh crds | kubectl apply"]);
        let status = api.try_kubectl(&["refresh", "status"]).await?;
        assert_eq!(status.code, Some(1));
        assert_says(&status.stderr, &["Cluster API is not installed"]);
        Ok(())
    });
}
