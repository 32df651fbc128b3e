//! Readers and helpers that several runners share.

pub(crate) mod binary_run;
pub(crate) mod copied_reports;
pub(crate) mod covered;
pub(crate) mod events;
pub(crate) mod jest_json;
pub(crate) mod libtest;
pub(crate) mod text;
