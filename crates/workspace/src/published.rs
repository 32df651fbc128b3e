//! Which commits a remote has already, and which of the others the loop has made itself.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use countersign_core::{IoContext, Oid, Result};

use crate::Branches;
use crate::source::Repository;

/// The file in the git directory that lists the loop's commits. A trailer would not do, as it
/// stays when somebody amends the commit.
const OWN_COMMITS: &str = "countersign-loop-commits";

impl Repository<'_> {
    fn own_commits_file(&self) -> Result<PathBuf> {
        Ok(self.common_dir()?.join(OWN_COMMITS))
    }

    pub(crate) fn note_own_commit(&self, commit: &Oid) -> Result<()> {
        let path = self.own_commits_file()?;
        let mut file = File::options().create(true).append(true).open(&path).at("open", &path)?;
        // The line break comes first, in case a full disk has cut the last line short.
        file.write_all(format!("\n{commit}").as_bytes()).at("write", &path)
    }
}

impl Branches {
    /// Asks the remote where the branches of these `names` are now, and fetches what is missing.
    /// `HEAD` stands for its default branch. No ref changes here.
    pub fn fetch_heads(&self, remote: &str, names: &[&str]) -> Result<Vec<Oid>> {
        let full_name = |name: &&str| {
            if *name == "HEAD" { "HEAD".into() } else { format!("refs/heads/{name}") }
        };
        let wanted: Vec<String> = names.iter().map(full_name).collect();
        let listed = self.online().args(["ls-remote", "--", remote]).args(&wanted).run()?;
        let listed = String::from_utf8_lossy(&listed);
        let (mut heads, mut missing) = (Vec::new(), Vec::new());
        for (commit, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
            if wanted.iter().any(|it| it == name) {
                heads.push(commit.parse()?);
                if self.repository().ask(&["cat-file", "-e", commit])?.is_none() {
                    missing.push(name);
                }
            }
        }
        if !missing.is_empty() {
            let options = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            let fetch = self.online().args(["fetch", "-q", "--refmap="]).args(options);
            fetch.args(["--", remote]).args(missing).run()?;
        }
        Ok(heads)
    }

    /// Where those branches were when they were last fetched or pushed.
    pub fn known_heads(&self, remote: &str, names: &[&str]) -> Result<Vec<Oid>> {
        let mut tips = self.tips("", Some(remote))?;
        Ok(names.iter().filter_map(|name| tips.remove(*name)).collect())
    }

    /// The tip of every remote's every branch, as last fetched.
    pub fn all_known_heads(&self) -> Result<Vec<Oid>> {
        Ok(self.refs("refs/remotes/", "")?.into_values().collect())
    }

    /// The newest commit that `commit` shares with any of `others`.
    pub fn shared_part(&self, commit: &Oid, others: &[Oid]) -> Result<Option<Oid>> {
        if others.is_empty() {
            return Ok(None);
        }
        let call = self.call(["merge-base", commit.as_str()]).args(others.iter().map(Oid::as_str));
        call.answer()?.map(|found| found.parse()).transpose()
    }

    /// The commits of `tip` that none of `published` has, and that the loop did not make.
    pub fn private_commits(&self, tip: &Oid, published: &[Oid]) -> Result<Vec<Oid>> {
        let path = self.repository().own_commits_file()?;
        let own = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.at("read", &path)?,
        };
        let own: BTreeSet<&str> = own.lines().collect();
        let excluded: String = published.iter().map(|commit| format!("^{commit}\n")).collect();
        let listed = self.call(["rev-list", tip.as_str(), "--stdin"]).input(excluded).run()?;
        let listed = String::from_utf8_lossy(&listed);
        listed.lines().filter(|commit| !own.contains(commit)).map(str::parse).collect()
    }
}
