//! A wrong setup gives one message, with its cause and its remedy.

use std::path::Path;

use bed::controller::{NAMESPACE, SERVICE_ACCOUNT, run_to_end};
use bed::host::{output_of, tools::product};
use bed::plane::{ApiServer, install_cluster_api_crds, install_product};
use bed::prelude::*;

/// Tries again, since a new CRD takes a moment to show in discovery.
async fn fails_with(kubeconfig: Option<&Path>, cause: &str, remedy: &str) -> Result<()> {
    let flag = kubeconfig.map(|path| format!("--kubeconfig={}", path.display()));
    let args: Vec<&str> = ["run"].into_iter().chain(flag.as_deref()).collect();
    until(&format!("it says '{cause}'"), async || {
        let output = run_to_end(&args).await?;
        let said = format!("{}{}", output.stdout, output.stderr);
        let is_clear = said.lines().count() == 1 && said.contains(cause) && said.contains(remedy);
        ensure!(output.code == Some(1) && is_clear, "{output:?}");
        Ok(true)
    })
    .await
}

#[test]
fn each_thing_that_is_missing_at_start_gives_one_clear_message() {
    bed::run(async {
        fails_with(None, "no kubeconfig found", "--kubeconfig").await?;

        let server = ApiServer::bare().await?;
        let (api, admin) = (&server.api, Some(server.api.kubeconfig()));
        fails_with(admin, "Cluster API is not installed", "management cluster").await?;
        let from_environment = [("KUBECONFIG", api.kubeconfig().as_os_str())];
        let said = output_of(&product("machine-refresh")?, &["run"], &from_environment).await?.stderr;
        assert!(said.contains(&format!("Cluster API is not installed on {}", server.url)), "{said}");

        install_cluster_api_crds(api, "v1beta1").await?;
        fails_with(admin, "is too old", "came with 1.11").await?;

        // A server takes longer to delete CRDs than to start.
        server.process.kill();
        let server = ApiServer::bare().await?;
        let (api, admin) = (&server.api, Some(server.api.kubeconfig()));
        install_cluster_api_crds(api, "v1beta2").await?;
        fails_with(admin, "CRDs are missing", "machine-refresh crds | kubectl apply").await?;

        install_product(api).await?;
        api.within("default").create(json!({"kind": "ServiceAccount", "metadata": {"name": "powerless"}})).await?;
        let powerless = server.kubeconfig_of("default", "powerless").await?;
        fails_with(Some(&powerless), "delete machines.cluster.x-k8s.io", "RBAC").await?;

        // What an upgrade of the image alone leaves. Without the Lease, a controller that passes these checks ends too.
        let account = server.kubeconfig_of(NAMESPACE, SERVICE_ACCOUNT).await?;
        api.within(NAMESPACE).delete(ROLE_BINDING, "machine-refresh-leader-election").await?;
        api.delete(CLUSTER_ROLE_BINDING, "machine-refresh-campaigns").await?;
        fails_with(Some(&account), " refreshcampaigns.refresh.cluster.x-k8s.io", "helm upgrade").await?;
        api.delete(CLUSTER_ROLE_BINDING, "machine-refresh-fleet-policies").await?;
        fails_with(Some(&account), "list, watch fleetrefreshpolicies.refresh.cluster.x-k8s.io", "helm upgrade").await?;
        let without_machine_pools = |role: &mut Value| {
            role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"][0] != "machinepools");
        };
        api.update(CLUSTER_ROLE, "machine-refresh", without_machine_pools).await?;
        fails_with(Some(&account), "get, list, watch machinepools.cluster.x-k8s.io", "clusterctl upgrade").await?;
        let without_keep = |crd: &mut Value| {
            let fields = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
            fields["properties"].as_object_mut().unwrap().remove("keep");
        };
        api.update(CRD, "machinerefreshes.refresh.cluster.x-k8s.io", without_keep).await?;
        fails_with(Some(&account), "of an earlier release: MachineRefresh has no spec.keep.", "helm upgrade").await?;
        api.delete(CRD, "refreshcampaigns.refresh.cluster.x-k8s.io").await?;
        fails_with(Some(&account), ": refreshcampaigns.refresh.cluster.x-k8s.io. Apply", "helm upgrade").await?;

        server.process.kill();
        fails_with(admin, &format!("cannot reach the API server at {}", server.url), "Check that it is up").await
    });
}

#[test]
fn failures_that_pass_do_not_end_the_start() {
    scenario(async |s| {
        let timeout = s.proxy.inject(Match::verb("get"), Fault::Hang);
        let hang_up = s.proxy.inject(Match::verb("create"), Fault::LoseReply);
        s.start_controller().await?;
        assert_eq!((timeout.struck().len(), hang_up.struck().len()), (1, 1));
        Ok(())
    });
}
