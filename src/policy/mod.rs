//! What a RefreshPolicy means: the pools that it reaches, and its settings once they are checked.

mod reach;
mod rules;
mod schedule;
mod window;

pub use self::reach::{Reach, governing};
pub use self::rules::Rules;
pub use self::window::Opening;
