//! Asks the user's own repository about its files, settings and commits.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use countersign_core::{Error, IoContext, Oid, Result};

use crate::git::{Git, GitCommand, path, records};

pub(crate) mod index;
pub(crate) mod locate;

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

/// The file in the git directory that lists the loop's commits. A trailer would not do, as it
/// stays when somebody amends the commit.
const LOOP_COMMITS_FILE: &str = "countersign-loop-commits";

/// The user's repository, or one of its submodules.
#[derive(Clone, Copy)]
pub(crate) struct Repository<'a> {
    pub(crate) git: &'a Git,
    /// The top of the working tree.
    pub(crate) root: &'a Path,
}

/// Where the files of a git directory are, in a linked worktree too, and how it reads files.
pub(crate) struct Layout {
    pub(crate) object_format: String,
    pub(crate) objects: PathBuf,
    pub(crate) index: PathBuf,
    pub(crate) shallow: PathBuf,
    pub(crate) info: PathBuf,
    /// Some keys of the section `core`, in lower case, with their values.
    pub(crate) settings: BTreeMap<String, String>,
    /// Whether LFS's filter is set up, which it often is for every repository of the machine.
    pub(crate) has_lfs: bool,
    /// Whether this is a partial clone, which fetches objects only when they are needed.
    pub(crate) is_partial: bool,
}

/// A file that `git status` lists.
pub(crate) struct UncommittedFile {
    pub(crate) full_path: PathBuf,
    pub(crate) is_untracked: bool,
}

impl<'a> Repository<'a> {
    pub(crate) fn at(git: &'a Git, root: &'a Path) -> Self {
        Self { git, root }
    }

    /// A git command in the repository, with the user's configuration.
    pub(crate) fn command<const N: usize>(&self, args: [&str; N]) -> GitCommand {
        self.git.user(self.root).args(args)
    }

    /// The output of a query, or `None` if it fails.
    pub(crate) fn ask<const N: usize>(&self, args: [&str; N]) -> Result<Option<String>> {
        self.command(args).answer()
    }

    pub(crate) fn config(&self, key: &str) -> Result<Option<String>> {
        self.ask(["config", "--get", key])
    }

    /// Has `command` make its commit in the user's name, or in ours if git knows none.
    pub(crate) fn in_users_name(&self, mut command: GitCommand) -> Result<GitCommand> {
        for (key, default) in [("NAME", "Countersign"), ("EMAIL", "countersign@localhost")] {
            let value = self.config(&format!("user.{key}"))?.filter(|value| !value.is_empty());
            for role in ["AUTHOR", "COMMITTER"] {
                command =
                    command.env(&format!("GIT_{role}_{key}"), value.as_deref().unwrap_or(default));
            }
        }
        Ok(command)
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
        let line = self.command(["rev-parse", option]).run()?;
        Ok(self.root.join(path(line.trim_ascii_end())))
    }

    /// The commit that is checked out, or `None` before the first commit.
    pub(crate) fn head(&self) -> Result<Option<Oid>> {
        self.ask(["rev-parse", "-q", "--verify", "HEAD^{commit}"])?.map(|id| id.parse()).transpose()
    }

    /// The commit that the user calls `name`.
    pub(crate) fn resolve(&self, name: &str) -> Result<Oid> {
        let commit = format!("{name}^{{commit}}");
        if let Some(id) = self.ask(["rev-parse", "-q", "--verify", "--end-of-options", &commit])? {
            return id.parse();
        }
        let hint = match name {
            "HEAD" => "Make a first commit to compare with.",
            _ => "Check its name. In a shallow clone, fetch it first.",
        };
        Err(Error::invalid(format!("`{name}` is no commit of this repository"), hint))
    }

    /// The branch that changes are merged into, or `HEAD` if the repository has no other.
    pub(crate) fn default_branch(&self) -> Result<String> {
        let host = self.git.host();
        if let Some(target) =
            host.var("GITHUB_BASE_REF").or(host.var("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"))
        {
            // The name is given in full, as a tag of the same name would come first.
            return Ok(format!("refs/remotes/origin/{}", target.to_string_lossy()));
        }
        let refs =
            self.ask(["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"])?;
        let refs: Vec<&str> = refs.iter().flat_map(|refs| refs.lines()).collect();
        match DEFAULT_BRANCHES.into_iter().find(|name| refs.contains(name)) {
            Some(name) => Ok(name.to_owned()),
            None if refs.len() <= 1 => Ok("HEAD".to_owned()),
            None => Err(Error::invalid(
                "there is no branch called main or master to compare with",
                "Name the base with --base. In a shallow clone, fetch it first.",
            )),
        }
    }

    /// Reads the layout in two calls, as starting git costs more than what it does here.
    pub(crate) fn layout(&self) -> Result<Layout> {
        let queries = ["objects", "index", "shallow", "info"].map(|name| ["--git-path", name]);
        let printed = self
            .command(["rev-parse", "--show-object-format"])
            .args(queries.as_flattened())
            .run()?;
        let mut lines = printed.split(|byte| *byte == b'\n');
        let object_format = String::from_utf8_lossy(lines.next().unwrap_or_default()).into_owned();
        let [objects, index, shallow, info] =
            queries.map(|_| self.root.join(path(lines.next().unwrap_or_default())));

        let keys = concat!(
            r"^core\.(autocrlf|eol|filemode|excludesfile)$|^filter\.lfs\.clean$",
            r"|^remote\..*\.promisor$|^extensions\.partialclone$"
        );
        let config = self.ask(["config", "--get-regexp", keys])?.unwrap_or_default();
        let mut settings = BTreeMap::new();
        for line in config.lines() {
            if let Some((key, value)) =
                line.strip_prefix("core.").and_then(|rest| rest.split_once(' '))
            {
                settings.insert(key.to_owned(), value.to_owned());
            }
        }
        let has_lfs = config.contains("filter.lfs.clean ");
        let is_partial =
            config.contains(".promisor true") || config.contains("extensions.partialclone ");
        Ok(Layout { object_format, objects, index, shallow, info, settings, has_lfs, is_partial })
    }

    pub(crate) fn is_sparse_checkout(&self) -> Result<bool> {
        let setting = self.ask(["config", "--type=bool", "--get", "core.sparseCheckout"])?;
        Ok(setting.as_deref() == Some("true"))
    }

    /// Whether the working tree holds the user's home folder.
    pub(crate) fn holds_home(&self) -> bool {
        let home = self.git.host().home().and_then(|home| home.canonicalize().ok());
        home.is_some_and(|home| home.starts_with(self.root))
    }

    /// The repository's other working trees.
    pub(crate) fn other_checkouts(&self) -> Result<Vec<PathBuf>> {
        if self.root.join(".git").is_dir() && !self.root.join(".git/worktrees").exists() {
            return Ok(Vec::new());
        }
        let listing = self.ask(["worktree", "list", "--porcelain"])?.unwrap_or_default();
        let mut checkouts = Vec::new();
        for root in listing.lines().filter_map(|line| line.strip_prefix("worktree ")) {
            if let Ok(root) = Path::new(root).canonicalize()
                && root != self.root
                && root.join(".git").exists()
                && !Repository::at(self.git, &root).holds_home()
            {
                checkouts.push(root);
            }
        }
        Ok(checkouts)
    }

    /// The ignore rules that are not in the working tree.
    pub(crate) fn excludes(&self, layout: &Layout) -> Result<Vec<u8>> {
        let host = self.git.host();
        let config_dir =
            host.path("XDG_CONFIG_HOME").or(host.home().map(|home| home.join(".config")));
        let mut global = config_dir.map(|dir| dir.join("git/ignore"));
        if layout.settings.contains_key("excludesfile")
            && let Some(file) = self.ask(["config", "--path", "--get", "core.excludesFile"])?
        {
            global = Some(self.root.join(file));
        }
        let files = global.into_iter().chain([layout.info.join("exclude")]);
        // Git passes over one that it cannot read, too.
        Ok(files.filter_map(|file| fs::read(file).ok()).collect::<Vec<_>>().join(&b'\n'))
    }

    /// Those of `paths` that go through one of the user's clean filters, each with the filter's name.
    pub(crate) fn filters_of<'p>(
        &self,
        paths: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<BTreeMap<PathBuf, String>> {
        let mut filters = BTreeMap::new();
        let keys = r"^filter\..*\.(clean|process)$";
        let Some(configured) = self.ask(["config", "--name-only", "--get-regexp", keys])? else {
            return Ok(filters);
        };
        let printed =
            self.command(["check-attr", "-z", "--stdin", "filter"]).input_paths(paths).run()?;
        let words: Vec<&[u8]> = printed.split(|byte| *byte == 0).collect();
        for [file, _, filter] in words.as_chunks().0 {
            let filter = String::from_utf8_lossy(filter);
            if configured.contains(&format!("filter.{filter}.")) {
                filters.insert(path(file), filter.into_owned());
            }
        }
        Ok(filters)
    }

    /// The edited, staged and untracked files.
    pub(crate) fn uncommitted(&self) -> Result<Vec<UncommittedFile>> {
        let status =
            self.command(["status", "--porcelain", "-z", "-uall", "--no-renames"]).run()?;
        let file = |record: &[u8]| {
            Some(UncommittedFile {
                full_path: path(record.get(3..)?),
                is_untracked: record.starts_with(b"??"),
            })
        };
        Ok(records(&status).filter_map(file).collect())
    }

    /// The file that lists the commits which the loop has made itself.
    pub(crate) fn loop_commits_file(&self) -> Result<PathBuf> {
        Ok(self.common_dir()?.join(LOOP_COMMITS_FILE))
    }

    /// Notes that the loop has made `commit`, so that it may push it.
    pub(crate) fn note_loop_commit(&self, commit: &Oid) -> Result<()> {
        let path = self.loop_commits_file()?;
        let mut file = File::options().create(true).append(true).open(&path).at("open", &path)?;
        // The line break comes first, in case a full disk has cut the last line short.
        file.write_all(format!("\n{commit}").as_bytes()).at("write", &path)
    }
}
