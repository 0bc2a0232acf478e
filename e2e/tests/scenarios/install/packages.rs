//! The files of a release, and the install page's commands on an empty cluster.

use bed::controller::NAMESPACE as HOME;
use bed::plane::ApiServer;
use bed::prelude::*;

use super::shell::Shell;

const IMAGE: &str = "registry.example/machine-refresh";

#[test]
fn each_path_of_the_install_page_is_a_whole_install() {
    bed::run(async {
        let server = ApiServer::bare().await?;
        let api = server.api.within(HOME);
        let shell = Shell::on(&server.api.within("default"))?;
        let version = version(&shell).await?;
        let shell = shell.with("VERSION", &version);
        shell.run(&format!("hack/package {IMAGE} dist")).await?;
        let crds = shell.manifests("machine-refresh crds").await?;
        let installed_image = async || -> Result<String> {
            for crd in crds.iter().cloned().map(Object::from) {
                let installed = api.get(CRD, crd.name()).await?;
                assert!(installed.label("clusterctl.cluster.x-k8s.io").is_some());
                assert_eq!(installed["spec"]["versions"][0]["name"], crd["spec"]["versions"][0]["name"]);
            }
            // A cluster's garbage collector lists every kind, but this server has none. If a CRD is deleted before its
            // first list, the server can lose its own retry, and keeps the CRD until a resync minutes later.
            for kind in our_kinds() {
                until(&format!("{} is served", kind.name), async || Ok(api.list(kind).await?.is_empty())).await?;
            }
            let deployment = api.get(DEPLOYMENT, "machine-refresh").await?;
            let budget = api.get(DISRUPTION_BUDGET, "machine-refresh").await?;
            assert_eq!(deployment.count("/spec/replicas"), 2);
            assert_eq!(budget["spec"]["selector"], deployment["spec"]["selector"]);
            Ok(deployment.text("/spec/template/spec/containers/0/image").to_owned())
        };

        shell.follow("With Helm").await?;
        assert_eq!(installed_image().await?, format!("{IMAGE}:{version}"));
        // Its second command fails unless Helm has left the CRDs.
        shell.follow("Remove a Helm release").await?;
        assert_eq!((api.list(CRD).await?, api.list(DEPLOYMENT).await?), (vec![], vec![]));

        shell.follow("With kustomize").await?;
        assert_eq!(installed_image().await?, format!("machine-refresh:{version}"));
        // Nothing here would finish the deletion of the namespace.
        shell.run("kubectl delete -k deploy/ --selector '!pod-security.kubernetes.io/enforce'").await?;

        shell.follow("With clusterctl").await?;
        assert_eq!(installed_image().await?, format!("{IMAGE}:{version}"));
        let role = api.get(CLUSTER_ROLE, "machine-refresh").await?;
        assert_eq!(role.label("cluster.x-k8s.io/provider"), Some("addon-machine-refresh"));
        let series = &shell.manifests("cat dist/metadata.yaml").await?[0]["releaseSeries"];
        let is_ours = |one: &Value| version.starts_with(&format!("{}.{}.", one["major"], one["minor"]));
        assert!(series.as_array().into_iter().flatten().any(is_ours), "metadata.yaml has no series for {version}");

        shell.run("kubectl apply -f dist/machine-refresh.yaml").await?;
        assert_eq!(installed_image().await?, format!("{IMAGE}:{version}"));
        Ok(())
    });
}

#[test]
fn without_workload_access_kustomize_and_the_chart_install_the_same() {
    bed::run(async {
        let shell = Shell::new()?;
        let sorted = async |script| -> Result<Vec<Value>> {
            let mut objects = shell.manifests(script).await?;
            objects.retain(|object| object["kind"] != "Namespace");
            for object in &mut objects {
                object["metadata"]["annotations"] = Value::Null;
            }
            objects.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]["name"]));
            Ok(objects)
        };
        let chart =
            format!("helm template machine-refresh charts/machine-refresh -n {HOME} --set workloadAccess=false");
        let kustomized = sorted("kubectl kustomize deploy/no-workload-access").await?;
        assert_eq!(kustomized, sorted(&chart).await?);
        assert!(!kustomized.iter().any(|object| object["rules"].to_string().contains("secrets")));
        Ok(())
    });
}

#[test]
fn a_mistyped_value_or_image_is_refused_by_name() {
    bed::run(async {
        let shell = Shell::new()?;
        for (script, named) in [
            ("helm template charts/machine-refresh --set workloadAcess=false", "workloadAcess"),
            ("helm template charts/machine-refresh --set-string workloadAccess=false", "workloadAccess"),
            ("hack/package registry.example/machine-refresh:1.0 dist", "no tag"),
        ] {
            let output = shell.attempt(script).await?;
            assert!(output.code != Some(0) && output.stderr.contains(named), "{script}: {output:?}");
        }
        Ok(())
    });
}

#[test]
fn the_krew_manifest_has_each_archives_address_and_checksum() {
    bed::run(async {
        let shell = Shell::new()?;
        let script = "for platform in darwin_arm64 linux_amd64; do
              echo $platform | tee LICENSE >kubectl-refresh
              tar -czf machine-refresh_$platform.tar.gz LICENSE kubectl-refresh
            done
            hack/krew-manifest https://home.example https://home.example/files/ *.tar.gz";
        let spec = &shell.manifests(script).await?[0]["spec"];

        assert_eq!(spec["version"], format!("v{}", version(&shell).await?));
        for (index, (os, arch)) in [("darwin", "arm64"), ("linux", "amd64")].into_iter().enumerate() {
            let (platform, archive) = (&spec["platforms"][index], format!("machine-refresh_{os}_{arch}.tar.gz"));
            assert_eq!(platform["selector"]["matchLabels"], json!({"os": os, "arch": arch}));
            assert_eq!(platform["uri"], format!("https://home.example/files/{archive}"));
            assert_eq!(platform["sha256"], shell.run(&format!("sha256sum {archive}")).await?[..64]);
        }
        Ok(())
    });
}

async fn version(shell: &Shell) -> Result<String> {
    Ok(shell.run("machine-refresh --version").await?.trim().trim_start_matches("machine-refresh ").to_owned())
}
