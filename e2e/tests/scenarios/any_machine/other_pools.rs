//! Stand-alone MachineSets and MachinePools.

use bed::prelude::*;

#[test]
fn a_machine_of_a_stand_alone_set_goes_back_on_a_cancel_and_is_replaced_on_a_retry() {
    scenario(async |s| {
        let set = s.cluster("prod").create().await?.stand_alone_set("ms-0", 1).await?;
        let old = &set.originals[0];
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.api.annotate(MACHINE_SET, &set.name, keys::REFRESH, "all").await?;
        s.condition_reaches(MACHINE_SET, &set.name, "WaitingForReplacement").await?;
        s.cancel(old).await?;
        s.refresh_reaches(old, "Cancelled").await?;
        set.is_as_it_was().await?;

        s.cloud.release_boots();
        s.api.annotate(MACHINE_REFRESH, old, keys::RETRY, "").await?;
        s.api.wait_gone(MACHINE, old).await?;
        assert_eq!(s.refresh_reaches(old, "Succeeded").await?["status"]["strategy"], "Detach");
        set.settles_at(1).await?;
        let tally = set.tally().await?;
        assert_eq!((tally.made.len(), tally.least_ready), (2, 1));
        Ok(())
    });
}

#[test]
fn a_set_with_the_default_selector_does_not_take_its_detached_machine_back() {
    scenario(async |s| {
        let set = s.cluster("prod").create().await?.stand_alone_set_selecting("ms-0", 1, json!({})).await?;
        let old = &set.originals[0];
        s.start_controller().await?;
        s.cloud.hold_boots();
        s.flag(old).await?;
        s.refresh_waits_on(old, "WaitingForReplacement").await?;
        assert!(s.api.get(MACHINE, old).await?.is_detached());
        s.cloud.release_boots();
        set.replaces(&[old]).await.map(drop)
    });
}

#[test]
fn a_machine_of_a_machine_pool_is_replaced_when_delete_first_is_asked_for_or_its_node_is_gone() {
    scenario(async |s| {
        let pool = s.cluster("prod").create().await?.machine_pool("mp-0", 2).await?;
        let (serving, lost) = (&pool.originals[0], &pool.originals[1]);
        s.start_controller().await?;
        s.flag(serving).await?;
        let refused = s.refresh_reaches(serving, "Failed").await?;
        assert!(refused.message().contains("DeleteFirst") && refused.message().contains("capacity"));

        let retry = json!({"metadata": {"annotations": {keys::RETRY: ""}}, "spec": {"strategy": "DeleteFirst"}});
        s.api.patch(MACHINE_REFRESH, serving, retry).await?;
        s.api.wait_gone(MACHINE, serving).await?;
        let new = pool.swaps(&[serving]).await?.made.remove(0);
        assert_eq!(s.api.get(MACHINE_REFRESH, serving).await?["status"]["replacement"], new);

        pool.take_back(lost).await?;
        s.api.wait(MACHINE, lost, "has lost its Node", |it| it.reason("NodeReady") == "NodeDeleted").await?;
        s.flag(lost).await?;
        pool.swaps(&[serving, lost]).await.map(drop)
    });
}
