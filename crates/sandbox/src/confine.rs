//! Hands a command and its policy to the back end that is to enforce it.

use std::ffi::OsString;

use countersign_core::Result;

use crate::backend::Sandbox;
use crate::launch::Launch;
use crate::policy::Policy;
use crate::seatbelt;

/// Wraps `command` so that it starts under `policy`. `env_values` are the values of its variables.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn confine(
    command: Launch,
    sandbox: Sandbox,
    policy: &Policy,
    env_values: &[&OsString],
) -> Result<Launch> {
    match sandbox {
        Sandbox::None => Ok(command),
        Sandbox::Seatbelt => Ok(seatbelt::wrap(command, policy)),
        #[cfg(target_os = "linux")]
        Sandbox::Bubblewrap(program) => {
            crate::linux::bubblewrap::wrap(command, program, policy, env_values)
        }
        #[cfg(target_os = "linux")]
        Sandbox::Landlock { abi, namespaces } => {
            crate::linux::landlock::wrap(command, policy, abi, namespaces)
        }
        #[cfg(not(target_os = "linux"))]
        _ => Err(countersign_core::Error::invalid("that sandbox needs Linux", "Start a new run.")),
    }
}
