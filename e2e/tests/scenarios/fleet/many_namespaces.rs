//! A hundred namespaces of static objects. No Cluster API runs, since nothing is to start.

use std::collections::BTreeSet;
use std::fs;

use bed::controller::{NAMESPACE as HOME, SERVICE_ACCOUNT};
use bed::host::{Process, scratch_dir, tools::product};
use bed::plane::{ApiServer, install_cluster_api_crds, install_product};
use bed::prelude::*;
use bed::proxy::Proxy;
use futures::{StreamExt, TryStreamExt, stream};

use super::set_fleet_policy;

const NAMESPACES: usize = 100;

/// A Cluster with two pools of one Machine each. A RefreshPolicy gives the pool `exempt` a long life.
async fn add_tenant(api: Api) -> Result<()> {
    api.create(json!({"kind": "Namespace", "metadata": {"name": api.namespace()}})).await?;
    api.create(json!({"kind": "Cluster", "metadata": {"name": "prod"}, "spec": {"paused": false}})).await?;
    for pool in ["plain", "exempt"] {
        let labels = json!({keys::DEPLOYMENT_NAME: pool});
        let infrastructure = json!({"apiGroup": SIM_MACHINE.group(), "kind": SIM_MACHINE.name, "name": pool});
        let machine = json!({"clusterName": "prod", "bootstrap": {"dataSecretName": "none"}, "infrastructureRef": infrastructure});
        let template = json!({"spec": machine});
        let spec =
            json!({"clusterName": "prod", "replicas": 1, "selector": {"matchLabels": labels}, "template": template});
        let mut metadata = json!({"name": pool, "labels": labels});
        for (kind, spec) in [(MACHINE_DEPLOYMENT, &spec), (MACHINE_SET, &spec), (MACHINE, &machine)] {
            let made = api.create(json!({"kind": kind.name, "metadata": metadata, "spec": spec})).await?;
            metadata["ownerReferences"] = json!([
                {"apiVersion": kind.api_version, "kind": kind.name, "name": pool, "uid": made.uid(), "controller": true}
            ]);
        }
    }
    let exempt = json!({"matchLabels": {keys::DEPLOYMENT_NAME: "exempt"}});
    let spec = json!({"machineDeploymentSelector": exempt, "maxMachineAge": "3650d"});
    api.create(json!({"kind": REFRESH_POLICY.name, "metadata": {"name": "long-life"}, "spec": spec})).await.map(drop)
}

#[test]
fn a_change_to_the_fleets_policy_reaches_a_hundred_namespaces_with_no_write_to_a_pool_that_has_no_work() {
    bed::run(async {
        let server = ApiServer::bare().await?;
        let api = &server.api;
        tokio::try_join!(install_product(api), install_cluster_api_crds(api, "v1beta2"))?;
        let tenants = (0..NAMESPACES).map(|number| add_tenant(api.within(&format!("team-{number}"))));
        stream::iter(tenants).buffer_unordered(8).try_collect::<()>().await?;

        let proxy = Proxy::start(&server).await?;
        let (dir, token) = (scratch_dir("controller")?, server.token_of(HOME, SERVICE_ACCOUNT).await?);
        let kubeconfig = dir.join("kubeconfig");
        fs::write(&kubeconfig, server.pki.kubeconfig(&proxy.url, &token).to_string())?;
        let args =
            ["run", "--leader-elect=false", &format!("--kubeconfig={}", kubeconfig.display())].map(str::to_owned);
        let _controller = Process::start(&product("machine-refresh")?, &args, &[], &dir)?;
        let all_show = async |plural: &str, path: &str, text: &str| {
            let output = format!("--output=jsonpath={{range .items[*]}}{{{path}}}{{\"\\n\"}}{{end}}");
            until(&format!("each namespace's {plural} show {text}"), async || {
                let lines = api.kubectl(&["get", plural, "--all-namespaces", &output]).await?;
                Ok(lines.lines().filter(|line| line.starts_with(text)).count() == NAMESPACES)
            })
            .await
        };
        all_show(REFRESH_POLICY.plural, ".status.poolCount", "1").await?;

        let at_rest = proxy.writes().len();
        let written = || {
            let writes = proxy.writes().split_off(at_rest).into_iter().filter(|write| write.resource != "events");
            BTreeSet::from_iter(writes.map(|write| format!("{} {}", write.resource, write.name)))
        };
        for spec in [json!({"paused": true}), json!({"paused": true, "budget": {"perPool": 2}, "attempts": 5})] {
            let generation = set_fleet_policy(api, "all", spec).await?["metadata"]["generation"].clone();
            let is_seen = |policy: &Object| policy.condition("Valid")["observedGeneration"] == generation;
            let policy = api.wait(FLEET_POLICY, "all", "is seen", is_seen).await?;
            assert_eq!((policy.count("/status/poolCount"), policy.items("/status/pools")), (2 * NAMESPACES, &[][..]));
        }
        let only_its_status = BTreeSet::from([format!("{} all", FLEET_POLICY.plural)]);
        holds_for(secs(2), "no pool is written to", async || Ok(written() == only_its_status)).await?;

        set_fleet_policy(api, "all", json!({"paused": true, "maxMachineAge": "1s"})).await?;
        all_show(MACHINE_REFRESH.plural, ".status.message", "FleetRefreshPolicy all is paused.").await?;
        assert!(written().contains("machines plain"), "{:?}", written());
        assert!(!written().iter().any(|it| it.ends_with("exempt") || it.ends_with("long-life")), "{:?}", written());
        Ok(())
    });
}
