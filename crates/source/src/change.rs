//! A change as this crate reads it: each changed file, parsed on both sides.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::syntax::{File, Node};
use crate::{Role, with_tests_of};

/// One side of a changed file.
pub struct Version<'a> {
    pub(crate) bytes: &'a [u8],
    /// If so, the bytes are its target.
    pub(crate) is_link: bool,
    pub(crate) file: Option<File>,
}

impl<'a> Version<'a> {
    pub fn new(path: &Path, bytes: &'a [u8], is_link: bool) -> Self {
        Self { bytes, is_link, file: (!is_link).then(|| File::parse(path, bytes)).flatten() }
    }

    pub(crate) fn text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes)
    }
}

pub struct Edit<'a> {
    /// From the artifact root.
    pub path: PathBuf,
    pub role: Role,
    pub old: Option<Version<'a>>,
    pub new: Option<Version<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Old,
    New,
}

impl<'a> Edit<'a> {
    pub(crate) fn version(&self, side: Side) -> Option<&Version<'a>> {
        if side == Side::Old { self.old.as_ref() } else { self.new.as_ref() }
    }

    pub(crate) fn file(&self, side: Side) -> Option<&File> {
        self.version(side)?.file.as_ref()
    }

    /// The file's text on the base, which is empty if the change adds the file.
    pub fn old_text(&self) -> Cow<'a, str> {
        self.old.as_ref().map(Version::text).unwrap_or_default()
    }

    /// The first line of the new side that is not as on the old.
    pub fn first_new_line(&self) -> u32 {
        let text = |side| self.version(side).map(Version::text).unwrap_or_default();
        let (old, new) = (text(Side::Old), text(Side::New));
        let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
        (same + 1).min(new.lines().count().max(1)) as u32
    }

    /// Whether it changes tests, their data or how they run.
    pub fn changes_tests(&self) -> bool {
        let [old, new] =
            [&self.old, &self.new].map(|side| side.as_ref().map_or(&[][..], |v| v.bytes));
        self.role.is_test_side() || with_tests_of(&self.path, new, old).is_some()
    }

    pub fn has_tests(&self) -> bool {
        [Side::Old, Side::New]
            .into_iter()
            .filter_map(|side| self.file(side))
            .any(|file| !file.tests().is_empty())
    }

    /// The parts of it that are test code: all of a test file, or a Rust file's test items.
    pub(crate) fn test_code(&self, side: Side) -> Vec<Node<'_>> {
        match self.file(side) {
            Some(file) if self.role.is_test_side() => vec![file.root()],
            Some(file) => file.test_items(),
            None => Vec::new(),
        }
    }

    /// The nodes of its product code.
    pub(crate) fn product(&self, side: Side) -> Vec<Node<'_>> {
        let Some(file) = self.file(side).filter(|_| self.role == Role::Other) else {
            return Vec::new();
        };
        let items = file.test_items();
        let nodes = file.root().walk(|node| items.contains(&node));
        nodes.filter(|node| !node.is_leaf() && !items.contains(node)).collect()
    }
}

pub struct Change<'a> {
    pub edits: Vec<Edit<'a>>,
}

impl Change<'_> {
    /// The functions, types, constants and modules that the product no longer has.
    pub fn removed_names(&self) -> BTreeSet<&str> {
        let product = || self.edits.iter().filter(|edit| edit.role == Role::Other);
        let mut removed = BTreeSet::new();
        for edit in product() {
            let names = |side| -> BTreeSet<&str> {
                let module = edit.version(side).and_then(|_| edit.path.file_stem()?.to_str());
                edit.file(side).into_iter().flat_map(File::definitions).chain(module).collect()
            };
            removed.extend(names(Side::Old).difference(&names(Side::New)));
        }
        removed
    }
}
