//! Promise 5: what Cluster API alone would mend is mended, and nothing of ours holds up the pool's owner.

mod autoscaler;
mod incidents;
mod long_drains;
mod refused_writes;
