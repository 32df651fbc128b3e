//! Tests of the built binary, each in a world of its own. They need only git and bash, but for
//! those that are ignored with a reason; `.ci/run` runs them too.

mod action;
mod adapters;
mod apply;
mod attestation;
mod audit;
mod chat;
mod check;
mod check_audit;
mod check_static;
mod clients;
mod config;
mod containment;
mod corpus;
mod crashes;
mod cycle;
mod cycle_refusals;
mod dependencies;
mod field_faults;
mod gates;
mod integrity;
mod keys;
mod local_model;
mod night;
mod probes;
mod repositories;
mod research;
mod routing;
mod run;
mod runners;
mod scrutiny;
mod steps;
mod support;
mod tampering;
mod vendors;
mod visual;
