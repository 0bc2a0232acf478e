//! What the controller costs while there is nothing to do.

use bed::prelude::*;

use super::Fleet;
use crate::figures::Table;
use crate::program::cpu_time;
use crate::requests;

pub async fn measure(fleet: &Fleet, span: Duration) -> Result<()> {
    eprintln!("Watching the idle fleet for {span:?}.");
    let (controller, proxy) = fleet.start_observed(&[]).await?;
    requests::until_silent(&proxy, secs(2)).await?;
    let (earlier, cpu_before) = (proxy.requests().len(), cpu_time(&controller)?);
    tokio::time::sleep(span).await;
    let share = (cpu_time(&controller)? - cpu_before).div_duration_f64(span);
    let sent = requests::by_verb(&proxy.requests()[earlier..]);

    let mut table = Table::new(format!("{} Machines, idle for {span:?}", fleet.machines()), ["what", "measured"]);
    table.add(["CPU, % of a core".to_owned(), format!("{:.3}", share * 100.0)]);
    sent.into_iter().for_each(|(name, load)| table.add([name, load.count.to_string()]));
    print!("{table}");
    Ok(())
}
