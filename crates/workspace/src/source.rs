//! Finds the user's working tree, and asks their repository about it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::contract::Source;
use countersign_core::{Error, IoContext, Oid, Result};

use crate::git::{Git, failure, fields, index_line, records};
use crate::{Entry, Mode};

/// The folder with the repository's history, which a linked worktree shares.
pub fn history_dir(git: &Git, source: &Source) -> Result<Option<PathBuf>> {
    source.in_git.then(|| Repository { git, root: &source.root }.common_dir()).transpose()
}

/// The working tree that `dir` is in. A folder that is outside git, or that git ignores, is
/// a tree of its own.
pub fn locate(git: &Git, dir: &Path) -> Result<Source> {
    let dir = dir.canonicalize().at("open the artifact root", dir)?;
    if !dir.is_dir() || dir.to_str().is_none() {
        let message = format!("{} is not a folder with a name in UTF-8", dir.display());
        return Err(Error::invalid(message, "Point `artifact_root` at the project's folder."));
    }
    let plain = Source { root: dir.clone(), prefix: PathBuf::new(), in_git: false };
    let top = git.user(&dir).args(["rev-parse", "--show-toplevel"]).attempt()?;
    let source = if top.succeeded() {
        let root = PathBuf::from(top.stdout.text().trim_end_matches('\n'));
        let prefix = dir.strip_prefix(&root).unwrap_or(Path::new("")).to_owned();
        let ignored = git.user(&root).env("GIT_LITERAL_PATHSPECS", "0");
        let ignored = ignored
            .args(["check-ignore", "-q", "-z", "--stdin"])
            .paths([Path::new(".").join(&prefix)]);
        let apart = root != dir && (holds_home(git, &root) || ignored.attempt()?.succeeded());
        if apart { plain } else { Source { root, prefix, in_git: true } }
    } else if top.stderr.text().contains("not a git repository") {
        plain
    } else {
        return Err(failure("rev-parse", &top));
    };
    if !source.in_git && holds_home(git, &source.root) && has_logins(git) {
        let message =
            format!("{} holds your home folder, which would be sent to models", dir.display());
        return Err(Error::invalid(message, "Run this in the project's own folder."));
    }
    Ok(source)
}

fn holds_home(git: &Git, root: &Path) -> bool {
    let home = git.host().home().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| home.starts_with(root))
}

fn has_logins(git: &Git) -> bool {
    let entries = git.host().home().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    entries.into_iter().any(|entry| git.host().hides(&entry.path()))
}

/// The user's repository, which is only ever read, except to add a branch.
pub(crate) struct Repository<'a> {
    pub(crate) git: &'a Git,
    pub(crate) root: &'a Path,
}

/// Where the files of a git directory are, in a linked worktree too, and how it reads files.
pub(crate) struct Layout {
    pub(crate) object_format: String,
    pub(crate) objects: PathBuf,
    pub(crate) index: PathBuf,
    pub(crate) shallow: PathBuf,
    pub(crate) info: PathBuf,
    /// Some keys of the section `core`, in lower case.
    pub(crate) settings: BTreeMap<String, String>,
    pub(crate) has_lfs: bool,
}

/// What the user's index tracks, in the form of `update-index --index-info`.
#[derive(Default)]
pub(crate) struct Tracked {
    pub(crate) index_info: Vec<PathBuf>,
    pub(crate) paths: Vec<PathBuf>,
    /// Marked `skip-worktree` and absent, as in a sparse checkout, and so not deleted.
    pub(crate) sparse: Vec<PathBuf>,
    /// Git has been told not to look at these.
    pub(crate) flagged: BTreeMap<PathBuf, Entry>,
    /// Each with the commit that is staged for it.
    pub(crate) submodules: Vec<(PathBuf, Oid)>,
    /// Empty in the index and not on the disk, as after `git add -N`.
    filled: Vec<PathBuf>,
}

/// How the id of an empty file begins, with SHA-1 and with SHA-256.
const EMPTY_BLOBS: [&str; 2] = ["e69de29bb2d1d643", "473a0f4c3be8a936"];

impl Tracked {
    pub(crate) fn forget(&mut self, file: &Path) {
        if let Some(index) = self.paths.iter().position(|path| path == file) {
            self.paths.remove(index);
            self.index_info.remove(index);
        }
    }
}

impl Repository<'_> {
    pub(crate) fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        self.git.user(self.root).args(args).answer()
    }

    /// The git directory of this working tree.
    pub(crate) fn git_dir(&self) -> Result<PathBuf> {
        self.path_from("--git-dir")
    }

    /// The git directory that linked worktrees share.
    pub(crate) fn common_dir(&self) -> Result<PathBuf> {
        self.path_from("--git-common-dir")
    }

    fn path_from(&self, option: &str) -> Result<PathBuf> {
        let line = self.git.user(self.root).args(["rev-parse", option]).run()?;
        Ok(self.root.join(crate::git::path(line.trim_ascii_end())))
    }

    pub(crate) fn head(&self) -> Result<Option<Oid>> {
        self.ask(&["rev-parse", "-q", "--verify", "HEAD^{commit}"])?
            .map(|id| id.parse())
            .transpose()
    }

    pub(crate) fn config(&self, key: &str) -> Result<Option<String>> {
        self.ask(&["config", "--get", key])
    }

    /// In two calls, as starting git costs more than what it does here.
    pub(crate) fn layout(&self) -> Result<Layout> {
        let names = ["objects", "index", "shallow", "info"].map(|name| ["--git-path", name]);
        let call = self.git.user(self.root).args(["rev-parse", "--show-object-format"]);
        let found = call.args(names.as_flattened()).run()?;
        let mut lines = found.split(|byte| *byte == b'\n');
        let object_format = String::from_utf8_lossy(lines.next().unwrap_or_default()).into_owned();
        let [objects, index, shallow, info] =
            names.map(|_| self.root.join(crate::git::path(lines.next().unwrap_or_default())));
        let settings = self.ask(&[
            "config",
            "--get-regexp",
            r"^core\.(autocrlf|eol|filemode|excludesfile)$|^filter\.lfs\.clean$",
        ])?;
        let has_lfs = settings.as_ref().is_some_and(|text| text.contains("filter.lfs.clean "));
        let settings = settings.iter().flat_map(|text| text.lines()).filter_map(|line| {
            let (key, value) = line.strip_prefix("core.")?.split_once(' ')?;
            Some((key.to_owned(), value.to_owned()))
        });
        Ok(Layout {
            object_format,
            objects,
            index,
            shallow,
            info,
            settings: settings.collect(),
            has_lfs,
        })
    }

    /// The repository's other working trees.
    pub(crate) fn other_checkouts(&self) -> Result<Vec<PathBuf>> {
        if self.root.join(".git").is_dir() && !self.root.join(".git/worktrees").exists() {
            return Ok(Vec::new());
        }
        let listing = self.ask(&["worktree", "list", "--porcelain"])?.unwrap_or_default();
        let roots = listing
            .lines()
            .filter_map(|line| Path::new(line.strip_prefix("worktree ")?).canonicalize().ok());
        Ok(roots
            .filter(|root| {
                root != self.root && root.join(".git").exists() && !holds_home(self.git, root)
            })
            .collect())
    }

    /// The ignore rules that are not in the working tree.
    pub(crate) fn excludes(&self, layout: &Layout) -> Result<Vec<u8>> {
        let host = self.git.host();
        let config = host.path("XDG_CONFIG_HOME").or(host.home().map(|home| home.join(".config")));
        let expand = || self.ask(&["config", "--path", "--get", "core.excludesFile"]);
        let global =
            layout.settings.contains_key("excludesfile").then(expand).transpose()?.flatten();
        let global =
            global.map(|path| self.root.join(path)).or(config.map(|c| c.join("git/ignore")));
        let files = global.into_iter().chain([layout.info.join("exclude")]);
        // Git passes over one that it cannot read, too.
        Ok(files.filter_map(|file| std::fs::read(file).ok()).collect::<Vec<_>>().join(&b'\n'))
    }

    /// Those of `paths` that go through one of the user's clean filters, each with its name.
    pub(crate) fn filtered<'p>(
        &self,
        paths: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<BTreeMap<PathBuf, String>> {
        let Some(drivers) =
            self.ask(&["config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$"])?
        else {
            return Ok(BTreeMap::new());
        };
        let is_set_up = |driver: &[u8]| {
            drivers.contains(&format!("filter.{}.", String::from_utf8_lossy(driver)))
        };
        let answers = self
            .git
            .user(self.root)
            .args(["check-attr", "-z", "--stdin", "filter"])
            .paths(paths)
            .run()?;
        let answers: Vec<&[u8]> = answers.split(|byte| *byte == 0).collect();
        let filtered = answers.as_chunks().0.iter().filter(|[_, _, driver]| is_set_up(driver));
        Ok(filtered
            .map(|[file, _, driver]| {
                (crate::git::path(file), String::from_utf8_lossy(driver).into_owned())
            })
            .collect())
    }

    /// The files that `git add -N` has named, and whose contents git has never been given.
    pub(crate) fn intended_to_add(&self, tracked: &Tracked) -> Result<Vec<PathBuf>> {
        if tracked.filled.is_empty() {
            return Ok(Vec::new());
        }
        let added =
            ["diff-files", "-z", "--name-only", "--diff-filter=A", "--ita-invisible-in-index"];
        self.git.user(self.root).args(added).args(["--ignore-submodules=all"]).list()
    }

    pub(crate) fn tracked(&self) -> Result<Tracked> {
        let listing = self.git.user(self.root).args(["ls-files", "-z", "--stage", "-v"]).run()?;
        let mut tracked = Tracked::default();
        for (words, path) in records(&listing).map(fields) {
            let [tag, mode, oid, ..] = words[..] else { continue };
            tracked.index_info.push(index_line(mode, oid, &path));
            tracked.paths.push(path.clone());
            if EMPTY_BLOBS.iter().any(|start| oid.starts_with(start))
                && self.root.join(&path).symlink_metadata().is_ok_and(|found| found.len() > 0)
            {
                tracked.filled.push(path.clone());
            }
            let is_skipped = tag.eq_ignore_ascii_case("S");
            if is_skipped && self.root.join(&path).symlink_metadata().is_err() {
                tracked.sparse.push(path);
            } else if mode == Mode::Submodule.octal() {
                tracked.submodules.push((path, oid.parse()?));
            } else if (is_skipped || tag == "h")
                && let Some(entry) = Entry::parse(mode, oid)
            {
                tracked.flagged.insert(path, entry);
            }
        }
        Ok(tracked)
    }
}
