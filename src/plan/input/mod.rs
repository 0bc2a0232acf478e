//! All that a decision may know: a snapshot of the objects, the controller's flags, and the time.

mod census;
mod context;
mod control_plane;
mod health;
mod in_flight;
mod settings;
mod snapshot;
mod spares;
mod stored;

pub use self::census::Census;
pub use self::context::{Context, Started, after};
pub use self::health::TO_FIND_NODE;
pub use self::in_flight::{LONG_DRAIN, in_flight};
pub use self::settings::Settings;
pub use self::snapshot::{Access, CheckLoad, FailedStep, Grant, Scope, Snapshot, StepId, Subject, Written};
pub use self::spares::{Place, is_new_to, oldest_baseline};
pub use self::stored::is_in_flight;
