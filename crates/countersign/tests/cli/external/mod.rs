//! Tests with real outside programs: agent clients, test runners, Slurm and a local model.

mod ava;
mod bun;
mod client_hooks;
mod clients;
mod django;
mod injected_assertions;
mod installed;
mod local_model;
mod mocha;
mod narrow_runs;
mod python_launchers;
mod repeated_test_runs;
mod reporting;
mod phpunit;
mod ruby;
mod runner_reports;
mod runners;
mod slurm;
mod test_targets;
