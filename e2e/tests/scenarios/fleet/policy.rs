//! A FleetRefreshPolicy beside a RefreshPolicy. On the shared bed each names only its scenario's namespace.

use bed::prelude::*;

use super::set_fleet_policy;
use crate::as_typed::shell::Shell;
use crate::plugin::{assert_says, bind, closed_window, json_of, refresh};

/// Runs the test while a FleetRefreshPolicy, which has the namespace's name, applies there.
async fn under(s: &Scenario, mut spec: Value, test: impl Future<Output = Result<()>>) -> Result<()> {
    spec["namespaces"] = json!([format!(" {} ", s.namespace().to_uppercase())]);
    set_fleet_policy(&s.api, s.namespace(), spec).await?;
    test.await.and(s.api.delete(FLEET_POLICY, s.namespace()).await)
}

#[test]
fn an_exception_that_sets_only_a_timeout_keeps_the_fleets_window_and_each_setting_says_where_it_is_from() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let (old, fleet) = (&pool.originals[0], format!("FleetRefreshPolicy {}", s.namespace()));
        let mut spec = closed_window();
        spec["maxMachineAge"] = json!("1s");
        s.policy(json!({"provisionTimeout": "45m"})).await?;
        under(s, spec, async {
            let plan = refresh(s, "pool md-0 --dry-run").await?;
            assert_says(&plan, &["RefreshPolicy default over ", &fleet, "of 45m", "no window is open"]);
            let lines = Vec::from_iter(plan.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
            for line in [
                "budget.perPool 1 default".to_owned(),
                format!("maxMachineAge 1s {fleet}"),
                "provisionTimeout 45m RefreshPolicy default".to_owned(),
                format!("windows \"0 0 29 2 *\" for 1s (UTC) {fleet}"),
            ] {
                assert!(lines.contains(&line), "{line} is missing in:\n{plan}");
            }
            assert!(!plan.contains("cannot list"), "{plan}");
            bind(s, "machine-refresh-edit").await?;
            let of_tenant = refresh(s, "pool md-0 --dry-run --as=on-call").await?;
            assert_says(&of_tenant, &["You cannot list the kind FleetRefreshPolicy", "provisionTimeout"]);

            s.start_controller().await?;
            s.refresh_says(old, &format!("No maintenance window of {fleet} is open")).await?;
            s.flag(old).await?;
            assert_eq!(
                s.refresh_reaches(old, "Succeeded").await?.text("/status/settingsFrom"),
                format!("RefreshPolicy default sets provisionTimeout. {fleet} sets maxMachineAge, windows.")
            );
            Ok(())
        })
        .await
    });
}

#[test]
fn a_server_side_apply_can_take_back_every_setting() {
    scenario(async |s| {
        for spec in [json!({"budget": {"perPool": 2}}), json!({"budget": {}}), json!({"attempts": 1}), json!({})] {
            let stored = s.policy(spec.clone()).await?;
            assert_eq!(stored["spec"]["budget"]["perPool"], spec["budget"]["perPool"]);
        }
        Ok(())
    });
}

#[test]
fn the_schema_refuses_a_list_of_namespaces_that_cannot_be_meant() {
    scenario(async |s| {
        for (namespaces, words) in [(json!([]), "leave the field out for all"), (json!(["team-*"]), "namespaces[0]")] {
            let refusal = set_fleet_policy(&s.api, s.namespace(), json!({"namespaces": namespaces})).await;
            assert_says(&format!("{:#}", refusal.err().context("it was accepted")?), &[words]);
        }
        Ok(())
    });
}

#[test]
fn doctor_tells_of_an_instance_for_one_namespace_that_may_not_read_the_fleets_policy() {
    scenario(async |s| {
        let (name, shell) = (s.namespace(), Shell::on(&s.api)?);
        let values = format!("crds.install=false,watchNamespace={name}");
        shell.run(&format!("helm install {name} charts/machine-refresh --set {values}")).await?;
        let is_ignored = async || {
            let findings = json_of(s, &format!("doctor --controller-namespace={name}")).await?;
            Ok(findings.as_array().context("no list")?.iter().any(|it| it["reason"] == "FleetPolicyIgnored"))
        };
        under(s, json!({}), async {
            until("doctor tells of it", is_ignored).await?;
            let (role, account) =
                (format!("{name}-machine-refresh-fleet-policies"), format!("{name}:{name}-machine-refresh"));
            shell
                .run(&format!(
                    "kubectl create clusterrolebinding {role} --clusterrole {role} --serviceaccount {account}"
                ))
                .await?;
            until("doctor is content", async || Ok(!is_ignored().await?)).await
        })
        .await
    });
}

#[test]
fn a_move_carries_a_refresh_policy_and_leaves_the_fleets() {
    scenario(async |s| {
        let target = s.second_management().await?;
        s.policy(json!({})).await?;
        under(s, json!({}), async {
            s.move_to(&target).await?;
            target.api.get(REFRESH_POLICY, "default").await?;
            assert_eq!(target.api.find(FLEET_POLICY, s.namespace()).await?, None);
            Ok(())
        })
        .await
    });
}
