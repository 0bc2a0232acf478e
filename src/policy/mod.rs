//! What a RefreshPolicy means: the pools that it selects, and its settings once they are checked.

mod rules;
mod schedule;
mod selectors;
mod window;

pub use self::rules::Rules;
pub use self::selectors::Selectors;
pub use self::window::{Opening, Window};
