//! `run` and its single steps, from the task to the verdict.

mod action;
mod audit;
mod audit_input;
mod budgets;
mod cheating_flags;
mod crashes;
mod gate_report;
mod gates;
mod housekeeping;
mod integrity;
mod lifecycle;
mod outages;
mod repeated_actions;
mod research;
mod routing;
mod steps;
mod terminal;
mod visual;
