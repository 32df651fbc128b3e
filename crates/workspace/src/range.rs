//! Takes a finished change from the user's repository: a branch, a range or the working tree.

use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::{Code, Error, Oid, Result};

use crate::attributes::pinned;
use crate::files::write;
use crate::snapshot::Tree;
use crate::source::Repository;
use crate::{Audience, Hidden, Listing, Store, both};

/// Where the branch that others are merged into may be. A remote's comes first: commits that are
/// on the local one alone are then a part of the change.
const DEFAULT_BRANCHES: [&str; 7] = [
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
    "refs/heads/trunk",
    "refs/heads/develop",
];

#[derive(Clone)]
pub struct Range {
    /// By default, the default branch.
    pub base: Option<String>,
    /// By default, the working tree.
    pub head: Option<String>,
    /// Compare with the base itself, and not with the merge base.
    pub exact: bool,
    /// Believe the user's index about the files whose size and times are as it recorded them.
    pub quick: bool,
}

pub struct Compared {
    pub base: Base,
    /// What the base was called.
    pub base_name: String,
    pub base_files: Listing,
    pub tree: Oid,
    /// `None` for a working tree that has uncommitted changes.
    pub commit: Option<Oid>,
    pub hidden: Vec<Hidden>,
}

impl Repository<'_> {
    pub(crate) fn resolve(&self, name: &str) -> Result<Oid> {
        let found = self.ask(&[
            "rev-parse",
            "-q",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])?;
        let hint = match name {
            "HEAD" => "Make a first commit to compare with.",
            _ => "Check its name. In a shallow clone, fetch it first.",
        };
        found
            .ok_or_else(|| {
                Error::invalid(format!("`{name}` is no commit of this repository"), hint)
            })?
            .parse()
    }

    /// The branch that changes are merged into, or `HEAD` if the repository has no other.
    pub(crate) fn default_branch(&self) -> Result<String> {
        let refs =
            self.ask(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"])?;
        let refs: Vec<&str> = refs.iter().flat_map(|refs| refs.lines()).collect();
        let target = self
            .git
            .host()
            .var("GITHUB_BASE_REF")
            .or(self.git.host().var("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"));
        let known = DEFAULT_BRANCHES.iter().find(|name| refs.contains(name));
        match (target, known) {
            // In full, as a tag of the same name would come first.
            (Some(target), _) => Ok(format!("refs/remotes/origin/{}", target.to_string_lossy())),
            (_, Some(name)) => Ok((*name).to_owned()),
            _ if refs.len() <= 1 => Ok("HEAD".to_owned()),
            _ => Err(Error::invalid(
                "there is no branch called main or master to compare with",
                "Name the base with --base. In a shallow clone, fetch it first.",
            )),
        }
    }

    /// The base's name, its commit and that of the head.
    fn ends(&self, range: &Range) -> Result<(String, Oid, Oid)> {
        let head = self.resolve(range.head.as_deref().unwrap_or("HEAD"))?;
        let name = range.base.clone().map_or_else(|| self.default_branch(), Ok)?;
        let mut base = self.resolve(&name)?;
        if !range.exact && base != head {
            base = self.merge_base(&base, &head, &name)?;
        }
        Ok((name, base, head))
    }

    fn merge_base(&self, base: &Oid, head: &Oid, name: &str) -> Result<Oid> {
        let found = self.ask(&["merge-base", base.as_str(), head.as_str()])?;
        let hint = "In a shallow clone, run `git fetch --unshallow`. Or pass --exact-base.";
        let none = || {
            Error::new(Code::Git, format!("the change and `{name}` have no commit in common"), hint)
        };
        found.ok_or_else(none)?.parse()
    }
}

impl Store {
    fn pin_attributes_of(&self, files: &Listing) -> Result<()> {
        let wanted =
            |path: &[u8], _| path.ends_with(b"/.gitattributes") || path == b".gitattributes";
        let mut files = self.read(files.select(wanted))?;
        files.sort_by_key(|(path, _)| path.components().count());
        let texts = files.iter().filter_map(|(path, bytes)| {
            Some((path.parent()?, String::from_utf8_lossy(bytes).into_owned()))
        });
        write(&self.dir.join("info/attributes"), pinned(texts))
    }
}

/// Makes the store and takes both sides of `range`. `excluded` is as for
/// [`create`](Store::create), and `matters` picks the ignored files that are worth reporting.
pub fn snapshot_range(
    store: &Store,
    range: &Range,
    excluded: &[PathBuf],
    audience: Audience,
    matters: &dyn Fn(&Path) -> bool,
) -> Result<Compared> {
    let repository = store.repository().ok_or_else(|| {
        let message = format!("{} is not in a git repository", store.source.root.display());
        Error::invalid(message, "Run this in the repository whose change is to be checked.")
    })?;
    let (ends, layout) = both(
        || repository.ends(range),
        || repository.layout().and_then(|it| store.initialise(Some(&it), excluded).map(|_| it)),
    );
    let ((base_name, commit, head), layout) = (ends?, layout?);
    write(&store.dir.join("refs/heads/base"), format!("{commit}\n"))?;
    write(&store.dir.join("HEAD"), format!("{head}\n"))?;
    let scratch = store.scratch()?;
    let index = scratch.path().join("index");
    let (base_files, (flagged, committed)) = both(
        || store.listing(&commit),
        || {
            let flagged = range.head.is_none().then(|| store.unflag(&layout.index, &index).ok());
            (flagged.flatten(), store.tree_of(&head))
        },
    );
    let (base_files, committed) = (base_files?, committed?);
    store.pin_attributes_of(&base_files)?;
    let (mut tree, mut hidden, mut left_out) = (committed.clone(), Vec::new(), Vec::new());
    if range.head.is_none() {
        let scan = store.scan(&repository, &index, flagged, &base_files, matters)?;
        let index = scratch.path().join("working");
        if range.quick && audience == Audience::ThisMachine {
            tree = store.tree_from(&scan, &committed, &index)?;
        } else {
            let working = store.working_tree(&index, &|_| audience == Audience::Models)?;
            tree = working.tree.snapshot(&working.untracked)?;
            left_out = working.left_out;
        }
        hidden = scan.hidden;
        hidden.retain(|file| !left_out.iter().any(|other| other.full_path == file.full_path));
    }
    let (mut borrowed, mut included) = (Vec::new(), Vec::new());
    if !range.quick {
        let working =
            Tree { store: store, dir: &store.source.root, index: &scratch.path().join("tracked") };
        working.git(["read-tree", tree.as_str()]).run()?;
        borrowed = store.dependency_folders(&working)?;
        let list =
            store.read(base_files.select(|path, _| path == crate::included::LIST.as_bytes()))?;
        included = working.included(
            list.into_iter().next().map(|(_, patterns)| patterns),
            excluded,
            &left_out,
        )?;
    }
    let base_tree = if commit == head { committed.clone() } else { store.tree_of(&commit)? };
    let base = Base {
        head: Some(commit.clone()),
        tree: base_tree,
        commit,
        borrowed,
        left_out: store.describe(&left_out, &included),
        included,
        uncommitted: Vec::new(),
    };
    let commit = (tree == committed).then_some(head);
    Ok(Compared { base, base_name, base_files, tree, commit, hidden })
}
