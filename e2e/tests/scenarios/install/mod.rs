//! Install paths, the examples in the manual, and monitoring.
