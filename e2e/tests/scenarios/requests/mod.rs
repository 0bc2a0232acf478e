//! Asking for a refresh, cancelling it, and being refused.
