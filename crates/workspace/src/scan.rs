//! Reads the user's working tree about as fast as `git status`, and sees what that would not show.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Oid, Result};

use crate::files::remove_tree;
use crate::git::{fields, path, records};
use crate::snapshot::Tree;
use crate::source::Repository;
use crate::{Change, Entry, Listing, Mode, Store};

/// Of an ignored folder, only this many entries at its top are looked at.
const MAX_LOOKED_AT: usize = 200;

/// A file whose state `git status` does not show.
pub struct Hidden {
    /// From the top of the tree.
    pub full_path: PathBuf,
    pub by: Hiding,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hiding {
    /// It was edited, and is marked `assume-unchanged` or `skip-worktree`.
    IndexFlag,
    /// An ignore rule that the base does not have.
    NewRule,
    /// Such a rule for its whole folder.
    NewFolderRule,
    /// An ignore rule outside the tree, such as one in `.git/info/exclude`.
    LocalRule,
    OldRule,
}

/// How the working tree differs from HEAD.
pub(crate) struct Scan {
    /// Files that are to be read from the disk.
    changed: Vec<PathBuf>,
    /// What only the index says, such as a submodule's commit.
    edits: BTreeMap<PathBuf, Option<Entry>>,
    pub(crate) hidden: Vec<Hidden>,
}

impl Store {
    /// Makes `index` a copy of the user's without its flags, and gives the files that had one.
    pub(crate) fn unflag(&self, theirs: &Path, index: &Path) -> Result<Vec<PathBuf>> {
        // Git rereads the files that are no older than the index, so its time must stay.
        let time = theirs.metadata().and_then(|found| found.modified());
        let copied = time.and_then(|time| {
            fs::copy(theirs, index).and_then(|_| File::open(index)?.set_modified(time))
        });
        copied.at("copy", theirs)?;
        let tree = Tree { store: self, dir: &self.source.root, index };

        let tags = tree.git(["ls-files", "-z", "-v"]).run()?;
        let is_flagged = |record: &&[u8]| record[0].is_ascii_lowercase() || record[0] == b'S';
        // A sparse checkout leaves files out, and has not deleted them.
        let is_sparse = |record: &&[u8]| {
            record[0].eq_ignore_ascii_case(&b'S')
                && tree.dir.join(path(&record[2..])).symlink_metadata().is_err()
        };
        let flagged: Vec<PathBuf> = records(&tags)
            .filter(is_flagged)
            .filter(|r| !is_sparse(r))
            .map(|r| path(&r[2..]))
            .collect();
        for option in
            ["--no-assume-unchanged", "--no-skip-worktree"].iter().filter(|_| !flagged.is_empty())
        {
            tree.git(["update-index", option, "-z", "--stdin"]).paths(&flagged).run()?;
        }

        Ok(flagged)
    }

    /// For an index that cannot be read as a copy, such as a split one. It costs only time.
    fn rebuild(&self, repository: &Repository, index: &Path) -> Result<Vec<PathBuf>> {
        remove_tree(index)?;
        let tracked = repository.tracked()?;
        let tree = Tree { store: self, dir: &self.source.root, index };
        tree.git(["update-index", "-z", "--index-info"]).paths(tracked.index_info).run()?;
        tree.git(["update-index", "--skip-worktree", "-z", "--stdin"])
            .paths(tracked.sparse)
            .run()?;
        Ok(tracked.flagged.into_keys().collect())
    }

    /// Looks at the working tree through `index`. `flagged` is what [`unflag`](Self::unflag) gave,
    /// unless it failed. No file is stored.
    pub(crate) fn scan(
        &self,
        repository: &Repository,
        index: &Path,
        flagged: Option<Vec<PathBuf>>,
        base: &Listing,
        matters: &dyn Fn(&Path) -> bool,
    ) -> Result<Scan> {
        match flagged.map(|flagged| self.scan_index(index, flagged, base, matters)) {
            Some(Ok(scan)) => Ok(scan),
            Some(Err(_)) | None => {
                self.scan_index(index, self.rebuild(repository, index)?, base, matters)
            }
        }
    }

    fn scan_index(
        &self,
        index: &Path,
        flagged: Vec<PathBuf>,
        base: &Listing,
        matters: &dyn Fn(&Path) -> bool,
    ) -> Result<Scan> {
        let tree = Tree { store: self, dir: &self.source.root, index };
        let status = [
            "status",
            "--porcelain",
            "-z",
            "-uall",
            "--ignored=matching",
            "--no-renames",
            "--ignore-submodules=all",
        ];
        let status = tree.git(status).env("GIT_OPTIONAL_LOCKS", "0").run()?;
        let (mut changed, mut ignored, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        let (mut edits, mut in_folders) =
            (BTreeMap::from_iter(self.staged_submodules(&tree)?), Vec::new());
        for record in records(&status).filter(|record| record.len() > 3) {
            let file = path(&record[3..]);
            match (&record[..2], record.ends_with(b"/")) {
                (b"!!", true) => {
                    let inside = fs::read_dir(tree.dir.join(&file))
                        .into_iter()
                        .flatten()
                        .flatten()
                        .take(MAX_LOOKED_AT);
                    let inside = inside.map(|entry| file.join(entry.file_name()));
                    in_folders.extend(inside.filter(|file| matters(&self.relative(file))));
                }
                (b"!!", false) => {
                    ignored.extend(Some(file).filter(|file| matters(&self.relative(file))))
                }
                (b"D ", _) => drop(edits.insert(file, None)),
                (_, true) => changed.extend(tree.inside_repository(&file)?),
                (_, false) => changed.push(file),
            }
        }
        let edited = flagged.into_iter().filter(|file| changed.contains(file));
        hidden.extend(edited.map(|full_path| Hidden { full_path, by: Hiding::IndexFlag }));
        for (files, in_folder) in [(ignored, false), (in_folders, true)] {
            let found =
                if files.is_empty() { Vec::new() } else { self.blame(&tree, &files, base)? };
            // An ignored folder is mostly a build's output.
            let kept = found.into_iter().filter(|found| !in_folder || found.by == Hiding::NewRule);
            hidden.extend(kept.map(|found| Hidden {
                by: if in_folder { Hiding::NewFolderRule } else { found.by },
                ..found
            }));
        }
        Ok(Scan { changed, edits, hidden })
    }

    /// Stores the working tree, which is `committed` with what the scan found to differ.
    pub(crate) fn tree_from(&self, scan: &Scan, committed: &Oid, index: &Path) -> Result<Oid> {
        let (changed, mut edits) = (scan.changed.clone(), scan.edits.clone());
        let few = Tree { store: self, dir: &self.source.root, index };
        few.update(&changed)?;
        edits.extend(changed.into_iter().map(|file| (file, None)));
        for (words, file) in records(&few.git(["ls-files", "-z", "--stage"]).run()?).map(fields) {
            edits.insert(
                file,
                words.first().zip(words.get(1)).and_then(|(mode, oid)| Entry::parse(mode, oid)),
            );
        }
        self.edited(committed, edits.into_iter().collect())
    }

    /// `status` is told to leave submodules alone, as it would run git inside them.
    fn staged_submodules(&self, tree: &Tree) -> Result<Vec<(PathBuf, Option<Entry>)>> {
        if !tree.dir.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let staged = self
            .parse_changes(&tree.git(["diff-index", "--cached", "-z", "HEAD"]).run()?)
            .into_iter();
        let is_submodule = |change: &Change| {
            change.old.iter().chain(&change.new).any(|entry| entry.mode == Mode::Submodule)
        };
        Ok(staged.filter(is_submodule).map(|change| (change.full_path, change.new)).collect())
    }

    /// Finds the rule that ignores each of these files.
    fn blame(&self, tree: &Tree, ignored: &[PathBuf], base: &Listing) -> Result<Vec<Hidden>> {
        let check = tree
            .git(["check-ignore", "-z", "-v", "--stdin", "--no-index"])
            .env("GIT_LITERAL_PATHSPECS", "0");
        let answers =
            check.paths(ignored.iter().map(|file| Path::new(".").join(file))).attempt()?;
        let answers = answers.stdout.bytes();
        let old_rules = self.read(base.select(|path, _| path.ends_with(b".gitignore")))?;
        let judge = |[source, _, rule, file]: &[&[u8]; 4]| {
            let source = path(source);
            let has_rule = |text: &Vec<u8>| {
                text.split(|byte| *byte == b'\n').any(|line| line.trim_ascii() == rule.trim_ascii())
            };
            let by = match old_rules.iter().find(|(old, _)| *old == source) {
                Some((_, text)) if has_rule(text) => Hiding::OldRule,
                _ if source.ends_with(".gitignore") => Hiding::NewRule,
                _ => Hiding::LocalRule,
            };
            Hidden { full_path: path(file).components().skip(1).collect(), by }
        };
        Ok(records(&answers).collect::<Vec<_>>().as_chunks().0.iter().map(judge).collect())
    }
}
