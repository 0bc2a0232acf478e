//! docs/promises.md names only tests that exist.
