//! Tests with real outside programs: agent clients, test runners, Slurm and a local model.

mod client_hooks;
mod clients;
mod injected_assertions;
mod installed;
mod local_model;
mod mocha;
mod repeated_test_runs;
mod runner_reports;
mod runners;
mod slurm;
