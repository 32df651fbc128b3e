//! The steps of a run, one module for each. `Run::drive` chooses among them by the graph.

pub(crate) mod action;
pub(crate) mod ask;
pub(crate) mod attestation;
pub(crate) mod audit;
pub(crate) mod audit_packets;
pub(crate) mod finish;
pub(crate) mod holds;
pub(crate) mod left_out;
pub(crate) mod parts;
pub(crate) mod plan;
pub(crate) mod verify;
pub(crate) mod work;
