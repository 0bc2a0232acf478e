//! For the scenarios that run the manual's commands as a user types them.

pub mod page;
pub mod shell;
