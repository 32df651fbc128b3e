//! Reads the user's working tree, and sets a new store up by that tree's rules.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::left_out::Reason;
use countersign_core::text::list;
use countersign_core::{IoContext, Oid, Result};

use crate::attributes::{anchored, pinned};
use crate::files::{lines, write};
use crate::git::index_line;
use crate::left_out::{Audience, Omission, reason_to_leave_out};
use crate::snapshot::Tree;
use crate::source::{Layout, Repository, Tracked};
use crate::{Mode, Store, dependencies, included, lfs};

/// The store's file that lists the repository's other working trees.
const CHECKOUTS: &str = "checkouts";
/// What tests and agents leave behind, in a project that does not ignore it itself.
const LITTER: &str = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.DS_Store\n.aider.chat.history.md\n.aider.input.history\n.aider.tags.cache.*\n";

/// The user's working tree as a run found it.
pub struct BaseSnapshot {
    pub base: Base,
    /// Files that git does not track, and that the models will see.
    pub untracked: Vec<PathBuf>,
    /// What the user should know about the copies.
    pub warnings: Vec<String>,
}

pub(crate) struct Working<'a> {
    pub(crate) tree: Tree<'a>,
    pub(crate) untracked: Vec<PathBuf>,
    /// Files that a git filter, such as git-crypt, turns into something else when they are
    /// committed. They are taken as git stores them, so that no secret is committed in clear.
    pub(crate) filtered: BTreeSet<PathBuf>,
    /// What the index lacks, or has as the user's index does and not as it is on the disk.
    pub(crate) left_out: Vec<Omission>,
}

impl Store {
    /// Makes the store and takes the base. `excluded` are paths that must stay out of every
    /// snapshot, should they lie in the working tree.
    pub fn create(&self, excluded: &[PathBuf], audience: Audience) -> Result<BaseSnapshot> {
        let repository = self.repository();
        let layout = repository.as_ref().map(Repository::layout).transpose()?;
        let mut warnings = self.initialise(layout.as_ref(), excluded)?;
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let Working { tree: working, untracked, left_out, filtered } =
            self.working_tree(&index, &|_| audience == Audience::Models)?;
        self.remember(&left_out)?;
        self.pin_attributes(&working, &untracked, layout.as_ref())?;
        let tree = working.snapshot(&untracked)?;
        let head = repository.as_ref().map(Repository::head).transpose()?.flatten();
        let commit = match &head {
            Some(head) if self.tree_of(head)? == tree => head.clone(),
            _ => self.commit(&tree, head.as_ref(), "Uncommitted changes at the start of a run")?,
        };
        self.git(["update-ref", "refs/heads/base", commit.as_str()]).run()?;
        self.git(["symbolic-ref", "HEAD", "refs/heads/base"]).run()?;
        let borrowed = self.dependency_folders(&working)?;
        let patterns = fs::read(working.dir.join(included::LIST)).ok();
        let included = working.included(patterns, excluded, &left_out)?;
        let left_out = self.describe(&left_out, &included);
        let uncommitted = self.uncommitted(head.as_ref(), &commit)?;
        let base = Base { head, commit, tree, borrowed, included, left_out, uncommitted };
        self.copy_objects(&base.commit, &base)?;
        if !filtered.is_empty() {
            let files = list(filtered.iter().map(|file| file.display()), 10);
            warnings.push(format!(
                "These have a git filter, and are taken as git last stored them: {files}"
            ));
        }
        Ok(BaseSnapshot { base, untracked, warnings })
    }

    /// The files in which the base `commit` differs from the user's `head`.
    fn uncommitted(&self, head: Option<&Oid>, commit: &Oid) -> Result<Vec<String>> {
        let files = match head {
            Some(head) if head == commit => Vec::new(),
            Some(head) => self.changed(head, commit)?.into_iter().map(|it| it.full_path).collect(),
            None if self.source.in_git => self.files(commit)?,
            None => Vec::new(),
        };
        Ok(files.iter().map(|file| self.relative(file).display().to_string()).collect())
    }

    /// Every working tree of the user's repository. Each holds code that is not the candidate.
    pub fn checkouts(&self) -> Vec<PathBuf> {
        let others = fs::read_to_string(self.dir.join(CHECKOUTS)).unwrap_or_default();
        others.lines().map(PathBuf::from).chain([self.source.root.clone()]).collect()
    }

    /// Gives warnings.
    pub(crate) fn initialise(
        &self,
        layout: Option<&Layout>,
        excluded: &[PathBuf],
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let format =
            format!("--object-format={}", layout.map_or("sha1", |layout| &layout.object_format));
        let init = ["init", "-q", "--bare", "--template=", &format];
        self.git.isolated(&self.dir, &self.source.root).args(init).run()?;

        let mut excludes = LITTER.to_owned();
        excludes.extend(dependencies::FOLDERS.map(|name| format!("{name}/\n")));
        let projects = self.source.prefix.ancestors().map(|folder| self.source.root.join(folder));
        let targets =
            projects.filter(|dir| dir.join("Cargo.toml").exists()).map(|dir| dir.join("target"));
        let mut excludes = excludes.into_bytes();
        let mut settings = String::from("[core]\nquotePath = false\nsafecrlf = false\n");
        if let Some((repository, layout)) = self.repository().zip(layout) {
            excludes.extend(repository.excludes(layout)?);
            self.note_lfs(&repository, layout)?;
            write(&self.dir.join(CHECKOUTS), lines(repository.other_checkouts()?))?;
            let more = self.prepare_unfolding(repository.submodules(&mut warnings)?)?;
            write(
                &self.dir.join("objects/info/alternates"),
                lines([&layout.objects].into_iter().chain(&more)),
            )?;
            if let Ok(shallow) = fs::read(&layout.shallow) {
                write(&self.dir.join("shallow"), shallow)?;
            }
            for key in ["autocrlf", "eol", "filemode"] {
                let plain = layout
                    .settings
                    .get(key)
                    .filter(|value| value.chars().all(char::is_alphanumeric));
                settings.extend(plain.map(|value| format!("{key} = {value}\n")));
            }
        }
        for folder in excluded.iter().cloned().chain(targets) {
            let folder = folder.canonicalize().unwrap_or(folder);
            if let Ok(inside) = folder.strip_prefix(&self.source.root) {
                excludes.extend(format!("\n{}", anchored(inside)).bytes());
            }
        }
        write(&self.dir.join("info/exclude"), excludes)?;
        let config = self.dir.join("config");
        write(&config, fs::read_to_string(&config).at("read", &config)? + &settings)?;
        Ok(warnings)
    }

    fn pin_attributes(
        &self,
        working: &Tree,
        untracked: &[PathBuf],
        layout: Option<&Layout>,
    ) -> Result<()> {
        let tracked = working.git(["ls-files", "-z"]).list()?;
        let mut files: Vec<_> = tracked
            .iter()
            .chain(untracked)
            .filter(|path| path.ends_with(".gitattributes"))
            .collect();
        files.sort_by_key(|path| path.components().count());
        let read = |path: &Path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
        let in_tree = files.iter().filter_map(|p| Some((p.parent()?, read(&working.dir.join(p))?)));
        let own =
            layout.and_then(|layout| Some((Path::new(""), read(&layout.info.join("attributes"))?)));
        write(&self.dir.join("info/attributes"), pinned(in_tree.chain(own)))
    }

    pub(crate) fn dependency_folders(&self, working: &Tree) -> Result<Vec<PathBuf>> {
        let ignored =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let folders = working.git(ignored).list()?.into_iter().filter(|path| {
            dependencies::FOLDERS.iter().any(|name| path.ends_with(name))
                && path.to_str().is_some()
                && working.dir.join(path).is_dir()
        });
        Ok(folders.map(|path| path.components().collect()).collect())
    }

    /// The user's working tree, through a new index that tracks what theirs does. Among the paths
    /// that are `screened`, secrets, very large files and hidden edits are left out.
    pub(crate) fn working_tree<'a>(
        &'a self,
        index: &'a Path,
        screened: &dyn Fn(&Path) -> bool,
    ) -> Result<Working<'a>> {
        let tree = Tree { store: self, dir: &self.source.root, index };
        let repository = self.repository();
        let mut tracked = Tracked::default();
        if let Some(repository) = &repository {
            tracked = repository.tracked()?;
            for file in repository.intended_to_add(&tracked)? {
                if screened(&file) && reason_to_leave_out(tree.dir, &file)?.is_some() {
                    tracked.forget(&file);
                }
            }
            tree.git(["update-index", "-z", "--index-info"]).paths(&tracked.index_info).run()?;
        }
        let (mut untracked, mut left_out) = (Vec::new(), Vec::new());
        for file in tree.untracked()? {
            let reason = if screened(&file) { reason_to_leave_out(tree.dir, &file)? } else { None };
            match reason {
                Some(reason) => left_out.push(Omission { full_path: file, reason }),
                None => untracked.push(file),
            }
        }
        let mut working = Working { tree, untracked, filtered: BTreeSet::new(), left_out };
        if let Some(repository) = repository {
            self.take_as_stored(&repository, &tracked, &mut working, screened)?;
        }
        Ok(working)
    }

    /// Marks the files that are to be taken from the index, and not from the disk.
    fn take_as_stored(
        &self,
        repository: &Repository,
        tracked: &Tracked,
        working: &mut Working,
        screened: &dyn Fn(&Path) -> bool,
    ) -> Result<()> {
        let Working { tree, untracked, filtered, left_out } = working;
        let mut leave_out = |files: &[PathBuf], reason| {
            left_out.extend(files.iter().map(|file| Omission { full_path: file.clone(), reason }));
        };
        let drivers = repository.filtered(tracked.paths.iter().chain(&*untracked))?;
        let is_large = |file: &PathBuf| drivers.get(file).is_some_and(|it| it == lfs::DRIVER);
        *filtered = drivers.keys().filter(|file| !is_large(file)).cloned().collect();
        let (new_large, new_filtered): (Vec<_>, Vec<_>) =
            untracked.extract_if(.., |file| drivers.contains_key(file)).partition(is_large);
        let old_filtered: Vec<_> =
            tracked.paths.iter().filter(|it| filtered.contains(*it)).collect();
        leave_out(&new_filtered, Reason::Filtered);
        leave_out(&repository.modified(&old_filtered)?, Reason::Filtered);
        leave_out(&repository.edited_submodules(tracked)?, Reason::Submodule);

        let flagged = tracked.flagged.keys().filter(|it| screened(it) && !filtered.contains(*it));
        let flagged: Vec<&PathBuf> = flagged.collect();
        leave_out(&tree.hidden_edits(tracked, &flagged)?, Reason::HiddenEdit);
        if !tracked.sparse.is_empty() && !repository.is_sparse()? {
            let deleted: Vec<_> =
                tracked.sparse.iter().filter(|it| screened(it)).cloned().collect();
            leave_out(&deleted, Reason::HiddenEdit);
        }

        let with_driver = tracked.paths.iter().filter(|file| drivers.contains_key(*file));
        let mut as_stored: BTreeSet<PathBuf> =
            with_driver.chain(&tracked.sparse).chain(flagged).cloned().collect();
        if drivers.keys().any(is_large) {
            let edited = ["diff-files", "-z", "--name-only", "--ignore-submodules=all"];
            let mut files = self.git.user(tree.dir).args(edited).list()?;
            files.extend(new_large);
            files.extend(tracked.flagged.keys().filter(|file| !screened(file)).cloned());
            for file in files.into_iter().filter(is_large) {
                if self.stage_large(tree, &file)? {
                    as_stored.insert(file);
                } else {
                    as_stored.remove(&file);
                }
            }
        }
        if !as_stored.is_empty() {
            tree.git(["update-index", "--skip-worktree", "-z", "--stdin"])
                .paths(as_stored)
                .run()?;
        }
        Ok(())
    }

    /// Puts an LFS file's pointer into the index. `false` if there is no such ordinary file.
    fn stage_large(&self, tree: &Tree, path: &Path) -> Result<bool> {
        let file = tree.dir.join(path);
        let Some(found) = file.symlink_metadata().ok().filter(|found| found.is_file()) else {
            return Ok(false);
        };
        let mode =
            if found.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
        let line = index_line(mode.octal(), self.clean(&file, mode, false)?.oid.as_str(), path);
        tree.git(["update-index", "-z", "--index-info"]).paths([line]).run().map(|_| true)
    }
}

/// Makes the base `commit` instead, with the file at `path` from the artifact root replaced.
pub fn rebase_with_file(
    store: &Store,
    base: Base,
    commit: &Oid,
    path: &Path,
    contents: &str,
) -> Result<Base> {
    let tree = store.tree_of(commit)?;
    let file = store.file(
        contents.to_owned(),
        store.entry(&tree, path)?.map_or(Mode::File, |entry| entry.mode),
    )?;
    let tree = store.edited(&tree, vec![(store.source.prefix.join(path), Some(file))])?;
    let base = Base {
        head: Some(commit.clone()),
        commit: store.commit(&tree, Some(commit), "Tick the entry")?,
        tree,
        uncommitted: Vec::new(),
        ..base
    };
    store.git(["update-ref", "refs/heads/base", base.commit.as_str()]).run()?;
    store.copy_objects(&base.commit, &base).map(|()| base)
}
