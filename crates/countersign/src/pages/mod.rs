//! Builds the page of a report from each kind of record. `countersign-report` renders it.
//!
//! A review's page, and most of a team's, are built in `countersign-workflows`, which also stores
//! them as the record's own `report.md`.

mod attempt;
pub(crate) mod campaign;
mod campaign_charts;
pub(crate) mod check;
mod proof;
pub(crate) mod run;
pub(crate) mod team;
mod test_results;
