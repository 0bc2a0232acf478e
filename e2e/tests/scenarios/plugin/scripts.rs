//! What a script relies on: exit codes, JSON, and the names that an alert has.

use super::*;

#[test]
fn a_script_finds_a_node_by_its_address_learns_what_is_stuck_and_is_not_told_that_a_machine_which_stays_is_gone() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let (machine, name) = (&pool.originals[0], s.namespace());
        let spec = s.api.get(MACHINE, machine).await?["spec"].clone();
        let addresses = json!({"addresses": [{"type": "InternalIP", "address": "fd00::a:1"}]});
        s.api.patch_status(SIM_MACHINE, spec["infrastructureRef"]["name"].as_str().unwrap(), addresses).await?;
        s.api.wait(MACHINE, machine, "has its address", |it| !it.items("/status/addresses").is_empty()).await?;
        for typed in ["[FD00:0::A:1]:9100", spec["providerID"].as_str().unwrap()] {
            assert_says(&refresh(s, &format!("node {typed} --dry-run")).await?, &[machine]);
        }

        let lone = pool.cluster.lone_machine("lone", json!({keys::CONTROL_PLANE: ""})).await?;
        s.start_controller().await?;
        let create = format!("campaign create {name} --namespaces {name}");
        let warnings = ["A new template would start a rollout", "md-0", "not end as a success", lone.name()];
        assert_says(&exits(s, 3, &format!("{create} --paused --dry-run")).await?, &warnings);
        let ended = exits(s, 3, &format!("{create} --wait")).await?;
        assert_says(&ended, &["MachinesRemain", "1 replaced", lone.name(), "REPLACEMENT", machine, "Replaced"]);

        assert_says(&refresh(s, "status --stuck").await?, &["No stuck refreshes"]);
        let spec = json!({"machineName": lone.name()});
        s.api.create(json!({"kind": "MachineRefresh", "metadata": {"name": "refused"}, "spec": spec})).await?;
        s.refresh_reaches("refused", "Failed").await?;
        let stuck = exits(s, 3, "status --stuck -o name").await?;
        assert_eq!(stuck, "machinerefresh.refresh.cluster.x-k8s.io/refused\n");
        s.api.delete(CAMPAIGN, name).await
    });
}
