//! `loop`, which works off a backlog one entry at a time.

mod branches;
mod cycles;
mod pushes;
mod refusals;
mod second_review;
