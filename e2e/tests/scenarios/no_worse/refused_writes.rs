//! An admission policy refuses one of our writes, for good.

use bed::prelude::*;
use futures::future::try_join_all;

/// A pool's name, the request for it that is refused, and what else holds of that request.
const REFUSALS: [(&str, &str, &str); 5] = [
    ("raise", "UPDATE machinesets", "true"),
    ("mark", "UPDATE machines", "object.metadata.finalizers.exists(one, one == 'refresh.cluster.x-k8s.io/hold')"),
    ("delete", "DELETE machines", "true"),
    ("record", "UPDATE machinerefreshes", "true"),
    ("detach", "UPDATE machines", "object.metadata.ownerReferences.all(one, one.kind != 'MachineSet')"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Until {
    TheDeadline,
    TheOwnerActs,
}

#[test]
fn a_write_that_a_policy_refuses_keeps_nothing_paused_past_the_deadline_or_the_owners_next_change() {
    scenario_for_each([Until::TheDeadline, Until::TheOwnerActs], async |s, until_when| {
        let cluster = s.cluster("prod").create().await?;
        let pools = try_join_all(REFUSALS.map(|(name, ..)| match name {
            "detach" => cluster.pool(name).autoscaled().create(),
            _ => cluster.pool(name).create(),
        }))
        .await?;
        s.refuse_writes(&REFUSALS.map(|(pool, request, also)| {
            let is_request = format!("request.operation + ' ' + request.resource.resource == '{request}'");
            format!("(request.name.startsWith('{pool}-') && {is_request} && {also})")
        }))
        .await?;
        let timeout = if until_when == Until::TheDeadline { "40s" } else { "1h" };
        s.policy(json!({"provisionTimeout": timeout, "attempts": 1, "budget": {"perCluster": pools.len()}})).await?;
        s.start_controller().await?;

        let lets_go = async |pool: &Pool| {
            let old = &pool.originals[0];
            s.flag(old).await?;
            until("a write is refused", async || {
                Ok(s.proxy.writes().iter().any(|write| write.code == Some(422) && write.name.starts_with(&pool.name)))
            })
            .await?;
            if until_when == Until::TheOwnerActs {
                pool.roll_out().await?;
                s.api.wait_gone(MACHINE, old).await?;
            }
            until("nothing is paused or claimed", async || {
                let is_free =
                    |object: &Object| [keys::PAUSED, keys::CLAIM].iter().all(|key| object.annotation(key).is_none());
                Ok(is_free(&pool.deployment().await?) && pool.machine_sets().await?.iter().all(is_free))
            })
            .await?;
            pool.settles_at(1).await?;
            let tally = pool.tally().await?;
            ensure!(tally.least_ready == 1, "{tally:?}");
            Ok(())
        };
        try_join_all(pools.iter().map(async |pool| lets_go(pool).await.context(pool.name.clone()))).await?;
        s.allow_writes().await
    });
}
