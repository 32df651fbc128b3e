//! The Landlock back end, for machines on which bubblewrap does not work.
//!
//! Landlock governs [files](filesystem), seccomp closes what that leaves open, and [namespaces] are
//! used where they are allowed. The calls that none of them can judge are [intercepted](intercept).

mod filesystem;
mod intercept;
mod namespaces;

use std::io;

use countersign_core::{Code, Error, Result};
use seccompiler::BpfProgram;

use self::filesystem::FileRules;
use self::intercept::Interceptor;
use self::namespaces::Namespaces;
use super::kernel::{drop_capabilities, landlock_version, restrict_self, setup_failed, since};
use super::ports::{PortForwarder, PortOpener};
use super::seccomp::{self, Loopback};
use crate::backend::Sandbox;
use crate::launch::Launch;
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

/// Whether the controller can take system calls over from a process here.
pub(crate) fn can_intercept() -> bool {
    *intercept::AVAILABLE
}

/// What this back end leaves open here at the Landlock version `abi`, in words for a receipt.
pub(crate) fn gaps(abi: u32, namespaces: bool) -> Vec<String> {
    let mut gaps = vec!["the names of hidden files can be listed"];
    if !can_intercept() {
        gaps.push("the modes and times of the user's other files can be changed");
    }
    if !namespaces && can_intercept() {
        gaps.push("a server that a test starts can be reached by this machine's other programs");
    }
    if !namespaces && !can_intercept() {
        gaps.push("a model can reach this machine's services");
    }
    if abi < since::SCOPES {
        gaps.push("the user's other processes can be sent signals");
    }
    if !crate::reaper::can_list_children() {
        gaps.push("a process that leaves its group can outlive its step");
    }
    gaps.into_iter().map(String::from).collect()
}

/// Has `command` enter `policy` before it starts, or refuses if this kernel cannot enforce that.
pub(crate) fn wrap(command: Launch, policy: &Policy, abi: u32, namespaces: bool) -> Result<Launch> {
    let loopback = if namespaces {
        Loopback::Private
    } else if can_intercept() {
        Loopback::Intercepted
    } else {
        Loopback::Shared
    };
    ensure_enforceable(policy, abi, loopback)?;
    let mut compiled = CompiledPolicy {
        interceptor: None,
        rules: FileRules::new(policy, abi, loopback).map_err(setup_failed)?,
        filter: seccomp::filter(policy, abi, loopback).map_err(setup_failed)?,
        namespaces: None,
        ports: None,
    };
    if can_intercept() {
        compiled.interceptor = Some(Interceptor::start(policy, loopback).map_err(setup_failed)?);
    }
    let mut guard = command.guard;
    if namespaces {
        let (forwarder, opener) =
            PortForwarder::new(policy.network.ports()).map_err(setup_failed)?;
        compiled.namespaces = Some(Namespaces::new(policy));
        compiled.ports = Some(opener);
        guard = Some(Box::new(forwarder));
    }
    Ok(Launch { before_exec: Box::new(move || compiled.enter()), guard, ..command })
}

fn ensure_enforceable(policy: &Policy, abi: u32, loopback: Loopback) -> Result<()> {
    if loopback == Loopback::Shared && !policy.network.ports().is_empty() && abi < since::TCP {
        return Err(Error::new(
            Code::NoSandbox,
            "this kernel cannot limit a process to some `ports`",
            "Install bubblewrap, use Linux 6.7 or later, or grant `network = true`.",
        ));
    }
    let connects_for_it = loopback == Loopback::Intercepted && policy.network != Network::Open;
    if !policy.sockets.is_empty() && abi < since::UNIX_SOCKETS && !connects_for_it {
        return Err(Error::new(
            Code::NoSandbox,
            "this kernel cannot limit a process to some `sockets`",
            "Install bubblewrap, use Linux 7.1 or later, or grant TCP `ports` instead.",
        ));
    }
    Ok(())
}

/// A policy in the form that the kernel takes, which a forked child can enter.
struct CompiledPolicy {
    rules: FileRules,
    filter: BpfProgram,
    interceptor: Option<Interceptor>,
    namespaces: Option<Namespaces>,
    ports: Option<PortOpener>,
}

impl CompiledPolicy {
    /// Confines the calling process. It runs after a fork, and so must not allocate or log.
    fn enter(&self) -> io::Result<()> {
        if let Some(namespaces) = &self.namespaces {
            namespaces.enter()?;
            // A rule is tied to a file system, so these can only be made now.
            for path in namespaces.private_devices() {
                self.rules.allow_writing(path)?;
            }
        }
        if let Some(ports) = &self.ports {
            ports.open()?;
        }
        // With this, an empty permitted set stays empty when root runs another program.
        rustix::thread::set_no_new_privs(true)?;
        drop_capabilities()?;
        if let Some(interceptor) = &self.interceptor {
            interceptor.enter()?;
        }
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())?;
        restrict_self(self.rules.wait_until_complete()?)
    }
}
