//! What the plugin says of the two kinds of policy.

use serde_json::{Value, json};

use super::{Cluster, RECORD};
use crate::plugin::doctor::policies;
use crate::view::Kind;

impl Cluster {
    fn add_fleet_policy(&mut self, name: &str, spec: Value) -> &mut Value {
        let policy = self.add(Kind::FleetPolicy, name);
        (policy["metadata"], policy["spec"]) = (json!({"name": name}), spec);
        policy
    }

    /// Each as its reason and its object's name.
    async fn policy_findings(&self, in_all_namespaces: bool) -> Vec<String> {
        let (_server, mut session) = self.session().await;
        if in_all_namespaces {
            session = session.in_all_namespaces();
            session.load(&[]).await.unwrap();
        }
        let findings = policies::check(&session).into_iter();
        findings.map(|it| format!("{} {}", it.reason, json!(it.object)["name"].as_str().unwrap_or("-"))).collect()
    }
}

#[tokio::test]
async fn doctor_names_each_policy_that_governs_nothing_and_judges_none_by_pools_that_it_does_not_see() {
    let mut cluster = Cluster::new();
    cluster.add(Kind::Policy, "first")["spec"] = json!({});
    cluster.add_fleet_policy("all", json!({}));
    assert_eq!(cluster.policy_findings(true).await, ["Passed -"]);

    let nothing = json!({"clusterSelector": {"matchLabels": {"tier": "none"}}});
    cluster.add(Kind::Policy, "second")["spec"] = json!({});
    cluster.add(Kind::Policy, "typo")["spec"] = nothing.clone();
    cluster.add_fleet_policy("counted", nothing.clone())["status"] = json!({"poolCount": 0});
    cluster.add_fleet_policy("far", json!({"namespaces": ["other"], "maxMachineAge": "a day"}));
    cluster.add_fleet_policy("uncounted", nothing);
    let here = ["PolicyOutranked second", "PolicyGovernsNothing typo", "PolicyGovernsNothing counted"];
    assert_eq!(cluster.policy_findings(false).await, here);
    let elsewhere = ["PolicyInvalid far", "PolicyGovernsNothing uncounted"];
    assert_eq!(cluster.policy_findings(true).await, [&here[..], &elsewhere].concat());
}

#[tokio::test]
async fn a_user_who_cannot_list_fleet_policies_is_refused_nothing_that_one_may_allow() {
    let mut cluster = Cluster::new();
    cluster.failing = vec![("fleetrefreshpolicies", 403)];
    cluster.check("machine mp-0", RECORD).await;
    assert_eq!(cluster.policy_findings(false).await, ["Passed -", "NotChecked -"]);

    // With the CRDs of an earlier release there is no such policy.
    cluster.failing = vec![("fleetrefreshpolicies", 404)];
    cluster.check("machine mp-0", Err("--strategy DeleteFirst")).await;
}
