//! All that a decision may know: a snapshot of the objects, the controller's flags, and the time.

mod census;
mod context;
mod pool;
mod snapshot;
mod stored;

pub use self::census::Census;
pub use self::context::{Context, Settings, after};
pub use self::pool::Pool;
pub use self::snapshot::{Access, CheckLoad, Grant, Scope, Snapshot, Subject, Written};
pub use self::stored::is_in_flight;
