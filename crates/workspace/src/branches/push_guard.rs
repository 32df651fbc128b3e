//! Keeps a command that runs as the user from pushing certain commits.

use std::ffi::OsString;
use std::os::unix::fs::symlink;

use countersign_core::{IoContext, Oid, Result};
use tempfile::TempDir;

use super::Branches;
use crate::files::{entries, write};
use crate::git::path;
use crate::git_version::GitVersion;
use crate::replace::create_file;

/// A folder of git hooks, which goes when this is dropped.
pub struct PushGuard {
    /// With these in its environment, a command's git uses those hooks.
    pub variables: Vec<(String, OsString)>,
    _hooks: TempDir,
}

impl Branches {
    /// Hooks that refuse to push any of `private`. The repository's own hooks still run.
    pub fn guard_pushes(&self, private: &[Oid]) -> Result<PushGuard> {
        // An older git ignores `GIT_CONFIG_COUNT`, and so would push without our hooks.
        self.git
            .ensure_version(GitVersion::new(2, 31), "a `merge` command beside unpushed commits")?;
        // The hooks are not put among the temporary files, where programs may be forbidden to run.
        let git_dir = self.repository().common_dir()?;
        let hooks = TempDir::with_prefix_in("countersign-hooks-", &git_dir)
            .at("create a folder in", &git_dir)?;
        let commits: String = private.iter().map(|commit| format!("{commit}\n")).collect();
        write(&hooks.path().join("private"), commits)?;
        create_file(&hooks.path().join("pre-push"), include_bytes!("push_guard.sh"), 0o700)?;

        let own = self.online(["rev-parse", "--git-path", "hooks"]).run()?;
        let own = self.repository().root.join(path(own.trim_ascii_end()));
        // Our one script stands in for each of the repository's own hooks, and calls it.
        for hook in entries(&own) {
            let stand_in = hooks.path().join(hook.file_name().unwrap_or_default());
            if !stand_in.exists() {
                symlink("pre-push", &stand_in).at("create", &stand_in)?;
            }
        }

        let settings = self.git.host().var("GIT_CONFIG_COUNT");
        let count: usize = settings.and_then(|count| count.to_str()?.parse().ok()).unwrap_or(0);
        let variables = vec![
            ("COUNTERSIGN_GIT_CONFIG_COUNT".to_owned(), count.to_string().into()),
            ("GIT_CONFIG_COUNT".to_owned(), (count + 1).to_string().into()),
            (format!("GIT_CONFIG_KEY_{count}"), "core.hooksPath".into()),
            (format!("GIT_CONFIG_VALUE_{count}"), hooks.path().into()),
        ];
        Ok(PushGuard { variables, _hooks: hooks })
    }
}
