//! `team`, which divides a task among several runs.

mod disputes;
mod faults;
mod plans;
mod topologies;
