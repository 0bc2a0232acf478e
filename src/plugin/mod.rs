//! `kubectl refresh`.
