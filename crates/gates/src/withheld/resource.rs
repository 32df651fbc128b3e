//! Describes something that the user has and the tests do not.

use countersign_core::finding::{Finding, Level, Rule};

/// A variable, a file or a service that the tests did not get.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WithheldResource {
    /// A clause that can follow "because", such as "the tests have no network".
    pub(super) description: String,
    /// A sentence with the one setting that would give it to the tests.
    pub(super) remedy: String,
}

impl WithheldResource {
    /// A flag about tests that did not run for want of this resource.
    pub(super) fn into_flag(self, path: String, line: u32, message: String) -> Finding {
        Finding::new(Level::Flag, Rule::Untested, path, line, message).with_correction(self.remedy)
    }
}
