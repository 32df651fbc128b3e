//! The hosts that a process has asked our proxy for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::destination::Destination;

/// How many hosts each list keeps. The proxy refuses a host for which there is no room.
const MAX_HOSTS: usize = 500;

/// A list that the proxy fills while a process runs. Its clones share the entries.
#[derive(Debug, Clone, Default)]
pub struct HostLog(Arc<Mutex<Hosts>>);

/// Each host is given as `HOST:PORT`.
#[derive(Debug, Clone, Default)]
pub struct Hosts {
    /// The hosts to which a connection was let through, whether or not they answered.
    pub reached: BTreeSet<String>,
    /// The others, each with the reason and the setting that would allow it.
    pub refused: BTreeMap<String, String>,
}

impl HostLog {
    pub fn hosts(&self) -> Hosts {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Hosts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a connection that is about to be made. The error says why it must not be.
    pub(super) fn add_reached(&self, destination: &Destination) -> Result<(), String> {
        let name = destination.to_string();
        let mut hosts = self.lock();
        if hosts.reached.len() >= MAX_HOSTS && !hosts.reached.contains(&name) {
            return Err(format!("one call can reach at most {MAX_HOSTS} hosts"));
        }
        hosts.reached.insert(name);
        Ok(())
    }

    pub(super) fn add_refused(&self, destination: &Destination, reason: &str) {
        let mut hosts = self.lock();
        if hosts.refused.len() < MAX_HOSTS {
            hosts.refused.insert(destination.to_string(), reason.to_owned());
        }
    }
}
