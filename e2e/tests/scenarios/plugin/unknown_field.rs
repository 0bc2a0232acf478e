//! The plugin beside a CRD that lacks a field which its user asks for.

use bed::plane::ApiServer;

use super::*;
use crate::as_typed::shell::Shell;

/// The plugin only reads these, so any schema does.
fn stand_in_for(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "cluster.x-k8s.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1beta2", "served": true, "storage": true, "schema": schema}],
    });
    json!({"kind": CRD.name, "metadata": {"name": format!("{plural}.cluster.x-k8s.io")}, "spec": spec})
}

#[test]
fn an_option_that_the_crd_would_drop_is_refused() {
    bed::run(async {
        let server = ApiServer::bare().await?;
        let api = server.api.within("default");
        let shell = Shell::on(&api)?;
        for kind in [CLUSTER, MACHINE_DEPLOYMENT, MACHINE_SET, MACHINE, HEALTH_CHECK] {
            api.create(stand_in_for(kind.name)).await?;
        }
        for mut crd in shell.manifests("machine-refresh crds").await? {
            let fields = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties");
            if let Some(Value::Object(fields)) = fields {
                fields.remove("keep");
            }
            api.create(crd).await?;
        }
        shell.run("kubectl wait --for=condition=Established crd --all").await?;
        api.create(json!({"kind": MACHINE_DEPLOYMENT.name, "metadata": {"name": "md-0"}})).await?;
        let labels = json!({keys::DEPLOYMENT_NAME: "md-0", keys::SET_NAME: "md-0-a"});
        let owner = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineSet", "name": "md-0-a", "uid": "a", "controller": true});
        let metadata = json!({"name": "m", "labels": labels, "ownerReferences": [owner]});
        api.create(json!({"kind": MACHINE.name, "metadata": metadata})).await?;

        // First as a new record, and then as a change to one.
        for records in [0, 1] {
            let refused = shell.attempt("kubectl refresh machine m --keep").await?;
            assert_eq!(refused.code, Some(1), "{refused:?}");
            assert_says(&refused.stderr, &["unknown field", "spec.keep", "kubectl refresh doctor"]);
            assert_eq!(api.list(MACHINE_REFRESH).await?.len(), records);
            shell.run("kubectl refresh machine m --reason=plain").await?;
        }
        Ok(())
    });
}
