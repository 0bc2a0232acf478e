//! `--control-plane`: one chosen Machine of a KubeadmControlPlane is refreshed, and etcd never loses a member.

use bed::prelude::*;

use crate::narrator::Narrator;
use crate::show;

const COLUMNS: &str = "custom-columns=NAME:.metadata.name,ZONE:.spec.failureDomain,\
                       ETCD:.status.conditions[?(@.type==\"EtcdMemberHealthy\")].reason";

pub async fn refresh_one_of_three(s: &Scenario) -> Result<Pool> {
    println!("Making a control plane of three Machines in three zones. Its etcd and API server are simulated too.");
    let plane = s.control_plane("prod").of(3).in_three_zones().create().await?;
    let old = plane.originals[1].clone();
    s.controller().flag("--control-planes").start().await?;
    show(&s.api, &["get", "machines", "-o", COLUMNS]).await?;

    let narrator = Narrator::follow(&plane, &s.api).await?;
    show(&s.api, &["annotate", "machine", &old, &format!("{}=bad disk", keys::REFRESH)]).await?;
    narrator.tell_until_ended(&old).await?;

    let tally = plane.replaces(&[&old]).await?;
    s.promises.verdict().await?;
    show(&s.api, &["get", "machines", "-o", COLUMNS]).await?;
    let counts = Vec::from_iter(plane.etcd_counts().await?.iter().map(usize::to_string)).join(", ");
    println!("\nMade {} in the same zone. Deleted {old}. etcd had {counts} members.", tally.made.join(", "));
    Ok(Pool::clone(&plane))
}
