//! Finds what a snapshot of the user's working tree must leave out, and notices if it is worked on.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::left_out::{LeftOut, Reason};
use countersign_core::text::document;
use countersign_core::{Digest, Error, IoContext, Oid, Result};

use crate::files::write;
use crate::git::{index_line, path, records};
use crate::secrets::{assigns_secret, holds_secret, max_bytes};
use crate::snapshot::Tree;
use crate::source::{Repository, Tracked};
use crate::{Mode, Pointer, Store, is_source_code, looks_like_secret};

/// The store's file with a digest of each left-out file, as it was when the base was taken.
const DIGESTS: &str = "left-out.json";

/// Who gets to read a snapshot.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// It may reach a model or a commit, so secrets and hidden edits are left out.
    Models,
    /// Only commands on this machine run on it.
    ThisMachine,
}

pub(crate) struct Omission {
    pub(crate) full_path: PathBuf,
    pub(crate) reason: Reason,
}

/// The user's working tree, as far as models may see it.
pub struct Snapshot {
    pub tree: Oid,
    pub left_out: Vec<LeftOut>,
}

/// Why an untracked file must be left out, if it must. `path` is from `root`.
pub(crate) fn reason_to_leave_out(root: &Path, path: &Path) -> Result<Option<Reason>> {
    if looks_like_secret(path) {
        return Ok(Some(Reason::SecretName));
    }
    let file = root.join(path);
    let read = || {
        let found = file.symlink_metadata()?;
        Ok::<_, std::io::Error>(if !found.is_file() {
            None
        } else if found.len() > max_bytes() {
            Some(Reason::Large)
        } else {
            let contents = fs::read(&file)?;
            (holds_secret(&contents) || assigns_secret(path, &contents))
                .then_some(Reason::SecretContent)
        })
    };
    match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        reason => reason.at("read", &file),
    }
}

impl Tree<'_> {
    /// Those of the `flagged` files that differ from the user's index. None of them is stored.
    pub(crate) fn hidden_edits(
        &self,
        tracked: &Tracked,
        flagged: &[&PathBuf],
    ) -> Result<Vec<PathBuf>> {
        if flagged.is_empty() {
            return Ok(Vec::new());
        }
        let few = Tree { index: &self.index.with_extension("flagged"), ..*self };
        let lines = flagged.iter().map(|file| {
            let entry = &tracked.flagged[*file];
            index_line(entry.mode.octal(), entry.oid.as_str(), file)
        });
        few.git(["update-index", "-z", "--index-info"]).paths(lines).run()?;
        few.refresh()?;
        let stale = few.stale()?;
        let large = self.store.in_lfs(stale.iter())?;
        let mut edited = Vec::new();
        for file in stale {
            if !large.contains(&file)
                || !self.holds_lfs_object(&file, &tracked.flagged[&file].oid)?
            {
                edited.push(file);
            }
        }
        Ok(edited)
    }

    /// Whether the file has the contents that the stored `pointer` names.
    fn holds_lfs_object(&self, file: &Path, pointer: &Oid) -> Result<bool> {
        let stored = self.store.blobs([pointer].into_iter(), usize::MAX)?;
        let Some(named) = Pointer::parse(&stored[pointer]) else { return Ok(false) };
        Ok(Pointer::of(&self.dir.join(file)).is_ok_and(|found| found.sha256 == named.sha256))
    }
}

impl Repository<'_> {
    pub(crate) fn is_sparse(&self) -> Result<bool> {
        let setting = self.ask(&["config", "--type=bool", "--get", "core.sparseCheckout"])?;
        Ok(setting.as_deref() == Some("true"))
    }

    /// Those of the tracked `files` that `git status` would show as edited and not staged.
    pub(crate) fn modified(&self, files: &[&PathBuf]) -> Result<Vec<PathBuf>> {
        let mut modified = Vec::new();
        for some in files.chunks(500) {
            let call = self.git.user(self.root).args(["ls-files", "-z", "--modified", "--"]);
            modified.extend(call.args(some).list()?);
        }
        modified.dedup();
        Ok(modified)
    }

    /// The submodules that are checked out, and are not at the commit that is staged for them.
    pub(crate) fn edited_submodules(&self, tracked: &Tracked) -> Result<Vec<PathBuf>> {
        let mut edited = Vec::new();
        for (folder, commit) in &tracked.submodules {
            let root = self.root.join(folder);
            let module = Repository { git: self.git, root: &root };
            if root.join(".git").exists()
                && (module.head()?.as_ref() != Some(commit) || !module.uncommitted()?.is_empty())
            {
                edited.push(folder.clone());
            }
        }
        Ok(edited)
    }

    /// The edited files, and the untracked ones that are source code.
    fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        let status = ["status", "--porcelain", "-z", "-uall", "--no-renames"];
        let status = self.git.user(self.root).args(status).run()?;
        let mut files = Vec::new();
        for record in records(&status) {
            let file = path(record.get(3..).unwrap_or_default());
            if !record.starts_with(b"??") || is_source_code(&file) {
                files.push(file);
            }
        }
        Ok(files)
    }
}

impl Store {
    /// For the user, and so without the files that `.worktreeinclude` lends to the copies.
    pub(crate) fn describe(&self, omissions: &[Omission], included: &[PathBuf]) -> Vec<LeftOut> {
        let withheld = omissions.iter().filter(|file| !included.contains(&file.full_path));
        withheld.map(|file| LeftOut::new(&self.relative(&file.full_path), file.reason)).collect()
    }

    /// Notes how the files stand, so that [`snapshot_source`](Self::snapshot_source) can tell
    /// later work from what the user had before.
    pub(crate) fn remember(&self, omissions: &[Omission]) -> Result<()> {
        let mut digests = BTreeMap::new();
        for file in omissions {
            digests.insert(file.full_path.to_string_lossy(), self.digest_of(file)?);
        }
        write(&self.dir.join(DIGESTS), document(&digests))
    }

    fn digest_of(&self, omission: &Omission) -> Result<Digest> {
        let place = self.source.root.join(&omission.full_path);
        let mut state = String::new();
        if omission.reason == Reason::Submodule {
            let module = Repository { git: &self.git, root: &place };
            state += &format!("{:?}", module.head()?);
            for file in module.uncommitted()? {
                state += &format!("{file:?} {}", state_of(&place.join(&file)));
            }
        } else {
            state += &state_of(&place);
        }
        Ok(Digest::of(state))
    }
}

/// A text that changes when the file does. A very large file is not read.
fn state_of(file: &Path) -> String {
    let read = || {
        let found = file.symlink_metadata()?;
        Ok::<_, std::io::Error>(if found.is_symlink() {
            format!("{:?}", fs::read_link(file)?)
        } else if found.is_file() && found.len() <= max_bytes() {
            Pointer::of(file)?.sha256.to_string()
        } else {
            format!("{} {:?}", found.len(), found.modified()?)
        })
    };
    read().unwrap_or_else(|error| error.kind().to_string())
}

/// The user's working tree as it stands now, with the work of a worker who edits in place.
///
/// Refuses if some of that work would have to be left out: the gates could not judge it.
pub fn snapshot_working_tree(store: &Store, base: &Base) -> Result<Snapshot> {
    let scratch = store.scratch()?;
    let index = scratch.path().join("index");
    let working = store.working_tree(&index, &|_| true)?;
    // Without the record, every file counts as changed.
    let recorded = fs::read(store.dir.join(DIGESTS)).unwrap_or_default();
    let at_start: BTreeMap<String, Digest> = serde_json::from_slice(&recorded).unwrap_or_default();
    for file in &working.left_out {
        let path = store.relative(&file.full_path);
        let is_work = file.reason.is_edit()
            || is_source_code(&path)
            || store.entry(&base.tree, &path)?.is_some_and(|it| it.mode != Mode::Submodule);
        let before = at_start.get(&*file.full_path.to_string_lossy());
        if is_work && before != Some(&store.digest_of(file)?) {
            return Err(Error::invalid(
                format!(
                    "{} has changed since the run began, and cannot be tested or signed: {}",
                    path.display(),
                    file.reason.explanation()
                ),
                format!(
                    "{} Or undo that change. Then run `countersign verify`.",
                    file.reason.way_to_commit(store.source.in_git)
                ),
            ));
        }
    }
    Ok(Snapshot {
        tree: working.tree.snapshot(&working.untracked)?,
        left_out: store.describe(&working.left_out, &base.included),
    })
}
