//! The commands that start one supervised run, or take it a step further.

pub(super) mod apply;
pub(super) mod request;
pub(super) mod show;
pub(super) mod sign;
pub(super) mod start;
pub(super) mod steps;
pub(super) mod summary;
