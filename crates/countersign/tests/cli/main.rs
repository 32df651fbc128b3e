//! Tests of the built binary, grouped by command. Each has a fresh home and project. They need only
//! git, bash and a sandbox, except those that are ignored with a reason. `.config/nextest.toml`
//! says which modules run where.

mod adapters;
mod apply;
mod backlog_loop;
mod batch;
mod check;
mod config;
mod external;
mod integrations;
mod layout;
mod records;
mod review;
mod run;
mod sandbox;
mod snapshot;
mod support;
mod team;
mod workspace;
