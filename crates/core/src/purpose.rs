//! The name by which packets and receipts say what a model was asked.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of the question that a call asked. A workflow names its own questions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Purpose(Cow<'static, str>);

impl Purpose {
    pub const PLAN: Self = Self::new("plan");
    pub const WORK: Self = Self::new("work");
    pub const AUDIT: Self = Self::new("audit");

    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}
