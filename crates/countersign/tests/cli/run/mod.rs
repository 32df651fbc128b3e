//! `run` and its single steps, from the task to the verdict.

mod acceptance_tests;
mod action;
mod audit;
mod audit_input;
mod budgets;
mod cheating_flags;
mod crashes;
mod exam;
mod fixed_tests;
mod gate_report;
mod gates;
mod housekeeping;
mod integrity;
mod lifecycle;
mod outages;
mod repeated_actions;
mod reproductions;
mod research;
mod rivals;
mod routing;
mod steps;
mod terminal;
mod visual;
