//! Incidents that Cluster API mends by itself, with the controller and without it.

use std::sync::Arc;

use bed::Bed;
use bed::incident::{Incident, Remediation};
use bed::prelude::*;
use futures::future::try_join_all;

use super::BOOT;
use crate::figures::{Samples, Table};

pub async fn measure(repeats: usize) -> Result<()> {
    eprintln!("Playing {} incidents with and without the controller, {repeats} times each.", Incident::ALL.len());
    let mut rounds = Vec::new();
    for _ in 0..repeats {
        let bed = Arc::new(Bed::start().await?);
        let both = async |incident| {
            let play = |remediation| play(bed.clone(), incident, remediation);
            tokio::try_join!(play(Remediation::MachineRefresh), play(Remediation::Stock))
        };
        // They mostly wait, so they hardly slow each other down.
        rounds.push(try_join_all(Incident::ALL.map(both)).await?);
    }
    let head = ["incident", "machine-refresh, s", "Cluster API alone, s", "ratio"];
    let mut table = Table::new("From the fault until all is well", head);
    for (index, incident) in Incident::ALL.iter().enumerate() {
        let (ours, stock) = (Samples::of(&rounds, |it| it[index].0), Samples::of(&rounds, |it| it[index].1));
        let ratio = ours.median() / stock.median();
        table.add([format!("{incident:?}"), ours.to_string(), stock.to_string(), format!("{ratio:.2}")]);
    }
    print!("{table}");
    Ok(())
}

async fn play(bed: Arc<Bed>, incident: Incident, remediation: Remediation) -> Result<f64> {
    let name = format!("{incident:?}-{remediation:?}").to_lowercase();
    let scenario = Scenario::open(bed, &name).await?;
    scenario.cloud.boot_in(BOOT);
    let played = async {
        let took = incident.play(&scenario, remediation).await?;
        scenario.promises.verdict().await.map(|()| took.as_secs_f64())
    };
    let outcome = played.await.context(name);
    scenario.stop();
    outcome
}
