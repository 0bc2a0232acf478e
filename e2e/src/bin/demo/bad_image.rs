//! A refresh whose new Node is Ready, and cannot run the pods.

use bed::prelude::*;

use crate::narrator::Narrator;
use crate::show;

pub async fn go_back(s: &Scenario) -> Result<Pool> {
    println!("Making a Cluster with a pool of three Machines, and starting the controller.");
    let pool = s.pool_of(3).await?;
    let old = &pool.originals[1];
    let endpoints = pool.cluster.deployment("web").replicas(3).one_to_a_node().create().await?.serve().await?;
    s.policy(json!({"drain": {"podTimeout": "10s"}})).await?;
    s.start_controller().await?;
    s.cloud.boot_in(secs(3));
    s.cloud.start_pods_in(secs(1));
    s.cloud.break_pulls_of("web");
    println!("\nEach Node runs a pod of web. New Nodes cannot pull its image, and the policy gives a pod 10 s.");

    let narrator = Narrator::follow(&pool, &s.api).await?;
    show(&s.api, &["annotate", "machine", old, &format!("{}=bad NIC", keys::REFRESH)]).await?;
    narrator.tell_until_ended(old).await?;
    let record = s.refresh_reaches(old, "Failed").await?;
    pool.is_as_it_was().await?;
    s.promises.verdict().await?;

    println!("\n{}\n\nNever fewer than {} of the 3 pods of web served.", record.message(), endpoints.least_ready());
    ensure!((endpoints.least_ready(), endpoints.ready()) == (2, 3), "that is not what was promised");
    s.cloud.mend_pulls();
    Ok(pool)
}
