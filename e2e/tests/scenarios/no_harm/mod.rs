//! Whatever others do meanwhile, no data is lost, and no Machine goes that nobody flagged.

mod bad_image;
mod spare_with_data;
mod wrong_machine;
