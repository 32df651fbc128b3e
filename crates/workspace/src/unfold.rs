//! A tree holds only references to submodules and LFS files. A copy holds the tree unfolded, with
//! their contents in place, and its snapshots are folded again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Oid, Result};

use crate::files::{remove_tree, write};
use crate::git::{fields, records};
use crate::lfs::Pointer;
use crate::source::Repository;
use crate::{Entry, Mode, Store};

/// The store's second folder of objects, for LFS contents. It is no evidence, and can be emptied.
pub(crate) const UNFOLDED: &str = "unfolded";

impl Repository<'_> {
    /// The object folders of the submodules that are checked out, at any depth. `notes` gets what
    /// the copies will lack.
    pub(crate) fn submodules(&self, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        if !self.root.join(".gitmodules").exists() {
            return Ok(folders);
        }
        let listing = self.git.user(self.root).args(["ls-files", "-z", "--stage"]).run()?;
        for (_, path) in records(&listing)
            .map(fields)
            .filter(|(words, _)| words.first() == Some(&Mode::Submodule.octal()))
        {
            let root = self.root.join(path);
            if !root.join(".git").exists() {
                notes.push(format!(
                    "The submodule {} is not checked out, so it is empty in the copies.",
                    root.display()
                ));
                continue;
            }
            let module = Repository { git: self.git, root: &root };
            folders.push(countersign_sandbox::real_path(&module.layout()?.objects));
            folders.extend(module.submodules(notes)?);
        }
        Ok(folders)
    }
}

impl Store {
    pub fn has_placeholders(&self) -> bool {
        self.dir.join(UNFOLDED).exists()
    }

    /// Frees the space of what was unfolded. No copy may still hold it.
    pub fn forget_expanded(&self) -> Result<()> {
        let mut entries = fs::read_dir(self.dir.join(UNFOLDED)).into_iter().flatten().flatten();
        remove_tree(&self.dir.join(UNFOLDED).join("known"))?;
        entries.try_for_each(|entry| remove_tree(&entry.path()))
    }

    /// What is not on this machine stays a reference.
    pub(crate) fn unfold(&self, tree: &Oid) -> Result<Oid> {
        self.unfold_within(tree, true)
    }

    fn unfold_within(&self, tree: &Oid, is_top: bool) -> Result<Oid> {
        let listing = self.git(["ls-tree", "-r", "-z", "-l", tree.as_str()]).run()?;
        let (mut edits, mut small) = (Vec::new(), BTreeMap::new());
        for (words, path) in records(&listing).map(fields) {
            let [mode, _, oid, size] = words[..] else { continue };
            match Entry::parse(mode, oid) {
                Some(Entry { mode: Mode::Submodule, oid }) => {
                    if let Ok(inner) = self.tree_of(&oid) {
                        edits.push((
                            path,
                            Some(Entry {
                                mode: Mode::Folder,
                                oid: self.unfold_within(&inner, false)?,
                            }),
                        ));
                    }
                }
                Some(entry)
                    if is_top
                        && entry.mode.is_file()
                        && size.parse().is_ok_and(|size| Pointer::LENGTHS.contains(&size)) =>
                {
                    small.insert(path, entry);
                }
                _ => {}
            }
        }
        let large = self.in_lfs(small.keys())?;
        small.retain(|path, _| large.contains(path));
        let blobs = self.blobs(small.values().map(|entry| &entry.oid), usize::MAX)?;
        for (path, entry) in small {
            let pointer = blobs.get(&entry.oid).and_then(|bytes| Pointer::parse(bytes));
            if let Some((file, pointer)) =
                pointer.and_then(|pointer| Some((self.object(&pointer)?, pointer)))
            {
                edits.push((path, Some(Entry { oid: self.blob_of(&file, &pointer)?, ..entry })));
            }
        }
        self.edited(tree, edits)
    }

    fn blob_of(&self, file: &Path, pointer: &Pointer) -> Result<Oid> {
        let objects = self.dir.join(UNFOLDED);
        let known = objects.join("known").join(pointer.sha256.as_str());
        if let Some(oid) = fs::read_to_string(&known).ok().and_then(|text| text.parse().ok()) {
            return Ok(oid);
        }
        let store =
            self.git(["-c", "core.compression=0", "hash-object", "-w", "--no-filters", "--"]);
        let oid = store.args([file]).env("GIT_OBJECT_DIRECTORY", objects).oid()?;
        write(&known, oid.as_str()).map(|()| oid)
    }

    /// `tree`, with the changes that made `now` of its `unfolded` form. `dir` holds `now`.
    pub(crate) fn fold(&self, tree: &Oid, unfolded: &Oid, now: &Oid, dir: &Path) -> Result<Oid> {
        let changes = self.changed(unfolded, now)?;
        let large = self.in_lfs(changes.iter().map(|change| &change.full_path))?;
        let modules = self
            .changed(unfolded, tree)?
            .into_iter()
            .filter(|it| it.new.as_ref().is_some_and(|entry| entry.mode == Mode::Submodule));
        let modules: BTreeSet<PathBuf> = modules.map(|it| it.full_path).collect();
        let (mut edits, mut edited_modules) = (Vec::new(), BTreeSet::new());
        for change in changes {
            let path = change.full_path;
            match (path.ancestors().skip(1).find_map(|above| modules.get(above)), change.new) {
                (Some(module), _) => drop(edited_modules.insert(module)),
                (None, Some(entry)) if entry.mode.is_file() && large.contains(&path) => {
                    let pointer = self.clean(&dir.join(&path), entry.mode, true)?;
                    edits.push((path, Some(pointer)));
                }
                (None, entry) => edits.push((path, entry)),
            }
        }
        // An edited submodule gets a commit, so that the work is kept and the gates see it.
        for module in edited_modules {
            let found =
                self.git(["ls-tree", "-z", "-d", now.as_str(), "--"]).args([module]).run()?;
            let inner = fields(&found)
                .0
                .get(2)
                .map(|oid| self.commit_for(module, &oid.parse()?))
                .transpose()?;
            edits.push((module.clone(), inner.map(|oid| Entry { mode: Mode::Submodule, oid })));
        }
        self.edited(tree, edits)
    }

    /// The base's own commit if the submodule has been put back, or else a new one.
    fn commit_for(&self, module: &Path, files: &Oid) -> Result<Oid> {
        let found = self.git(["ls-tree", "-z", "refs/heads/base", "--"]).args([module]).run()?;
        let original = fields(&found).0.get(2).and_then(|oid| oid.parse::<Oid>().ok());
        let holds_them = |commit: &Oid| {
            self.tree_of(commit)
                .and_then(|tree| self.unfold_within(&tree, false))
                .is_ok_and(|tree| tree == *files)
        };
        if let Some(original) = original.filter(holds_them) {
            return Ok(original);
        }
        let commit = self.fixed_commit(files, None)?;
        self.git(["update-ref", &format!("refs/submodules/{commit}"), commit.as_str()])
            .run()
            .map(|_| commit)
    }

    /// The same commit whenever it is made.
    pub(crate) fn fixed_commit(&self, tree: &Oid, parent: Option<&Oid>) -> Result<Oid> {
        let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
        let who = "Countersign <countersign@localhost> 0 +0000";
        let text = format!(
            "tree {tree}\n{parent}author {who}\ncommitter {who}\n\nWith submodules and large files in place\n"
        );
        self.git(["hash-object", "-w", "-t", "commit", "--stdin"]).input(text).oid()
    }

    /// Gives the lines for `objects/info/alternates`.
    pub(crate) fn prepare_unfolding(&self, modules: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        if modules.is_empty() && !self.uses_lfs() {
            return Ok(modules);
        }
        let folder = self.dir.join(UNFOLDED);
        fs::create_dir_all(&folder).at("create", &folder)?;
        Ok([modules, vec![Path::new("..").join(UNFOLDED)]].concat())
    }
}
