//! What is taken from the user's repository, in each shape and state that it can have.

mod left_out;
mod repositories;
mod unfinished_merges;
