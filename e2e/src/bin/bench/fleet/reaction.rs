//! Refreshes in an otherwise idle fleet, one after another: how soon each step follows its cause, and what it all costs.

use bed::prelude::*;
use bed::proxy::Request;

use super::stand_in::{Cue, StandIn};
use super::{Fleet, POOLS_PER_CLUSTER, WITHOUT_WORKLOADS, cluster_name, pool_name};
use crate::figures::{Samples, Table, milliseconds};
use crate::program::{cpu_time, stop_controller};
use crate::requests;

const SILENCE: Duration = Duration::from_millis(100);

struct Reaction {
    milliseconds: f64,
    /// The part of it from the first request of the live read on.
    reading: f64,
}

pub fn table() -> Table<7> {
    let head = [
        "Machines",
        "reactions",
        "reaction, ms",
        "99th percentile, ms",
        "live read alone, ms",
        "CPU for one refresh, ms",
        "requests for one refresh",
    ];
    Table::new("Reaction, and the cost of one refresh", head)
}

pub async fn measure(fleet: &Fleet, refreshes: usize) -> Result<[String; 7]> {
    let cluster = cluster_name(0);
    let stand_in = StandIn::of(fleet, &cluster).await?;
    let (controller, proxy) = fleet.start_observed(WITHOUT_WORKLOADS).await?;
    requests::until_silent(&proxy, secs(1)).await?;

    let (api, mut reactions, mut costs) = (&stand_in.api, Vec::new(), Vec::new());
    for pool in (0..POOLS_PER_CLUSTER).cycle().take(refreshes).map(|number| pool_name(&cluster, number)) {
        let (start, cpu_before) = (Instant::now(), cpu_time(&controller)?);
        let cues = stand_in.refresh_one(&pool).await?;
        requests::until_silent(&proxy, SILENCE).await?;

        let sent = requests::since(&proxy, start);
        costs.push((milliseconds(cpu_time(&controller)? - cpu_before), sent.len() as f64));
        for cue in &cues {
            reactions.push(Reaction::to(cue, &sent)?);
        }
    }
    stop_controller(controller).await?;
    // The next size starts from the same state.
    for record in api.list(MACHINE_REFRESH).await? {
        api.delete(MACHINE_REFRESH, record.name()).await?;
    }

    let times = Samples::of(&reactions, |reaction| reaction.milliseconds);
    Ok([
        fleet.machines().to_string(),
        reactions.len().to_string(),
        format!("{times:.1}"),
        format!("{:.1}", times.percentile(99)),
        format!("{:.1}", Samples::from_iter(reactions.iter().map(|it| it.reading).filter(|&time| time > 0.0))),
        format!("{:.1}", Samples::of(&costs, |cost| cost.0)),
        Samples::of(&costs, |cost| cost.1).to_string(),
    ])
}

impl Reaction {
    /// Only the step that the cue calls for counts; a status write before it does not.
    fn to(cue: &Cue, sent: &[Request]) -> Result<Self> {
        let after = || sent.iter().filter(|request| request.at > cue.sent);
        let step = after().find(|it| it.is_write() && it.is_for(cue.calls_for) && it.subresource.is_empty());
        let step = step.with_context(|| format!("no {} was written after its cue", cue.calls_for.name))?;
        let read = after().find(|request| request.is_read()).unwrap_or(step);
        Ok(Self { milliseconds: milliseconds(step.at - cue.stored), reading: milliseconds(step.at - read.at) })
    }
}
