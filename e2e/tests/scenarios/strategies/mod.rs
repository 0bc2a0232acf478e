//! What only one strategy does. What `Surge` and `Detach` share is tested for both, in the other modules.

mod delete_first;
mod detach;
