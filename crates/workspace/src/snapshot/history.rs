//! Notes the user's refs, remotes and identity, for the repositories in the copies.
//!
//! Tests read tags, and agents commit. Only the settings that are named here are taken, so no hook,
//! credential helper or signing key is.

use std::fs;
use std::path::Path;

use countersign_core::{Digest, IoContext, Result};
use countersign_sandbox::git_config_text;

use crate::files::write;
use crate::repository::Repository;
use crate::store::Store;

/// The store's folder with the files that each copy's git directory starts with.
const FOLDER: &str = "for-copies";
const REFS_FILE: &str = "packed-refs";
const CONFIG_FILE: &str = "config";
const HEAD_FILE: &str = "HEAD";
/// The symbolic refs, each on a line with its target.
const SYMBOLIC_REFS_FILE: &str = "symbolic-refs";

const COPIED_SETTINGS: &str =
    r"^(user\.(name|email)|remote\..*\.(url|fetch)|branch\..*\.(remote|merge))$";
/// An address that git cannot push to. A worker has the network, and must not publish its work.
const NO_PUSH: &str = "pushing-is-off-in-this-copy";
/// The branch of a copy of a project that is not in git.
const DEFAULT_BRANCH: &str = "refs/heads/work";

/// Writes what [`History::of`] reads.
pub(super) fn record(store: &Store, repository: &Repository) -> Result<()> {
    let format = "--format=%(objectname) %(HEAD) %(refname) %(symref)";
    let listing =
        repository.command(["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"]);
    let mut refs = String::new();
    let mut symbolic_refs = String::new();
    let mut head = String::new();
    for line in String::from_utf8_lossy(&listing.run()?).lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "*", name, ..] => head = name.to_owned(),
            // The branches of other runs hold other workers' answers.
            [_, name, ..] if name.starts_with("refs/heads/countersign/") => {}
            [id, name] => refs += &format!("{id} {name}\n"),
            [_, name, target] => symbolic_refs += &format!("{name} {target}\n"),
            _ => {}
        }
    }
    let settings = repository.ask(["config", "--null", "--get-regexp", COPIED_SETTINGS])?;
    let folder = store.dir.join(FOLDER);
    write(&folder.join(CONFIG_FILE), config_for_copies(&settings.unwrap_or_default()))?;
    write(&folder.join(SYMBOLIC_REFS_FILE), symbolic_refs)?;
    write(&folder.join(HEAD_FILE), head)?;
    write(&folder.join(REFS_FILE), refs)
}

/// The text of a configuration with the settings that git has `printed`, without their logins.
fn config_for_copies(printed: &str) -> String {
    let mut settings = String::new();
    for (key, value) in printed.split('\0').filter_map(|setting| setting.split_once('\n')) {
        if key.starts_with("user.") {
            settings += &format!("{key}\n{value}\0");
            continue;
        }
        // A branch's `remote` can be an address too.
        settings += &format!("{key}\n{}\0", without_login(value));
        if let Some(remote) = key.strip_suffix(".url") {
            settings += &format!("{remote}.pushurl\n{NO_PUSH}\0");
        }
    }
    git_config_text(&settings)
}

/// `address` without a user, a password or a query. Any of them can be a token.
fn without_login(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
    let rest = rest.split('?').next().unwrap_or_default();
    let is_usual_ssh_user = rest.starts_with("git@");
    match rest.rsplit_once('@') {
        Some((_, place)) if !is_usual_ssh_user => format!("{scheme}://{place}"),
        _ => format!("{scheme}://{rest}"),
    }
}

/// The user's refs and settings, as they were when the store was made.
pub(crate) struct History {
    refs: String,
    symbolic_refs: String,
    /// The full name of the branch that is checked out. It is empty if there is none.
    head: String,
    pub(crate) config: String,
}

impl History {
    pub(crate) fn of(store: &Store) -> Self {
        let read = |name| fs::read_to_string(store.dir.join(FOLDER).join(name));
        Self {
            refs: read(REFS_FILE).unwrap_or_default(),
            symbolic_refs: read(SYMBOLIC_REFS_FILE).unwrap_or_default(),
            head: read(HEAD_FILE).unwrap_or_else(|_| DEFAULT_BRANCH.to_owned()),
            config: read(CONFIG_FILE).unwrap_or_default(),
        }
    }

    /// Writes the refs into `git_dir`, with the user's own branch at the commit `head`.
    pub(crate) fn write_refs(&self, git_dir: &Path, head: &str) -> Result<()> {
        write(&git_dir.join("packed-refs"), &self.refs)?;
        for (name, target) in self.symbolic_refs.lines().filter_map(|line| line.split_once(' ')) {
            write(&git_dir.join(name), format!("ref: {target}\n"))?;
        }
        // Git takes a folder for a repository only if it has `refs`.
        let refs = git_dir.join("refs");
        fs::create_dir_all(&refs).at("create", &refs)?;
        if self.head.is_empty() {
            return write(&git_dir.join("HEAD"), format!("{head}\n"));
        }
        write(&git_dir.join(&self.head), format!("{head}\n"))?;
        write(&git_dir.join("HEAD"), format!("ref: {}\n", self.head))
    }
}

impl Store {
    /// A digest that changes when the tags in the copies do.
    pub fn tags_digest(&self) -> Digest {
        let history = History::of(self);
        let tags = history.refs.lines().filter(|line| line.contains(" refs/tags/"));
        Digest::of(tags.collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_whatever_could_be_a_token() {
        for (address, expected) in [
            ("https://me:secret@example.org/a.git", "https://example.org/a.git"),
            ("https://token@example.org/a.git", "https://example.org/a.git"),
            ("https://me:se/c@ret@example.org/a.git", "https://example.org/a.git"),
            ("https://example.org/a.git?token=secret", "https://example.org/a.git"),
            ("ssh://git@example.org/a.git", "ssh://git@example.org/a.git"),
            ("git@example.org:a.git", "git@example.org:a.git"),
        ] {
            assert_eq!(without_login(address), expected);
        }
    }
}
