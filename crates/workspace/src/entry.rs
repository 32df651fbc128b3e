//! What a git tree holds at one path.

use std::path::{Path, PathBuf};

use countersign_core::Oid;

use crate::git::index_line;

/// The kind of thing that a tree has at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Link,
    Submodule,
    /// A whole tree. No listing or change has this mode.
    Folder,
}

impl Mode {
    /// The mode as git writes it.
    pub(crate) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Submodule => "160000",
            Self::Folder => "040000",
        }
    }

    /// Whether this is an ordinary file, executable or not.
    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

/// A file, link or submodule in a tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub mode: Mode,
    /// The id of the contents, or of a submodule's commit.
    pub oid: Oid,
}

impl Entry {
    /// Reads a mode and an id that git has printed. A folder, or a missing side of a change, is `None`.
    pub(crate) fn parse(mode: &str, oid: &str) -> Option<Self> {
        let modes = [Mode::File, Mode::Executable, Mode::Link, Mode::Submodule];
        Some(Self {
            mode: modes.into_iter().find(|known| known.octal() == mode)?,
            oid: oid.parse().ok()?,
        })
    }

    /// The record that puts this entry at `path` through `update-index --index-info`.
    pub(crate) fn index_line(&self, path: &Path) -> PathBuf {
        index_line(self.mode.octal(), self.oid.as_str(), path)
    }
}

/// Whether one side of a change exists and is a submodule.
pub(crate) fn is_submodule(side: &Option<Entry>) -> bool {
    side.as_ref().is_some_and(|entry| entry.mode == Mode::Submodule)
}
