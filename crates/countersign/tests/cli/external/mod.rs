//! Tests with real outside programs: agent clients, test runners, Slurm and a local model.

mod ava;
mod bun;
mod client_hooks;
mod clients;
mod ctest;
mod django;
mod exam_cases;
mod gradle;
mod injected_assertions;
mod installed;
mod java_shop;
mod lines_not_run;
mod local_model;
mod maven;
mod mocha;
mod narrow_runs;
mod ollama;
mod phpunit;
mod python_launchers;
mod repeated_test_runs;
mod reporting;
mod ruby;
mod runner_reports;
mod runners;
mod slurm;
mod test_targets;
