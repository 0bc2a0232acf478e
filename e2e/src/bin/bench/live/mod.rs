//! The rows that run on the whole test bed, with the real Cluster API manager.

pub mod incidents;
pub mod many_pools;
pub mod one_pool;
pub mod pool_with_pods;
mod script;
pub mod uneven_pool;
pub mod workload_size;

use bed::prelude::*;

const BOOT: Duration = secs(2);
/// Cluster API reconciles an object at most once a second. After this long it owes none a turn.
const REST: Duration = secs(3);

/// Waits until the pool is whole and Cluster API has left it alone. Returns its Machines.
async fn at_rest(pool: &Pool) -> Result<Vec<String>> {
    let machines = pool.settles_at(pool.originals.len()).await?;
    tokio::time::sleep(REST).await;
    Ok(machines)
}
