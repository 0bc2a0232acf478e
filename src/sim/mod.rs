//! A deterministic simulator: the real planner against a model of the API server and of Cluster API.
