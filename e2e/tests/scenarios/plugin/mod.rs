//! `kubectl refresh`, through the real kubectl.
