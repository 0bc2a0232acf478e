//! Finding what the user means, and completing it.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;

use bed::host::output_of;

use super::*;

#[test]
fn a_name_that_is_wrong_or_ambiguous_asks_for_nothing() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let machine = &pool.originals[0];
        let node = s.node_of(machine).await?;

        let slip = &machine[..machine.len() - 1];
        assert_says(&exits(s, 1, &format!("machine {machine} {slip}")).await?, &[slip, "Did you mean", machine]);
        assert_says(&exits(s, 1, &format!("machine {node}")).await?, &[&format!("kubectl refresh node {node}")]);
        assert_says(
            &exits(s, 1, &format!("node {node} -n default")).await?,
            &["namespace default", &format!("add -n {}", s.namespace())],
        );
        assert_says(&exits(s, 1, "pool md-O").await?, &["Did you mean md-0?"]);
        assert_says(&exits(s, 1, &format!("cancel {machine}")).await?, &["That Machine has none"]);
        assert_says(&exits(s, 1, "status --context=nowhere").await?, &["nowhere"]);
        assert_says(&exits(s, 1, "status --kubeconfig=/nowhere").await?, &["/nowhere"]);
        exits(s, 2, "machine").await?;

        let lone = pool.cluster.lone_machine("lone", json!({keys::CONTROL_PLANE: ""})).await?;
        assert_says(&exits(s, 1, &format!("machine {machine} {}", lone.name())).await?, &["control plane"]);

        // Paused, so that Cluster API leaves the status alone.
        s.api.annotate(MACHINE, lone.name(), keys::PAUSED, "").await?;
        s.api.wait(MACHINE, lone.name(), "is paused", |machine| machine.is("Paused")).await?;
        s.api.patch_status(MACHINE, lone.name(), json!({"nodeRef": {"name": node}})).await?;
        let candidates = exits(s, 1, &format!("node {node} -A")).await?;
        assert_says(&candidates, &["more than one Node", "kubectl refresh machine lone", machine]);
        s.api.patch_status(MACHINE, lone.name(), json!({"nodeRef": null})).await?;
        s.api.unannotate(MACHINE, lone.name(), keys::PAUSED).await?;

        assert_eq!(s.api.list(MACHINE_REFRESH).await?, []);
        assert_says(&refresh(s, "status").await?, &["No refreshes found"]);
        Ok(())
    });
}

#[test]
fn kubectl_completes_commands_flags_and_names() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let machine = &pool.originals[0];
        let (linked, scripted) = (scratch_dir("link")?, scratch_dir("script")?);
        std::os::unix::fs::symlink(tools::product("kubectl-refresh")?, linked.join("kubectl_complete-refresh"))?;
        let script = scripted.join("kubectl_complete-refresh");
        std::fs::write(&script, refresh(s, "completion").await?)?;
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755))?;

        let cases = [
            ("can", "cancel\tStop refreshes: the Machine stays, and its spare goes\n".to_owned()),
            ("campaign cr", "create\tChoose Machines once, and refresh them in stages\n".to_owned()),
            ("machine ", format!("{machine}\n")),
            (&format!("machine {machine} "), String::new()),
            ("machine -n default ", String::new()),
            ("node --reason x ", format!("{}\n", s.node_of(machine).await?)),
            ("pool --wait m", "md-0\n".to_owned()),
            ("pool --dry", "--dry-run\tSay what would happen, and change nothing\n".to_owned()),
            ("status -o y", "yaml\n".to_owned()),
            ("status --namespace=kube-sy", "kube-system\n".to_owned()),
        ];
        for ((line, candidates), folder) in cases.into_iter().zip([&linked, &scripted].into_iter().cycle()) {
            let mut environment = environment(s)?;
            environment[0].1.insert_str(0, &format!("{}:", folder.display()));
            let environment: Vec<_> = environment.iter().map(|(key, value)| (&**key, OsStr::new(value))).collect();
            let words: Vec<&str> = ["__complete", "refresh"].into_iter().chain(line.split(' ')).collect();
            let answer = output_of(&tools::tool("kubectl")?, &words, &environment).await?.success()?;
            assert_eq!(answer, format!("{candidates}:4\n"), "{line:?}");
        }
        Ok(())
    });
}
