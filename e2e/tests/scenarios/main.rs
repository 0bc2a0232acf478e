//! Every scenario, in one binary so that all share one bed. `docs/contributing/test-bed.md` shows how to write one.

mod any_machine;
mod as_typed;
mod automation;
mod campaigns;
mod drain;
mod fleet;
mod install;
mod no_harm;
mod no_worse;
mod operator;
mod plugin;
mod real_pools;
mod requests;
mod resilience;
mod self_test;
mod strategies;
mod workloads;
