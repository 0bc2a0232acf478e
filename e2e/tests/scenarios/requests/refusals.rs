//! Requests that are refused: they change nothing, and name the cause and the remedy.

use bed::prelude::*;

#[test]
fn what_cannot_be_refreshed_is_refused_with_cause_and_remedy() {
    scenario(async |s| {
        let cluster = s.cluster("prod").create().await?;
        let asking_template = json!({"spec": {"template": {"metadata": {"annotations": {keys::REFRESH: "always"}}}}});
        let (looping, ..) = tokio::try_join!(
            cluster.pool("looping").patched(asking_template).create(),
            cluster.lone_machine("control-plane", json!({keys::CONTROL_PLANE: ""})),
            cluster.lone_machine("pooled", json!({"cluster.x-k8s.io/pool-name": "mp-0"})),
            cluster.lone_machine("alone", json!({})),
        )?;
        s.start_controller().await?;
        for machine in ["control-plane", "pooled", "alone"] {
            s.flag(machine).await?;
        }
        s.request("missing", "missing").await?;

        for (name, reason, remedy) in [
            ("control-plane", "ControlPlaneMachine", "spec.rollout.after"),
            ("pooled", "MachinePoolMachine", "MachinePool mp-0, which does not exist"),
            ("alone", "NoMachineDeployment", "Add a Machine yourself"),
            ("missing", "MachineNotFound", "kubectl get machines"),
            (&looping.originals[0], "AnnotationInTemplate", "Remove it from spec.template.metadata"),
        ] {
            let record = s.refresh_reaches(name, "Failed").await?;
            assert_eq!(record.reason("Succeeded"), reason);
            assert!(record.message().contains(remedy), "{}", record.message());
            if name != "missing" {
                assert_eq!(s.condition_reaches(MACHINE, name, reason).await?["status"], "False");
            }
        }
        s.condition_reaches(MACHINE_DEPLOYMENT, &looping.name, "AnnotationInTemplate").await?;
        let writes = s.proxy.writes();
        let change = writes.iter().find(|write| !write.is_for(MACHINE_REFRESH) && write.subresource != "status");
        assert!(change.is_none(), "{change:?}");
        Ok(())
    });
}

#[test]
fn a_value_that_says_no_asks_for_nothing() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        s.api.annotate(MACHINE, &pool.originals[0], keys::REFRESH, " False ").await?;
        s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::REFRESH, "off").await?;
        // An empty value does ask, and shows that the controller has looked at the pool.
        s.api.annotate(MACHINE, &pool.originals[1], keys::REFRESH, "").await?;
        s.start_controller().await?;

        pool.replaces(&[&pool.originals[1]]).await?;
        assert_eq!(s.api.list(MACHINE_REFRESH).await?.len(), 1);
        Ok(())
    });
}
