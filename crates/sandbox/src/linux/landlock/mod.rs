//! The Landlock back end, for machines on which bubblewrap does not work.
//!
//! Landlock governs [files](filesystem), seccomp closes what that leaves open, a thread of the
//! controller's guards [modes and times](metadata), and [namespaces] are used where they are allowed.

mod filesystem;
mod metadata;
mod namespaces;

use std::io;

use countersign_core::{Code, Error, Result};
use seccompiler::BpfProgram;

use self::filesystem::FileRules;
use self::metadata::MetadataGuard;
use self::namespaces::Namespaces;
use super::kernel::{drop_capabilities, landlock_version, restrict_self, setup_failed, since};
use super::seccomp::{self, Loopback};
use crate::backend::Sandbox;
use crate::policy::{Network, Policy};

/// What this kernel can enforce, or why it can enforce nothing.
pub(crate) fn detect() -> Result<Sandbox, String> {
    let abi = landlock_version()?;
    // This lets tests run real programs as an older, stricter kernel would. A release build ignores it.
    if cfg!(debug_assertions)
        && let Ok(pretended) = std::env::var("COUNTERSIGN_TEST_LANDLOCK")
        && let Ok(older) = pretended.parse::<u32>()
    {
        return Ok(Sandbox::Landlock { abi: older.clamp(since::RENAME, abi), namespaces: false });
    }
    Ok(Sandbox::Landlock { abi, namespaces: *namespaces::AVAILABLE })
}

/// What this back end leaves open here at the Landlock version `abi`, in words for a receipt.
pub(crate) fn gaps(abi: u32) -> Vec<String> {
    let mut gaps = vec!["the names of hidden files can be listed"];
    if !*metadata::AVAILABLE {
        gaps.push("the modes and times of the user's other files can be changed");
    }
    if abi < since::SCOPES {
        gaps.push("the user's other processes can be sent signals");
    }
    if !crate::reaper::can_list_children() {
        gaps.push("a process that leaves its group can outlive its step");
    }
    gaps.into_iter().map(String::from).collect()
}

/// A policy in the form that the kernel takes, which a forked child can enter.
pub(crate) struct CompiledPolicy {
    rules: FileRules,
    filter: BpfProgram,
    guard: Option<MetadataGuard>,
    namespaces: Option<Namespaces>,
}

impl CompiledPolicy {
    /// Compiles `policy`, or refuses if this kernel cannot enforce it. A private loopback comes
    /// with the other namespaces.
    pub(crate) fn new(policy: &Policy, abi: u32, loopback: Loopback) -> Result<Self> {
        if matches!(policy.network, Network::Ports(_)) && abi < since::TCP {
            return Err(Error::new(
                Code::NoSandbox,
                "this kernel cannot limit a process to some `ports`",
                "Install bubblewrap, use Linux 6.7 or later, or grant `network = true`.",
            ));
        }
        if !policy.sockets.is_empty() && abi < since::UNIX_SOCKETS {
            return Err(Error::new(
                Code::NoSandbox,
                "this kernel cannot limit a process to some `sockets`",
                "Install bubblewrap, use Linux 7.1 or later, or grant TCP `ports` instead.",
            ));
        }
        let guard = if *metadata::AVAILABLE {
            Some(MetadataGuard::start(policy.clone()).map_err(setup_failed)?)
        } else {
            None
        };
        Ok(Self {
            rules: FileRules::new(policy, abi).map_err(setup_failed)?,
            filter: seccomp::filter(policy, abi, loopback).map_err(setup_failed)?,
            namespaces: match loopback {
                Loopback::Private => Some(Namespaces::new(policy)),
                Loopback::Shared => None,
            },
            guard,
        })
    }

    /// Confines the calling process. It runs after a fork, and so must not allocate or log.
    pub(crate) fn enter(&self) -> io::Result<()> {
        if let Some(namespaces) = &self.namespaces {
            namespaces.enter()?;
            // A rule is tied to a file system, so these can only be made now.
            for path in namespaces.private_devices() {
                self.rules.allow_writing(path)?;
            }
        }
        // With this, an empty permitted set stays empty when root runs another program.
        rustix::thread::set_no_new_privs(true)?;
        drop_capabilities()?;
        if let Some(guard) = &self.guard {
            guard.enter()?;
        }
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())?;
        restrict_self(self.rules.wait_until_complete()?)
    }
}
