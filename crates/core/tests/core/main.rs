#![allow(clippy::unwrap_used)]

mod agreement;
mod autoscaling;
mod brute_force;
mod build;
mod datasets;
mod findings;
mod forecasts;
mod holders;
mod jobs;
mod ladder;
mod ladder_properties;
mod picture;
mod placer;
mod planner;
mod queue;
mod reclaim;
mod samples;
mod scaling;
mod solver;
mod solver_properties;
mod strategies;
mod usage;
mod watchdog;
