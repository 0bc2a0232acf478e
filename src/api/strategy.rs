//! How a Machine is replaced.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    Surge,
    Detach,
    DeleteFirst,
}

// What a user can ask for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[value(rename_all = "PascalCase")]
pub enum StrategyChoice {
    #[default]
    Auto,
    Surge,
    Detach,
    #[value(alias = "delete-first")]
    DeleteFirst,
}
