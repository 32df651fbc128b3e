//! Merges two of the user's commits without a working tree.

use std::path::{Path, PathBuf};

use countersign_core::text::list;
use countersign_core::{Code, Error, IoContext, Oid, Result};

use super::Branches;
use crate::entry::{Entry, Mode};
use crate::git::{path, records};

/// Resolves a conflict in a file, given its text in the base, in ours and in theirs. It returns
/// `None` if it cannot.
type ConflictResolver = fn([&str; 3]) -> Option<String>;

impl Branches {
    /// A commit that contains both: one of the two, or else a merge that no branch has yet. A
    /// conflict is refused, unless it is only in `file` and `resolve` can resolve it.
    pub fn join(
        &self,
        ours: &Oid,
        theirs: &Oid,
        (file, resolve): (&Path, ConflictResolver),
    ) -> Result<Oid> {
        for (commit, other) in [(ours, theirs), (theirs, ours)] {
            if self.contains(commit, other)? {
                return Ok(commit.clone());
            }
        }
        let merge =
            self.command(["merge-tree", "--write-tree", "--name-only", "-z", "--no-messages"]);
        let output = merge.args([ours.as_str(), theirs.as_str()]).output()?;
        // Git prints the merged tree, and then the paths that conflict.
        let printed = output.stdout.bytes();
        let mut printed = records(&printed);
        let Some(mut tree) =
            printed.next().and_then(|tree| str::from_utf8(tree).ok()?.parse::<Oid>().ok())
        else {
            let message = format!("git cannot merge them: {}", output.stderr.text().trim());
            return Err(Error::new(
                Code::Git,
                message,
                "This takes git 2.38, and a clone that is not shallow.",
            ));
        };
        if !output.succeeded() {
            let conflicts: Vec<PathBuf> = printed.map(path).collect();
            let full_path = self.source.prefix.join(file);
            let base = self.command(["merge-base", ours.as_str(), theirs.as_str()]).oid()?;
            let text = |commit| String::from_utf8(self.read(commit, file).ok()??).ok();
            if conflicts == [&*full_path]
                && let [Some(base), Some(ours), Some(theirs)] = [&base, ours, theirs].map(text)
                && let Some(resolved) = resolve([&base, &ours, &theirs])
            {
                tree = self.with_file(&tree, &full_path, resolved)?;
            } else {
                let message = format!(
                    "they conflict in {}",
                    list(conflicts.iter().map(|path| path.display()), 10)
                );
                return Err(Error::new(
                    Code::Conflict,
                    message,
                    "Merge that branch yourself, or delete it.",
                ));
            }
        }
        let command = self
            .command(["commit-tree", "--no-gpg-sign", tree.as_str()])
            .args(["-p", ours.as_str(), "-p", theirs.as_str()])
            .input("chore: bring the loop's branch up to date\n");
        let commit = self.repository().in_users_name(command)?.oid()?;
        self.repository().note_loop_commit(&commit)?;
        Ok(commit)
    }

    /// `tree` with `text` at `full_path`. It goes through a temporary index, and not the user's.
    fn with_file(&self, tree: &Oid, full_path: &Path, text: String) -> Result<Oid> {
        let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
        let index = scratch.path().join("index");
        let oid =
            self.command(["hash-object", "-w", "--no-filters", "--stdin"]).input(text).oid()?;
        self.command(["read-tree", tree.as_str()]).env("GIT_INDEX_FILE", &index).run()?;
        let line = Entry { mode: Mode::File, oid }.index_line(full_path);
        self.command(["update-index", "-z", "--index-info"])
            .env("GIT_INDEX_FILE", &index)
            .input_paths([line])
            .run()?;
        self.command(["write-tree"]).env("GIT_INDEX_FILE", &index).oid()
    }
}
