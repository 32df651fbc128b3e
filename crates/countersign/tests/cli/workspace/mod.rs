//! What is taken from the user's repository, in each shape and state that it can have.

mod build_cache;
mod compare;
mod environment;
mod git_in_copies;
mod ignored_files;
mod left_out;
mod repositories;
mod unfinished_merges;
