//! Asking for a refresh, following it, and calling it off.

mod cancel;
mod kubeconfig;
mod one_machine;
mod pool_annotation;
mod record;
mod refusals;
mod start_up;
mod timeout;
mod waits;
