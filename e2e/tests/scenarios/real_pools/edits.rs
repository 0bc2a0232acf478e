//! Someone changes what a surge relies on.

use bed::prelude::*;

use super::{stays_raised, surge, waits_on};

#[test]
fn a_restore_that_drops_owner_references_mid_surge_does_not_end_the_refresh() {
    scenario(async |s| {
        let pool = s.pool_of(1).await?;
        let old = surge(s, &pool).await?;

        let orphaned = json!({"metadata": {"ownerReferences": null}});
        s.api.patch(MACHINE_SET, pool.machine_set().await?.name(), orphaned.clone()).await?;
        for machine in pool.machines().await? {
            s.api.patch(MACHINE, machine.name(), orphaned.clone()).await?;
        }
        stays_raised(&pool).await?;
        assert!(
            pool.machine_set().await?.items("/metadata/ownerReferences").is_empty(),
            "a paused pool adopts nothing"
        );

        s.cloud.release_boots();
        pool.replaces(&[&old]).await.map(drop)
    });
}

#[test]
fn a_claim_that_parses_but_contradicts_the_pool_moves_nothing_until_it_is_put_back() {
    scenario(async |s| {
        let pool = s.pool_of(2).await?;
        let old = surge(s, &pool).await?;
        let deployment = pool.deployment().await?;
        let claim = deployment.annotation(keys::CLAIM).context("the pool has no claim")?;

        // The first says that the set had no Machine. By the second, the old Machine's sibling is a spare.
        for (field, value) in [("sets", json!({})), ("existing", json!([old]))] {
            let mut edited: Value = serde_json::from_str(claim)?;
            edited[field] = value;
            s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::CLAIM, &edited.to_string()).await?;
            stays_raised(&pool).await.with_context(|| format!("with `{field}` edited"))?;
            waits_on(s, &old, "ClaimUnreadable").await?;

            s.api.annotate(MACHINE_DEPLOYMENT, &pool.name, keys::CLAIM, claim).await?;
            waits_on(s, &old, "WaitingForReplacement").await?;
        }
        s.cloud.release_boots();
        pool.replaces(&[&old]).await.map(drop)
    });
}
