//! Reads trees, files and changes from the store, without checking anything out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::input::over_limit;
use countersign_core::{Code, Error, IoContext, Oid, Result};
use countersign_sandbox::Ending;
use tracing::debug;

use super::Store;
use crate::changes::{Change, Changes};
use crate::entry::{Entry, Mode};
use crate::git::{GitCommand, failure, fields, path, records};
use crate::lfs::Pointer;
use crate::listing::Listing;
use crate::sparse::AbsentPaths;

impl Store {
    /// Every path in `tree`, from its top.
    pub fn files(&self, tree: &Oid) -> Result<Vec<PathBuf>> {
        Ok(self.listing(tree)?.under(Path::new("")).map(Path::to_owned).collect())
    }

    /// Every file in `tree`, with its mode and id.
    pub fn listing(&self, tree: &Oid) -> Result<Listing> {
        let list = || Ok(Listing::new(self.git(["ls-tree", "-r", "-z", tree.as_str()]).run()?));
        self.listings.get(tree, list)
    }

    /// What `tree` has at `path`, which is relative to the artifact root.
    pub fn entry(&self, tree: &Oid, path: &Path) -> Result<Option<Entry>> {
        let full_path: PathBuf = self.source.prefix.join(path).components().collect();
        let record = self.git(["ls-tree", "-z", tree.as_str(), "--"]).args([full_path]).run()?;
        let [mode, _, oid, ..] = fields(&record).0[..] else { return Ok(None) };
        Ok(Entry::parse(mode, oid))
    }

    /// The contents of these files. Submodules have none, and are left out. So are the files that
    /// a partial clone has not fetched, as they are outside its sparse checkout.
    pub fn read(&self, mut files: Vec<(PathBuf, Entry)>) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        files.retain(|(_, entry)| entry.mode != Mode::Submodule);
        if self.is_partial() {
            let request: String =
                files.iter().map(|(_, entry)| format!("{}\n", entry.oid)).collect();
            let answers = self.git(["cat-file", "--batch-check"]).input(request).run()?;
            let mut answers = answers.split(|byte| *byte == b'\n');
            files.retain(|_| answers.next().is_some_and(|line| !line.ends_with(b" missing")));
        }
        let blobs = self.blobs(files.iter().map(|(_, entry)| &entry.oid), usize::MAX)?;
        let contents = |entry: Entry| blobs.get(&entry.oid).cloned().unwrap_or_default();
        Ok(files.into_iter().map(|(path, entry)| (path, contents(entry))).collect())
    }

    /// The contents of the ordinary file that `tree` has at `path`, from the artifact root. An LFS
    /// pointer is followed if its contents are on this machine.
    pub fn contents_of(&self, tree: &Oid, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(entry) = self.entry(tree, path)?.filter(|entry| entry.mode.is_file()) else {
            return Ok(None);
        };
        let Some((_, bytes)) = self.read(vec![(path.to_owned(), entry)])?.pop() else {
            return Ok(None);
        };
        match Pointer::parse(&bytes).and_then(|pointer| self.lfs().find(&pointer)) {
            Some(file) => fs::read(&file).map(Some).at("read", &file),
            None => Ok(Some(bytes)),
        }
    }

    /// The paths, from the top, of the text files in `folders` that hold one of `words`.
    pub fn search(&self, tree: &Oid, words: &[&str], folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let (tree, printed) = self.grep(tree, "-l", words, folders)?;
        // Each record is `TREE:PATH`.
        let paths = records(&printed).filter_map(|record| record.get(tree.as_str().len() + 1..));
        Ok(paths.map(path).collect())
    }

    /// The lines of text files that hold one of `words` as a whole word, each with its file.
    pub fn search_lines(&self, tree: &Oid, words: &[&str]) -> Result<Vec<(PathBuf, String)>> {
        let (tree, printed) = self.grep(tree, "-w", words, &[])?;
        // Each line is `TREE:PATH`, a NUL, and the text.
        let mut lines = Vec::new();
        for line in String::from_utf8_lossy(&printed).lines() {
            if let Some((name, text)) = line.split_once('\0')
                && let Some(file) = name.get(tree.as_str().len() + 1..)
            {
                lines.push((file.into(), text.to_owned()));
            }
        }
        Ok(lines)
    }

    /// What `git grep` prints with `option`, and the tree that it has searched.
    fn grep(
        &self,
        tree: &Oid,
        option: &str,
        words: &[&str],
        folders: &[PathBuf],
    ) -> Result<(Oid, Vec<u8>)> {
        // Only what a sparse checkout has is sure to be on this machine.
        let tree = AbsentPaths::of(self).remove_from(self, tree)?;
        let mut grep = self.git(["grep", option, "-z", "-I", "-F", "-f", "-", tree.as_str(), "--"]);
        // An empty path stands for the top of the tree, and git refuses it.
        if !folders.iter().any(|folder| folder.as_os_str().is_empty()) {
            grep = grep.args(folders);
        }
        let output = grep.input(words.join("\n")).output()?;
        // Git exits with 1 when it has found nothing.
        if !matches!(output.ending, Ending::Exited(0 | 1)) {
            return Err(failure("grep", &output));
        }
        Ok((tree, output.stdout.bytes().into_owned()))
    }

    /// Whether `commit` is `descendant`, or is in its history.
    pub fn is_ancestor(&self, commit: &Oid, descendant: &Oid) -> Result<bool> {
        let query = ["merge-base", "--is-ancestor", commit.as_str(), descendant.as_str()];
        Ok(self.git(query).answer()?.is_some())
    }

    /// The paths at which two trees differ.
    pub fn changed(&self, old: &Oid, new: &Oid) -> Result<Vec<Change>> {
        let raw = self
            .git(["diff-tree", "-r", "-z", "--no-renames", old.as_str(), new.as_str()])
            .run()?;
        Ok(self.parse_changes(&raw))
    }

    /// Reads git's raw diff format, in which `:MODE MODE ID ID STATUS` comes before each path.
    pub(crate) fn parse_changes(&self, raw: &[u8]) -> Vec<Change> {
        let records: Vec<&[u8]> = records(raw).collect();
        let mut changes = Vec::new();
        for [header, name] in records.as_chunks().0 {
            let header = String::from_utf8_lossy(header);
            let words: Vec<&str> = header.trim_start_matches(':').split(' ').collect();
            let side = |index: usize| Entry::parse(words.get(index)?, words.get(index + 2)?);
            let full_path = path(name);
            changes.push(Change {
                path: self.relative(&full_path),
                full_path,
                old: side(0),
                new: side(1),
            });
        }
        changes
    }

    /// The changed files with their contents, and an empty diff. Refuses if they are over `limit`
    /// bytes, on both sides together.
    pub fn contents(&self, old: &Oid, new: &Oid, limit: usize) -> Result<Changes> {
        let list = self.changed(old, new)?;
        let paths: BTreeSet<&Path> = list.iter().map(|change| &*change.full_path).collect();
        self.fetch_files(&[old, new], |file| paths.contains(file))?;
        let sides = list.iter().flat_map(|change| [&change.old, &change.new]).flatten();
        let oids = sides.filter(|entry| entry.mode != Mode::Submodule).map(|entry| &entry.oid);
        let mut blobs = self.blobs(oids, limit)?;
        let mut pointers = BTreeSet::new();
        let mut bytes_left = limit as u64;
        for (oid, bytes) in &mut blobs {
            if let Some(pointer) = Pointer::parse(bytes)
                && let Some(file) = self.lfs().find_in_store(&pointer)
            {
                bytes_left =
                    bytes_left.checked_sub(pointer.size).ok_or_else(|| too_large(limit))?;
                *bytes = fs::read(&file).at("read", &file)?;
                pointers.insert(oid.clone());
            }
        }
        Ok(Changes { list, diff: String::new(), blobs, pointers })
    }

    /// The changed files with their [contents](Self::contents), and the diff.
    pub fn changes(&self, old: &Oid, new: &Oid, limit: usize) -> Result<Changes> {
        let mut changes = self.contents(old, new, limit)?;
        let mut bytes = self.diff_command("--find-renames", old, new).run()?;
        let unshown = changes.list.iter().filter(|change| changes.is_mistaken_for_binary(change));
        let unshown: Vec<&PathBuf> = unshown.map(|change| &change.full_path).collect();
        for paths in unshown.chunks(100) {
            debug!(?paths, "git took these for binary, so their diff is asked for as text");
            bytes.extend(self.diff_command("--text", old, new).args(["--"]).args(paths).run()?);
        }
        // One symbol stands for a whole run of NULs.
        bytes.dedup_by(|byte, previous| *byte == 0 && *previous == 0);
        changes.diff = String::from_utf8_lossy(&bytes).replace('\0', "\u{2400}");
        Ok(changes)
    }

    fn diff_command(&self, option: &str, old: &Oid, new: &Oid) -> GitCommand {
        let mut command =
            self.git(["diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", option]);
        if !self.source.prefix.as_os_str().is_empty() {
            command = command.args([format!("--relative={}/", self.source.prefix.display())]);
        }
        command.args([old.as_str(), new.as_str()])
    }

    /// The contents of these objects. Refuses, before reading any, if they are over `limit` bytes.
    pub(crate) fn blobs<'a>(
        &self,
        oids: impl Iterator<Item = &'a Oid>,
        limit: usize,
    ) -> Result<BTreeMap<Oid, Vec<u8>>> {
        let oids: Vec<&Oid> = oids.collect();
        if oids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let request: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        let missing =
            || Error::new(Code::Git, "a file's contents are missing from git", "Run `git fsck`.");
        let sizes =
            self.git(["cat-file", "--batch-check=%(objectsize)"]).input(request.clone()).run()?;
        let sizes: Result<Vec<usize>, _> =
            String::from_utf8_lossy(&sizes).lines().map(str::parse).collect();
        let sizes = sizes.map_err(|_| missing())?;
        if sizes.iter().sum::<usize>() > limit {
            return Err(too_large(limit));
        }
        // Each object comes as an empty header line, its contents, and a newline.
        let batch = self.git(["cat-file", "--batch="]).input(request).run()?;
        let mut rest = batch.as_slice();
        let mut blobs = BTreeMap::new();
        for (oid, size) in oids.into_iter().zip(sizes) {
            let (object, after) = rest.split_at_checked(size + 2).ok_or_else(missing)?;
            blobs.insert(oid.clone(), object[1..=size].to_vec());
            rest = after;
        }
        Ok(blobs)
    }
}

fn too_large(limit: usize) -> Error {
    over_limit("the size of the changed files", "diff_bytes", limit)
}
