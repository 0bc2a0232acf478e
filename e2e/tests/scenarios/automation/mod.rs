//! Health checks, policies, budgets and brakes.
