//! Works out what became of each of the base's tests. Several checks need the answer, so it is
//! computed once, before they run.

pub(crate) mod changed_commands;
pub(crate) mod differences;
pub(crate) mod original_tests;
mod test_matching;
pub(crate) mod tests_of_change;
mod touched_tests;
pub(crate) mod written_tests;
