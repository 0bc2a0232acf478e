//! Every write that a plan can ask for, as data. `controller/` turns each into a request.

mod report;
mod step;
mod workload_action;

pub use self::report::{MachineMark, Report};
pub use self::step::{Drain, Owners, Step, StepKind};
pub use self::workload_action::{NodeMark, WorkloadAction};
