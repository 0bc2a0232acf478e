//! `tryFirst`, with the real MachineHealthCheck controller and simulated remediators.

use bed::prelude::*;

use super::{SICK, pool_with_no_other_check, waits_on};
use crate::as_typed::page;

const TRIED_FIRST: &str = "TriedFirst";

fn reference(kind: Kind, name: &str) -> Value {
    json!({"apiVersion": kind.api_version, "kind": kind.name, "name": name})
}

/// The manual's example, with another remediator or other settings if they are given.
async fn try_first(s: &Scenario, pool: &Pool, template: Kind, strategy: Option<Value>) -> Result<()> {
    let mut examples = page::blocks(&page::read("docs/health-checks.md")?).into_iter();
    let example = examples.find(|it| it.text.contains(METAL3_TEMPLATE.name)).context("no example for Metal3")?;
    for mut object in serde_saphyr::from_multiple::<Value>(&example.text.replace(METAL3_TEMPLATE.name, template.name))?
    {
        if let (Some(its), Some(ours)) = (object.pointer_mut("/spec/template/spec/strategy"), &strategy) {
            its.clone_from(ours);
        }
        s.api.create(object).await?;
    }
    let remediation = json!({"templateRef": reference(REMEDIATION_TEMPLATE, "refresh")});
    pool.health_check().patched(json!({"remediation": remediation})).create().await?;
    s.start_remediators().await
}

async fn is_cured(s: &Scenario, machine: &str, request: Kind) -> Result<()> {
    let record = s.refresh_reaches(machine, "Cancelled").await?;
    assert_eq!(record.reason("Succeeded"), "Recovered");
    s.api.wait(MACHINE_REFRESH, machine, "says what has cured it", |it| it.is(TRIED_FIRST)).await?;
    s.api.wait_gone(request, machine).await?;
    assert_eq!(s.cloud.vm(machine)?.reboots, 1);
    Ok(())
}

/// The old Machine's Node is left alone until the new one's is Ready. Boots are held.
async fn is_replaced_new_before_old(s: &Scenario, pool: &Pool) -> Result<Object> {
    let old = &pool.originals[0];
    let node = s.cloud.vm(old)?.node;
    pool.new_machine().await?;
    let takes_pods = async || Ok(pool.cluster.workload.get(NODE, &node).await?["spec"]["unschedulable"].is_null());
    holds_for(secs(3), "the old Node is in use", takes_pods).await?;
    s.cloud.release_boots();
    pool.swaps(&[old]).await?;
    s.api.get(MACHINE_REFRESH, old).await
}

#[test]
fn a_reboot_that_cures_makes_no_vm_though_it_outlasts_dead_node_after_and_the_controller() {
    let providers = [(METAL3_TEMPLATE, METAL3_REMEDIATION), (HETZNER_TEMPLATE, HETZNER_REMEDIATION)];
    scenario_for_each([0, 1], async |s, provider| {
        let (template, request) = providers[provider];
        let pool = pool_with_no_other_check(s, 2).await?;
        try_first(s, &pool, template, None).await?;
        s.policy(json!({"deadNode": {"after": "1s"}})).await?;
        let controller = s.start_controller().await?;
        let sick = &pool.originals[0];

        s.cloud.hold_reboots();
        s.cloud.set_health(sick, SICK)?;
        waits_on(s, sick, "Rebooting").await?;
        s.api.wait(MACHINE, sick, "has lost its Node", |it| !it.is("NodeReady")).await?;
        assert_eq!(s.api.get(request, sick).await?.label(keys::CLUSTER_NAME), Some("prod"));
        controller.restart().await?;
        holds_for(secs(5), "the Machine stays", async || Ok(!s.api.get(MACHINE, sick).await?.is_deleting())).await?;
        s.cloud.release_reboots();

        is_cured(s, sick, request).await?;
        assert_eq!((pool.settles_at(2).await?, s.cloud.vms().len()), (pool.originals.clone(), 2));
        Ok(())
    });
}

#[test]
fn a_remediator_that_gives_up_in_its_own_way_is_followed_by_a_surge() {
    let cases = [(METAL3_TEMPLATE, 1), (HETZNER_TEMPLATE, 1), (HETZNER_TEMPLATE, 0)];
    scenario_for_each([0, 1, 2], async |s, case| {
        let (template, reboots) = cases[case];
        let pool = pool_with_no_other_check(s, 2).await?;
        try_first(s, &pool, template, Some(json!({"retryLimit": reboots, "timeout": "10s"}))).await?;
        s.start_controller().await?;

        s.cloud.fail_reboots();
        s.cloud.set_health(&pool.originals[0], SICK)?;
        let is_back = async || {
            let vm = s.cloud.vm(&pool.originals[0])?;
            Ok(vm.reboots == reboots && vm.joined_at.is_some())
        };
        until("the host is back", is_back).await?;
        s.cloud.hold_boots();
        assert_eq!(is_replaced_new_before_old(s, &pool).await?.reason(TRIED_FIRST), "RebootFailed");
        Ok(())
    });
}

#[test]
fn a_template_that_cannot_be_used_is_reported_with_its_remedy_and_the_machine_is_replaced() {
    scenario_for_each(["must be in namespace", "get, create and delete", "Name a kind"], async |s, remedy| {
        let pool = pool_with_no_other_check(s, 1).await?;
        let _refusal = s.proxy.inject(Match::verb("create").of(HETZNER_REMEDIATION).always(), Fault::Refuse(403));
        let template = match remedy {
            "must be in namespace" => reference(METAL3_TEMPLATE, "missing"),
            "Name a kind" => reference(SIM_MACHINE_TEMPLATE, "md-0"),
            _ => {
                let spec = json!({"template": {"spec": {}}});
                s.api
                    .create(json!({"kind": HETZNER_TEMPLATE.name, "metadata": {"name": "denied"}, "spec": spec}))
                    .await?;
                s.promises.allow(Allow::Forbidden);
                reference(HETZNER_TEMPLATE, "denied")
            }
        };
        pool.health_check().that_refreshes().create().await?;
        let spec = json!({"template": {"spec": {"tryFirst": {"templateRef": template}}}});
        s.api.patch(REMEDIATION_TEMPLATE, &pool.name, json!({"spec": spec})).await?;
        s.start_controller().await?;

        s.cloud.hold_boots();
        s.cloud.set_health(&pool.originals[0], SICK)?;
        let record = is_replaced_new_before_old(s, &pool).await?;
        assert_eq!(record.reason(TRIED_FIRST), "TryFirstUnusable");
        assert!(record.condition(TRIED_FIRST).to_string().contains(remedy), "{record:?}");
        Ok(())
    });
}

#[test]
fn a_control_plane_keeps_a_machine_that_a_reboot_cures() {
    provider_scenario(async |s| {
        let plane = s.control_plane_of(1).await?;
        try_first(s, &plane, HETZNER_TEMPLATE, None).await?;
        s.controller().flag("--control-planes").start().await?;

        s.cloud.set_health(&plane.originals[0], Health::Dead)?;
        is_cured(s, &plane.originals[0], HETZNER_REMEDIATION).await?;
        assert_eq!(plane.settles_at(1).await?, plane.originals);
        Ok(())
    });
}
