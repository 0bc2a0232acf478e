//! machine-refresh
