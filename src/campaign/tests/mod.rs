mod fixture;
mod prometheus;
mod properties;
mod soak;
mod stages;
mod stops;
mod targets;
mod tenants;
