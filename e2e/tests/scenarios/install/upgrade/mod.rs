//! Today's controller takes over from an earlier release, at any point of a refresh.

mod format_1;
mod format_2;
mod restore;

use bed::prelude::*;
use bed::upgrade::start_controller_for;
use futures::future::{join_all, try_join_all};

use self::restore::{Restored, read, restore};

/// Restores on each pool the fixture of its name, starts the controller, and reports every pool that ends badly.
async fn take_over(
    s: &Scenario,
    format: u8,
    pools: Vec<Pool>,
    ends_well: impl AsyncFn(&Restored) -> Result<()>,
) -> Result<()> {
    s.cloud.hold_deletions();
    let all = try_join_all(pools.iter().map(async |pool| {
        restore(s, pool.clone(), read(format, &pool.name)?).await.with_context(|| format!("restoring {}", pool.name))
    }))
    .await?;
    start_controller_for(s, &pools[0]).await?;
    s.cloud.release_deletions();

    let judge = async |restored: &Restored| {
        let outcome = async { ends_well(restored).await.map(|()| restored.loses_its_marks())?.await };
        outcome.await.err().map(|error| format!("{}: {error:#}", restored.pool.name))
    };
    let failures: Vec<_> = join_all(all.iter().map(judge)).await.into_iter().flatten().collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
