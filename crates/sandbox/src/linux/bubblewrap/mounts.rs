//! The mounts that make up a process's file system, and bubblewrap's options for them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::policy::Overlay;

/// What a process sees at one path.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Mount {
    /// This path of the machine, read-only.
    Read(PathBuf),
    /// This path of the machine, writable.
    Write(PathBuf),
    /// A writable view of a folder that stays as it is.
    Overlay(Overlay),
    /// A read-only folder that holds nothing but other mounts.
    Empty,
    /// A file that cannot be opened.
    Masked,
    /// An empty, writable folder in memory.
    Temporary,
    /// A symbolic link with this target.
    Link(PathBuf),
    /// A minimal `/dev`.
    Devices,
    /// A `/proc` that shows only the sandbox's processes.
    Processes,
}

/// The mounts by their paths, which sort each one before those beneath it.
pub(super) type Mounts = BTreeMap<PathBuf, Mount>;

/// The innermost mount at or above `path`, with its own path.
pub(super) fn enclosing<'a>(mounts: &'a Mounts, path: &Path) -> Option<(&'a PathBuf, &'a Mount)> {
    path.ancestors().find_map(|above| mounts.get_key_value(above))
}

/// The options that have bubblewrap make `mounts`.
pub(super) fn options(mounts: Mounts) -> Vec<OsString> {
    let mut options: Vec<OsString> = Vec::new();
    // An empty folder can become read-only only after the mounts inside it have been made.
    let mut remounts: Vec<OsString> = Vec::new();
    for (path, mount) in mounts {
        let (option, source) = match mount {
            Mount::Read(from) | Mount::Write(from) if from.starts_with("/dev") => {
                ("--dev-bind-try", Some(from))
            }
            Mount::Read(from) => ("--ro-bind-try", Some(from)),
            Mount::Write(from) => ("--bind-try", Some(from)),
            Mount::Overlay(Overlay { lower, upper, work, .. }) => {
                options.extend(["--overlay-src".into(), lower.into()]);
                options.extend(["--overlay".into(), upper.into(), work.into(), path.into()]);
                continue;
            }
            Mount::Masked => ("--ro-bind", Some("/dev/null".into())),
            Mount::Link(target) => ("--symlink", Some(target)),
            Mount::Empty => {
                remounts.extend(["--remount-ro".into(), path.clone().into()]);
                ("--tmpfs", None)
            }
            Mount::Temporary => ("--tmpfs", None),
            Mount::Devices => ("--dev", None),
            Mount::Processes => ("--proc", None),
        };
        options.push(option.into());
        if let Some(source) = source {
            options.push(source.into());
        }
        options.push(path.into());
    }
    options.extend(remounts);
    options
}
