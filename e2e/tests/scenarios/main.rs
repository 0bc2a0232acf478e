//! Every scenario, in one binary so that all share one bed. `e2e/README.md` shows how to write one.

mod one_machine;
mod self_test;
