//! What a policy of either kind means: the pools that it selects, and its settings once they are checked.

mod fields;
mod rules;
mod schedule;
mod selectors;
mod window;

pub use self::fields::{Fields, PAUSED};
pub use self::rules::Rules;
pub use self::selectors::Selectors;
pub use self::window::{Opening, Window};
