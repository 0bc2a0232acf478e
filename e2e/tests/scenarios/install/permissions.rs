//! Each install's pod is admitted, and does a refresh with what that install grants and nothing else.

use bed::controller::NAMESPACE as HOME;
use bed::host::tools::product;
use bed::prelude::*;
use http::Method;

use super::pod::Pod;
use super::shell::Shell;

#[test]
fn the_kustomize_install_does_a_refresh_as_a_restricted_pod() {
    scenario(async |s| {
        refreshes(s, &s.api.within(HOME).get(DEPLOYMENT, "machine-refresh").await?).await?;
        let leases = s.api.within(HOME).list(LEASE).await?;
        ensure!(!leases.is_empty(), "no leader was elected in the pod's own namespace");
        Ok(())
    });
}

#[test]
fn the_chart_does_a_refresh_as_a_restricted_pod() {
    scenario(async |s| {
        let deployment = install_chart(s, "").await?;
        assert!(may(s, &deployment, "get secrets").await?);
        refreshes(s, &deployment).await
    });
}

#[test]
fn the_narrowest_chart_does_a_refresh_with_no_secret_and_no_other_namespace() {
    scenario(async |s| {
        let deployment = install_chart(s, &format!("workloadAccess=false,watchNamespace={}", s.namespace())).await?;
        assert!(may(s, &deployment, "delete machines").await?);
        assert!(!may(s, &deployment, "delete machines --namespace default").await?);
        assert!(!may(s, &deployment, "get secrets").await?);
        refreshes(s, &deployment).await
    });
}

#[test]
fn the_role_for_control_planes_reaches_the_machines_of_vsphere_in_both_its_modes() {
    scenario(async |s| {
        let deployment = install_chart(s, &format!("controlPlanes=true,watchNamespace={}", s.namespace())).await?;
        let user = format!("system:serviceaccount:{}:{}", s.namespace(), deployment.name());
        // Not `kubectl auth can-i`, which cannot name a group that the server lacks.
        let may = async |verb: &str, group: &str, resource: &str| {
            let action = json!({"verb": verb, "group": group, "resource": resource, "namespace": s.namespace()});
            let review = json!({"spec": {"user": user, "resourceAttributes": action}});
            let answer = s.api.request(Method::POST, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
            anyhow::Ok(answer.await?["status"]["allowed"] == true)
        };
        let supervisor = "vmware.infrastructure.cluster.x-k8s.io";
        for group in ["infrastructure.cluster.x-k8s.io", supervisor] {
            for verb in ["get", "patch"] {
                assert!(may(verb, group, "vspheremachines").await?, "{verb} in {group}");
            }
        }
        assert!(!may("patch", supervisor, "providerserviceaccounts").await?);
        Ok(())
    });
}

#[test]
fn a_role_with_our_label_lets_the_controller_ask_another_remediator() {
    scenario(async |s| {
        let deployment = install_chart(s, &format!("watchNamespace={}", s.namespace())).await?;
        let action = format!("create {}.{}", SIM_CONFIG.plural, SIM_CONFIG.group());
        assert!(!may(s, &deployment, &action).await?);
        let rule = json!({"apiGroups": [SIM_CONFIG.group()], "resources": [SIM_CONFIG.plural], "verbs": ["create"]});
        let labels = json!({"refresh.cluster.x-k8s.io/aggregate-to-remediators": "true"});
        let metadata = json!({"name": s.namespace(), "labels": labels});
        s.api.create(json!({"kind": "ClusterRole", "metadata": metadata, "rules": [rule]})).await?;
        until("it may", async || may(s, &deployment, &action).await).await?;
        assert!(!may(s, &deployment, &format!("{action} --namespace default")).await?);
        s.api.delete(CLUSTER_ROLE, s.namespace()).await
    });
}

#[test]
fn the_view_role_follows_a_refresh_and_only_the_edit_role_asks_for_one() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let (viewer, editor) =
            (user_with(s, "machine-refresh-view").await?, user_with(s, "machine-refresh-edit").await?);
        s.start_controller().await?;
        s.cloud.hold_boots();

        viewer.run(&format!("kubectl refresh machine {old} --dry-run")).await?;
        let refused = viewer.attempt(&format!("kubectl refresh machine {old}")).await?;
        assert_ne!(refused.code, Some(0), "{refused:?}");
        assert_eq!(s.api.list(MACHINE_REFRESH).await?, []);

        editor.run(&format!("kubectl refresh machine {old}")).await?;
        s.refresh_reaches(old, "Surging").await?;
        assert!(viewer.run("kubectl refresh status").await?.contains(old));
        editor.run(&format!("kubectl refresh cancel {old}")).await?;
        s.refresh_reaches(old, "Cancelled").await?;

        let refused = editor.attempt(&format!("kubectl refresh pool {}", pool.name)).await?;
        assert_ne!(refused.code, Some(0), "{refused:?}");
        Ok(())
    });
}

async fn refreshes(s: &Scenario, deployment: &Object) -> Result<()> {
    let pool = s.pool_of(1).await?;
    let _pod = Pod::start(s, deployment, &product("machine-refresh")?).await?;
    s.flag(&pool.originals[0]).await?;
    s.refresh_reaches(&pool.originals[0], "Succeeded").await?;
    // The verdict needs the controller, which stops with this function.
    s.promises.verdict().await
}

/// A release named after the scenario's namespace, and in it.
async fn install_chart(s: &Scenario, values: &str) -> Result<Object> {
    let name = s.namespace();
    let script = format!(
        "kubectl label namespace {name} pod-security.kubernetes.io/enforce=restricted
         helm install {name} charts/machine-refresh --set crds.install=false,{values}"
    );
    Shell::on(&s.api)?.run(&script).await?;
    s.api.get(DEPLOYMENT, &format!("{name}-machine-refresh")).await
}

async fn may(s: &Scenario, deployment: &Object, action: &str) -> Result<bool> {
    let account = deployment.text("/spec/template/spec/serviceAccountName");
    let script = format!("kubectl auth can-i {action} --as system:serviceaccount:{}:{account}", deployment.namespace());
    let answer = Shell::on(&s.api)?.attempt(&script).await?;
    ensure!(["yes", "no"].contains(&answer.stdout.trim()), "{answer:?}");
    Ok(answer.code == Some(0))
}

async fn user_with(s: &Scenario, role: &str) -> Result<Shell> {
    let namespace = s.namespace();
    s.api.create(json!({"kind": "ServiceAccount", "metadata": {"name": role}})).await?;
    let account = format!("--serviceaccount={namespace}:{role}");
    s.api.kubectl(&["create", "rolebinding", role, "--clusterrole", role, &account]).await?;
    let shell = Shell::new()?.with("KUBECONFIG", s.management().server.kubeconfig_of(namespace, role).await?);
    shell.run(&format!("kubectl config set-context --current --namespace {namespace}")).await?;
    Ok(shell)
}
