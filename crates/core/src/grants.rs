//! What the gates' commands may reach beyond their checkout.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub env: Vec<String>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
    pub ports: Vec<u16>,
    pub sockets: Vec<PathBuf>,
}

impl Grants {
    /// Every path that is granted, so that a caller can resolve them in place.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.read.iter_mut().chain(&mut self.write).chain(&mut self.sockets)
    }

    /// Everything that either of the two grants.
    pub fn and(self, other: Self) -> Self {
        Self {
            env: union(self.env, other.env),
            read: union(self.read, other.read),
            write: union(self.write, other.write),
            network: self.network || other.network,
            ports: union(self.ports, other.ports),
            sockets: union(self.sockets, other.sockets),
        }
    }
}

/// Appends to `first` each item of `second` that it does not have yet.
pub(crate) fn union<T: PartialEq>(mut first: Vec<T>, second: Vec<T>) -> Vec<T> {
    for item in second {
        if !first.contains(&item) {
            first.push(item);
        }
    }
    first
}
