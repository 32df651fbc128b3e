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
    /// The hosts to which a connection was made, directly or through the user's proxy.
    pub reached: BTreeSet<String>,
    /// The others, each with the reason and any setting that would allow it.
    pub refused: BTreeMap<String, String>,
}

impl HostLog {
    pub fn hosts(&self) -> Hosts {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Hosts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says why no connection to `destination` may be made, if it could not be recorded.
    pub(super) fn ensure_room(&self, destination: &Destination) -> Result<(), String> {
        let hosts = self.lock();
        if hosts.reached.len() >= MAX_HOSTS && !hosts.reached.contains(&destination.to_string()) {
            return Err(format!("one call can reach at most {MAX_HOSTS} hosts"));
        }
        Ok(())
    }

    pub(super) fn add_reached(&self, destination: &Destination) {
        let mut hosts = self.lock();
        hosts.refused.remove(&destination.to_string());
        hosts.reached.insert(destination.to_string());
    }

    pub(super) fn add_refused(&self, destination: &Destination, reason: &str) {
        let mut hosts = self.lock();
        if hosts.refused.len() < MAX_HOSTS && !hosts.reached.contains(&destination.to_string()) {
            hosts.refused.insert(destination.to_string(), reason.to_owned());
        }
    }
}
