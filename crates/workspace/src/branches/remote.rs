//! Fetches and pushes the loop's branches, and finds the commits that no remote has yet.

use std::collections::BTreeSet;

use countersign_core::{Oid, Result};
use countersign_files::read_optional;

use super::Branches;

/// The refs that say what we last pushed.
const PUSHED_REFS: &str = "refs/countersign/pushed/";

impl Branches {
    /// Fetches the remote's branches whose names start with `prefix`.
    pub fn fetch(&self, remote: &str, prefix: &str) -> Result<()> {
        let refspec = format!("+refs/heads/{prefix}*:refs/remotes/{remote}/{prefix}*");
        let fetch = self.online(["fetch", "-q", "--prune", "--no-tags", "--no-write-fetch-head"]);
        fetch.args(["--", remote, &refspec]).run()?;
        Ok(())
    }

    /// Pushes this commit to this branch and nothing else, and never with force.
    pub fn push(&self, remote: &str, branch: &str, commit: &Oid) -> Result<()> {
        let push = self.online(["push", "-q", "--no-follow-tags", "--recurse-submodules=no"]);
        push.args(["--", remote, &format!("{commit}:refs/heads/{branch}")]).run()?;
        self.command(["update-ref", &format!("{PUSHED_REFS}{remote}/{branch}"), commit.as_str()])
            .run()?;
        Ok(())
    }

    /// Where someone has taken what we pushed off the remote, has the local branch follow, so that
    /// it is not pushed again. Returns each such branch, with the ref that keeps what it had.
    pub fn follow_withdrawals(&self, remote: &str, prefix: &str) -> Result<Vec<(String, String)>> {
        let local_tips = self.tips(prefix, None)?;
        let remote_tips = self.tips(prefix, Some(remote))?;
        let mut followed = Vec::new();
        for (branch, pushed) in self.refs(&format!("{PUSHED_REFS}{remote}/"), prefix)? {
            let remote_tip = remote_tips.get(&branch);
            if let Some(remote_tip) = remote_tip
                && self.contains(remote_tip, &pushed)?
            {
                continue;
            }
            if self.is_checked_out(&branch)? {
                continue;
            }
            let mut updates = format!("delete {PUSHED_REFS}{remote}/{branch}\n");
            if let Some(tip) = local_tips.get(&branch) {
                let kept = format!("refs/countersign/withdrawn/{}", tip.short());
                updates += &format!("update {kept} {tip}\n");
                updates += &match remote_tip {
                    Some(remote_tip) => format!("update refs/heads/{branch} {remote_tip} {tip}\n"),
                    None => format!("delete refs/heads/{branch} {tip}\n"),
                };
                followed.push((branch, kept));
            }
            self.command(["update-ref", "--stdin"]).input(updates).run()?;
        }
        Ok(followed)
    }

    /// Asks the remote where the branches of these `names` are now, and fetches what is missing.
    /// `HEAD` stands for its default branch. No ref changes here.
    pub fn fetch_heads(&self, remote: &str, names: &[&str]) -> Result<Vec<Oid>> {
        let full_name = |name: &&str| {
            if *name == "HEAD" { "HEAD".into() } else { format!("refs/heads/{name}") }
        };
        let wanted: Vec<String> = names.iter().map(full_name).collect();
        let listed = self.online(["ls-remote", "--", remote]).args(&wanted).run()?;
        let listed = String::from_utf8_lossy(&listed);
        let mut heads = Vec::new();
        let mut missing = Vec::new();
        for (commit, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
            if wanted.iter().any(|wanted| wanted == name) {
                heads.push(commit.parse()?);
                if self.repository().ask(["cat-file", "-e", commit])?.is_none() {
                    missing.push(name);
                }
            }
        }
        if !missing.is_empty() {
            let options = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            let fetch = self.online(["fetch", "-q", "--refmap="]).args(options);
            fetch.args(["--", remote]).args(missing).run()?;
        }
        Ok(heads)
    }

    /// Where the remote's branches of these `names` were when they were last fetched or pushed.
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
        let command =
            self.command(["merge-base", commit.as_str()]).args(others.iter().map(Oid::as_str));
        command.answer()?.map(|id| id.parse()).transpose()
    }

    /// The commits of `tip` that none of `published` has, and that the loop did not make.
    pub fn private_commits(&self, tip: &Oid, published: &[Oid]) -> Result<Vec<Oid>> {
        let by_loop = read_optional(&self.repository().loop_commits_file()?)?.unwrap_or_default();
        let by_loop = String::from_utf8_lossy(&by_loop);
        let by_loop: BTreeSet<&str> = by_loop.lines().collect();
        let excluded: String = published.iter().map(|commit| format!("^{commit}\n")).collect();
        let listed = self.command(["rev-list", tip.as_str(), "--stdin"]).input(excluded).run()?;
        let listed = String::from_utf8_lossy(&listed);
        listed.lines().filter(|commit| !by_loop.contains(commit)).map(str::parse).collect()
    }
}
