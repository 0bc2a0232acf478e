//! A user with rights in one namespace only.

use super::*;

async fn grant(s: &Scenario, name: &str, group: &str, resources: &[&str], verbs: &[&str]) -> Result<()> {
    let rule = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    s.api.create(json!({"kind": "Role", "metadata": {"name": name}, "rules": [rule]})).await?;
    let (role, user) = (json!({"kind": "Role", "name": name}), json!({"kind": "User", "name": "on-call"}));
    s.api
        .create(json!({"kind": "RoleBinding", "metadata": {"name": name}, "roleRef": role, "subjects": [user]}))
        .await?;
    let resource = format!("{}.{group}", resources[0].replace('*', "machines"));
    let question = ["auth", "can-i", "--as=on-call", verbs[0], &resource];
    until("the role takes effect", async || Ok(s.api.try_kubectl(&question).await?.code == Some(0))).await
}

#[test]
fn a_user_with_few_rights_is_told_what_is_left_out() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let machine = &pool.originals[0];
        refresh(s, &format!("machine {machine}")).await?;

        grant(s, "records", "refresh.cluster.x-k8s.io", &["machinerefreshes"], &["list", "get", "watch"]).await?;
        assert_says(&refresh(s, "status --as=on-call").await?, &[machine, "Pending", "queue is not shown"]);
        assert_says(&exits(s, 1, "status -A --as=on-call").await?, &["cannot list machinerefreshes in any namespace"]);
        assert_says(&exits(s, 1, &format!("cancel {machine} --as=on-call")).await?, &["cannot cancel", "forbidden"]);
        let doctor = exits(s, 1, "doctor --as=on-call").await?;
        assert_says(
            &doctor,
            &["unknown Leader", "you may not", "create machinerefreshes", "unknown Marks", "0 faults", "cannot tell"],
        );

        s.api.delete(MACHINE_REFRESH, machine).await?;
        grant(s, "fleet", "cluster.x-k8s.io", &["*"], &["list", "get"]).await?;
        let plan = refresh(s, &format!("machine {machine} --dry-run --as=on-call")).await?;
        assert_says(
            &plan,
            &["You may not read Secret prod-kubeconfig", "At once", "you may not list", "refreshpolicies"],
        );
        assert_says(&exits(s, 1, "pool md-0 --as=on-call").await?, &["may not annotate", "kubectl refresh machine -l"]);

        // No controller runs. The edit role cannot see that, and with the doctor role it is a fault.
        bind(s, "machine-refresh-edit").await?;
        assert_says(&exits(s, 1, "doctor --as=on-call").await?, &["did not see that a controller runs", "-doctor"]);
        let role = s.api.within(bed::controller::NAMESPACE).get(ROLE, "machine-refresh-doctor").await?;
        s.api.create(json!({"kind": "Role", "metadata": {"name": "doctor"}, "rules": role["rules"]})).await?;
        s.api.kubectl(&["create", "rolebinding", "doctor", "--role=doctor", "--user=on-call"]).await?;
        until("the role takes effect", async || may(s, "list leases").await).await?;
        let doctor = exits(s, 3, &format!("doctor --as=on-call --controller-namespace={}", s.namespace())).await?;
        assert_says(&doctor, &["No Deployment", "fault   Leader", "unknown Scope"]);
        Ok(())
    });
}
