//! What the controller costs while there is nothing to do, and when it then has to list everything again.

use bed::prelude::*;

use super::Fleet;
use crate::figures::Table;
use crate::program::{cpu_time, peak_memory};
use crate::requests;

pub async fn measure(fleet: &Fleet, span: Duration) -> Result<()> {
    eprintln!("Watching the idle fleet for {span:?}.");
    let (controller, proxy) = fleet.start_observed(&[]).await?;
    requests::until_silent(&proxy, secs(2)).await?;
    let (earlier, cpu_before) = (proxy.requests().len(), cpu_time(&controller)?);
    tokio::time::sleep(span).await;
    let share = (cpu_time(&controller)? - cpu_before).div_duration_f64(span);
    let sent = requests::by_verb(&proxy.requests()[earlier..]);

    let expired_at = Instant::now();
    proxy.expire_watches();
    until("the Machines are listed again", async || {
        let again = requests::since(&proxy, expired_at);
        let mut from_the_list = again.iter().skip_while(|it| !(it.verb == "list" && it.is_for(MACHINE)));
        Ok(from_the_list.any(|it| it.verb == "watch" && it.is_for(MACHINE)))
    })
    .await?;

    let mut table = Table::new(format!("{} Machines, idle for {span:?}", fleet.machines()), ["what", "measured"]);
    table.add(["CPU, % of a core".to_owned(), format!("{:.3}", share * 100.0)]);
    sent.into_iter().for_each(|(name, load)| table.add([name, load.count.to_string()]));
    table.add(["peak memory after a second list, MiB".to_owned(), format!("{:.1}", peak_memory(&controller)?)]);
    print!("{table}");
    Ok(())
}
