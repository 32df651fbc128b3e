//! Git LFS, without its program, which would fetch from whatever server a candidate names.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use countersign_core::{Digest, IoContext, Result};
use tracing::debug;
use walkdir::WalkDir;

use crate::files::{copy_atomically, write};
use crate::git::path;
use crate::repository::{Layout, Repository};

/// The name of LFS's filter in `.gitattributes`.
pub(crate) const FILTER: &str = "lfs";
const POINTER_HEADER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:";
/// The store's file that says where the user's objects are. It exists only if they use LFS.
pub(crate) const USER_OBJECTS_FILE: &str = "lfs/theirs";
/// The store's own folder of LFS objects.
pub(crate) const OBJECTS_FOLDER: &str = "lfs/objects";

/// What git stores in a large file's place.
pub struct Pointer {
    pub sha256: Digest,
    pub(crate) size: u64,
}

impl Pointer {
    /// The lengths that a pointer's text can have.
    pub(crate) const LENGTHS: Range<u64> = 125..150;

    /// Reads a pointer that is written exactly as LFS writes one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let rest = str::from_utf8(bytes.strip_prefix(POINTER_HEADER.as_bytes())?).ok()?;
        let (sha256, size) = rest.strip_suffix('\n')?.split_once("\nsize ")?;
        Some(Self { sha256: sha256.parse().ok()?, size: size.parse().ok()? })
            .filter(|pointer| pointer.size > 0 && pointer.size.to_string() == size)
    }

    /// The pointer for the contents of `file`.
    pub(crate) fn of(file: &Path) -> io::Result<Self> {
        let mut file = File::open(file)?;
        let sha256 = Digest::of_stream(&file)?;
        Ok(Self { sha256, size: file.stream_position()? })
    }

    fn text(&self) -> String {
        format!("{POINTER_HEADER}{}\nsize {}\n", self.sha256, self.size)
    }

    /// Where the contents belong in a folder of LFS objects.
    fn path_in(&self, objects: &Path) -> PathBuf {
        let name = self.sha256.as_str();
        objects.join(&name[..2]).join(&name[2..4]).join(name)
    }

    /// The file with the contents in a folder of LFS objects, if it is there and whole.
    fn find_in(&self, objects: &Path) -> Option<PathBuf> {
        Some(self.path_in(objects)).filter(|file| {
            file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == self.size)
        })
    }
}

/// Who has written a large file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    /// The store needs no copy of contents that the user's repository has.
    User,
    /// The store gets its own copy, which is how the gates know to read it.
    Worker,
}

/// The LFS objects that a store can use: its own, and those in the user's repository.
pub(crate) struct LfsObjects<'a> {
    store_dir: &'a Path,
    repository: Repository<'a>,
}

impl<'a> LfsObjects<'a> {
    pub(crate) fn new(store_dir: &'a Path, repository: Repository<'a>) -> Self {
        Self { store_dir, repository }
    }

    /// Notes in a new store where the user's objects are, if their repository uses LFS.
    pub(crate) fn set_up(&self, layout: &Layout) -> Result<()> {
        if !layout.has_lfs {
            return Ok(());
        }
        let storage = self.repository.config("lfs.storage")?.unwrap_or("lfs".into());
        let storage = layout.objects.with_file_name("").join(storage);
        let attributes =
            fs::read_to_string(self.repository.root.join(".gitattributes")).unwrap_or_default();
        if !storage.exists() && !attributes.contains("filter=lfs") {
            debug!("LFS is set up on this machine, but this repository does not use it");
            return Ok(());
        }
        let objects = storage.join("objects");
        write(&self.store_dir.join(USER_OBJECTS_FILE), objects.as_os_str().as_encoded_bytes())
    }

    /// Whether the user's repository uses LFS.
    pub(crate) fn is_used(&self) -> bool {
        self.store_dir.join(USER_OBJECTS_FILE).exists()
    }

    fn user_folder(&self) -> Option<PathBuf> {
        fs::read(self.store_dir.join(USER_OBJECTS_FILE)).ok().map(|bytes| path(&bytes))
    }

    fn store_folder(&self) -> PathBuf {
        self.store_dir.join(OBJECTS_FOLDER)
    }

    /// Those of `paths` that the user's attributes give to LFS.
    pub(crate) fn tracked<'p>(
        &self,
        paths: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        if !self.is_used() {
            return Ok(BTreeSet::new());
        }
        let filters = self.repository.filters_of(paths)?.into_iter();
        Ok(filters.filter(|(_, filter)| filter == FILTER).map(|(path, _)| path).collect())
    }

    /// The file with a pointer's contents, if this run has stored them.
    pub(crate) fn find_in_store(&self, pointer: &Pointer) -> Option<PathBuf> {
        pointer.find_in(&self.store_folder())
    }

    /// The file with a pointer's contents, if they are on this machine.
    pub(crate) fn find(&self, pointer: &Pointer) -> Option<PathBuf> {
        self.find_in_store(pointer).or_else(|| pointer.find_in(&self.user_folder()?))
    }

    /// Stores an ordinary file as LFS would, and returns what git is to hold in its place. An empty
    /// file, and one that is a pointer already, stay as they are.
    pub(crate) fn add(&self, file: &Path, author: Author) -> Result<Vec<u8>> {
        let pointer = Pointer::of(file).at("read", file)?;
        if pointer.size < Pointer::LENGTHS.end {
            let bytes = fs::read(file).at("read", file)?;
            if bytes.is_empty() {
                return Ok(bytes);
            }
            if let Some(named) = Pointer::parse(&bytes) {
                // The gates will test what it points to, and so must read that too.
                if author == Author::Worker
                    && let Some(contents) = self.find(&named)
                {
                    copy_atomically(&contents, &named.path_in(&self.store_folder()))?;
                }
                return Ok(bytes);
            }
        }
        let stored = match author {
            Author::User => self.find(&pointer),
            Author::Worker => self.find_in_store(&pointer),
        };
        if stored.is_none() {
            copy_atomically(file, &pointer.path_in(&self.store_folder()))?;
        }
        Ok(pointer.text().into())
    }

    /// Copies the contents that this run has stored to the user's repository.
    pub(crate) fn copy_to_user(&self) -> Result<()> {
        let Some(theirs) = self.user_folder() else { return Ok(()) };
        let ours = self.store_folder();
        for file in WalkDir::new(&ours).min_depth(3).into_iter().flatten() {
            let target = theirs.join(file.path().strip_prefix(&ours).unwrap_or(file.path()));
            if !target.exists() {
                copy_atomically(file.path(), &target)?;
            }
        }
        Ok(())
    }
}
