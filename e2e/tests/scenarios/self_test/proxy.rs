//! The fault proxy, with the test in the controller's place.

use bed::api::Refusal;
use bed::prelude::*;
use http::Method;
use tokio::time::timeout;

async fn count_to(api: &Api, count: usize) -> Result<Object> {
    api.apply(
        "bed",
        json!({"kind": "ConfigMap", "metadata": {"name": "counter"}, "data": {"count": count.to_string()}}),
    )
    .await
}

async fn count(api: &Api) -> Result<usize> {
    Ok(api.get(CONFIG_MAP, "counter").await?.text("/data/count").parse()?)
}

#[test]
fn each_fault_strikes_its_write_on_the_right_side_of_landing() {
    scenario(async |s| {
        let through = s.api_as_controller()?;
        let second = s.proxy.inject(Match::write().nth(2), Fault::Refuse(409));
        count_to(&through, 1).await?;
        let refused = count_to(&through, 2).await.unwrap_err();
        assert_eq!(refused.downcast_ref::<Refusal>().unwrap().code, 409);
        assert_eq!((count(&through).await?, second.struck().len()), (1, 1));

        let _lost = s.proxy.inject(Match::write().of(CONFIG_MAP), Fault::LoseReply);
        assert!(count_to(&through, 3).await.is_err());
        assert_eq!(count(&s.api).await?, 3);

        for (fault, value, while_held) in [(Fault::Hold, 4, 3), (Fault::HoldReply, 5, 5)] {
            let mut trap = s.proxy.inject(Match::write(), fault);
            let look = async move { trap.sprung().await.and(count(&s.api).await) };
            assert_eq!(tokio::try_join!(count_to(&through, value), look)?.1, while_held);
            assert_eq!(count(&s.api).await?, value);
        }

        let _hung = s.proxy.inject(Match::write(), Fault::Hang);
        assert!(timeout(secs(1), count_to(&through, 6)).await.is_err());
        assert_eq!(count(&s.api).await?, 5);

        let landed: Vec<_> = s.proxy.writes().iter().map(|write| write.landed()).collect();
        assert_eq!(landed, [true, false, true, true, true, false]);
        assert_eq!(s.proxy.count_by_verb(), [("get", 1), ("patch", 6)].into());
        Ok(())
    });
}

#[test]
fn a_watch_can_be_frozen_expired_and_cut() {
    scenario(async |s| {
        let through = s.api_as_controller()?;
        count_to(&s.api, 1).await?;
        let mut watch = through.watch(CONFIG_MAP).await?;
        let mut next = async |limit| {
            timeout(secs(limit), watch.next()).await.ok().map(|change| change.object.text("/data/count").to_owned())
        };
        assert_eq!(next(30).await.unwrap(), "1");

        for (value, stall) in [(2, "freeze"), (3, "hang"), (4, "cut")] {
            match stall {
                "freeze" => s.proxy.freeze_watches(CONFIG_MAP),
                "hang" => s.proxy.hang(),
                _ => s.proxy.cut(),
            }
            count_to(&s.api, value).await?;
            assert_eq!(next(1).await, None, "during a {stall}");
            s.proxy.restore();
            assert_eq!(next(30).await.unwrap(), value.to_string());
        }

        s.proxy.expire_watches();
        count_to(&s.api, 5).await?;
        assert_eq!(next(30).await.unwrap(), "5");
        assert_eq!(s.proxy.count_by_verb()["list"], 2, "only a 410 makes the client list again");
        Ok(())
    });
}

#[test]
fn a_cluster_sees_only_its_own_nodes() {
    scenario(async |s| {
        let (pool, other) = (s.pool_of(1).await?, s.cluster("other").create().await?);
        let nodes_through = async |cluster: &Cluster, query: &str| {
            let list = s
                .bed
                .workload()?
                .server
                .api_at(&cluster.relay.url)?
                .request(Method::GET, &format!("/api/v1/nodes{query}"), &Value::Null)
                .await?;
            anyhow::Ok(Object::from(list).items("/items").len())
        };
        assert_eq!(nodes_through(&pool.cluster, "").await?, 1);
        assert_eq!(nodes_through(&pool.cluster, "?limit=5&labelSelector=absent").await?, 0);
        assert_eq!(nodes_through(&other, "?labelSelector=kubernetes.io%2Fos%3Dlinux").await?, 0);
        assert_eq!(pool.cluster.relay.requests().len(), 2, "Cluster API's requests are not the controller's");
        Ok(())
    });
}
