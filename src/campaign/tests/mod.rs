mod fixture;
mod prometheus;
mod properties;
mod stages;
mod stops;
mod targets;
