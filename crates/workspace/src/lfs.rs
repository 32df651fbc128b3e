//! Git LFS, without its program, which would fetch from whatever server a candidate names.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use countersign_core::{Digest, IoContext, Result};
use countersign_files::WriteOptions;
use sha2::{Digest as _, Sha256};

use crate::files::write;
use crate::git::path;
use crate::source::{Layout, Repository};
use crate::{Entry, Mode, Store};

pub(crate) const DRIVER: &str = "lfs";
const HEADER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:";
/// The store's file that says where the user's objects are.
pub(crate) const THEIRS: &str = "lfs/theirs";
pub(crate) const OURS: &str = "lfs/objects";

/// What git stores in a large file's place.
pub struct Pointer {
    pub sha256: Digest,
    pub(crate) size: u64,
}

impl Pointer {
    pub(crate) const LENGTHS: std::ops::Range<u64> = 125..150;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let rest = str::from_utf8(bytes.strip_prefix(HEADER.as_bytes())?).ok()?;
        let (sha256, size) = rest.strip_suffix('\n')?.split_once("\nsize ")?;
        Some(Self { sha256: sha256.parse().ok()?, size: size.parse().ok()? })
            .filter(|it| it.size > 0 && it.size.to_string() == size)
    }

    fn is_held_by(&self, file: &Path) -> bool {
        file.metadata().is_ok_and(|found| found.is_file() && found.len() == self.size)
    }

    pub(crate) fn of(file: &Path) -> io::Result<Self> {
        let (mut reader, mut hasher, mut size) =
            (BufReader::with_capacity(1 << 20, File::open(file)?), Sha256::new(), 0);
        while let piece @ [_, ..] = reader.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            reader.consume(length);
            size += length as u64;
        }
        Ok(Self { sha256: Digest::from_bytes(hasher.finalize().into()), size })
    }

    fn within(&self, objects: &Path) -> PathBuf {
        let name = self.sha256.as_str();
        objects.join(&name[..2]).join(&name[2..4]).join(name)
    }
}

/// Nobody ever sees a part of the file.
pub(crate) fn copy_whole(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        let folder = to.parent().unwrap_or(to);
        fs::create_dir_all(folder)?;
        let pending = WriteOptions::REBUILDABLE.start_in(folder)?;
        fs::copy(from, pending.path())?;
        pending.commit(to)
    };
    copy().at("write", to)
}

impl Store {
    pub(crate) fn note_lfs(&self, repository: &Repository, layout: &Layout) -> Result<()> {
        if !layout.has_lfs {
            return Ok(());
        }
        let storage = repository.config("lfs.storage")?.unwrap_or("lfs".into());
        let storage = layout.objects.with_file_name("").join(storage);
        // The filter is often set up for every repository of the machine.
        let attributes =
            fs::read_to_string(repository.root.join(".gitattributes")).unwrap_or_default();
        if !storage.exists() && !attributes.contains("filter=lfs") {
            return Ok(());
        }
        let objects = storage.join("objects");
        write(&self.dir.join(THEIRS), objects.as_os_str().as_encoded_bytes())
    }

    fn their_objects(&self) -> Option<PathBuf> {
        fs::read(self.dir.join(THEIRS)).ok().map(|bytes| path(&bytes))
    }

    pub(crate) fn uses_lfs(&self) -> bool {
        self.dir.join(THEIRS).exists()
    }

    /// Those of `paths` that the user's attributes give to LFS.
    pub(crate) fn in_lfs<'a>(
        &self,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        if !self.uses_lfs() {
            return Ok(BTreeSet::new());
        }
        let filtered = Repository { git: &self.git, root: &self.source.root }.filtered(paths)?;
        Ok(filtered
            .into_iter()
            .filter(|(_, driver)| driver == DRIVER)
            .map(|(path, _)| path)
            .collect())
    }

    /// The contents, if this run has stored them.
    pub(crate) fn own_object(&self, pointer: &Pointer) -> Option<PathBuf> {
        Some(pointer.within(&self.dir.join(OURS))).filter(|file| pointer.is_held_by(file))
    }

    /// The contents, if they are on this machine.
    pub(crate) fn object(&self, pointer: &Pointer) -> Option<PathBuf> {
        self.own_object(pointer).or_else(|| {
            Some(pointer.within(&self.their_objects()?)).filter(|file| pointer.is_held_by(file))
        })
    }

    /// Stores an ordinary file as LFS would, and gives its pointer. With `is_work`, the store gets
    /// the contents even if the user has them too.
    pub(crate) fn clean(&self, file: &Path, mode: Mode, is_work: bool) -> Result<Entry> {
        let pointer = Pointer::of(file).at("read", file)?;
        let small = (pointer.size < Pointer::LENGTHS.end)
            .then(|| fs::read(file))
            .transpose()
            .at("read", file)?;
        if let Some(as_it_is) =
            small.filter(|bytes| bytes.is_empty() || Pointer::parse(bytes).is_some())
        {
            // The gates will test what it points to, and so must read that too.
            if let Some((theirs, named)) = Pointer::parse(&as_it_is)
                .filter(|_| is_work)
                .and_then(|it| Some((self.object(&it)?, it)))
            {
                copy_whole(&theirs, &named.within(&self.dir.join(OURS)))?;
            }
            return self.file(String::from_utf8_lossy(&as_it_is).into_owned(), mode);
        }
        if (if is_work { self.own_object(&pointer) } else { self.object(&pointer) }).is_none() {
            copy_whole(file, &pointer.within(&self.dir.join(OURS)))?;
        }
        self.file(format!("{HEADER}{}\nsize {}\n", pointer.sha256, pointer.size), mode)
    }

    /// Gives the user's repository the contents that this run has stored.
    pub(crate) fn hand_over_objects(&self) -> Result<()> {
        let (Some(theirs), ours) = (self.their_objects(), self.dir.join(OURS)) else {
            return Ok(());
        };
        for file in walkdir::WalkDir::new(&ours).min_depth(3).into_iter().flatten() {
            let target = theirs.join(file.path().strip_prefix(&ours).unwrap_or(file.path()));
            if !target.exists() {
                copy_whole(file.path(), &target)?;
            }
        }
        Ok(())
    }
}
