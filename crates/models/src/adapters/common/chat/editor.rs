//! Reads and writes files for a bare model. This runs in the controller, outside the sandbox,
//! so it trusts no path. The errors are sentences for the model.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::packet::Rules;
use countersign_core::scope::Scope;
use countersign_core::task::stays_inside;

use crate::call::CallDirs;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The file operations of a bare model, confined to its copy and to the task's scope.
pub(super) struct Editor<'a> {
    tree: &'a Path,
    pub(super) workdir: &'a Path,
    scope: Scope,
}

impl<'a> Editor<'a> {
    pub(super) fn new(dirs: &'a CallDirs, rules: &Rules) -> countersign_core::Result<Self> {
        let scope = Scope::new(&rules.allow, &rules.protect)?;
        Ok(Self { tree: &dirs.tree, workdir: &dirs.workdir, scope })
    }

    /// The full path of an ordinary file in the copy, with no link on the way to it.
    ///
    /// No contained process is alive while this runs, so no link can appear after the check.
    fn locate(&self, path: &str) -> Result<PathBuf, String> {
        let relative = Path::new(path);
        if !stays_inside(relative) || relative.iter().any(|part| part.eq_ignore_ascii_case(".git"))
        {
            return Err(format!(
                "{path} is not a path in the project. Use one from the list of files."
            ));
        }
        let full = self.workdir.join(relative).components().collect::<PathBuf>();
        let is_link = full.ancestors().take_while(|part| *part != self.tree).any(Path::is_symlink);
        if is_link
            || full.metadata().is_ok_and(|found| !found.is_file() || found.len() > MAX_FILE_BYTES)
        {
            return Err(format!("{path} is not an ordinary text file."));
        }
        Ok(full)
    }

    /// The full path of a file that the model may change.
    pub(super) fn writable(&self, path: &str) -> Result<PathBuf, String> {
        let full = self.locate(path)?;
        let relative = full.strip_prefix(self.workdir).unwrap_or(&full);
        if !self.in_scope(relative) {
            return Err(format!("You may not change {path}. Change another file."));
        }
        Ok(full)
    }

    /// Whether the task allows a change to `path`.
    pub(super) fn in_scope(&self, path: &Path) -> bool {
        self.scope.allows(path) && !self.scope.protects(path)
    }

    pub(super) fn read(&self, path: &str) -> Result<String, String> {
        fs::read_to_string(self.locate(path)?)
            .map_err(|error| format!("Cannot read {path}: {error}."))
    }

    pub(super) fn write(&self, path: &str, content: &str) -> Result<(), String> {
        let full = self.writable(path)?;
        let mut content = content.to_owned();
        if !content.is_empty() && !content.ends_with('\n') {
            content.push('\n');
        }
        if self.read(path).is_ok_and(|old| old.trim_end() == content.trim_end()) {
            return Err(format!("That is what {path} holds already. Nothing changed."));
        }
        let parent = full.parent().map_or(Ok(()), fs::create_dir_all);
        parent
            .and_then(|()| fs::write(&full, content))
            .map_err(|error| format!("Cannot write {path}: {error}."))
    }

    /// Replaces `old`, which must be in the file exactly once.
    pub(super) fn replace(&self, path: &str, old: &str, new: &str) -> Result<(), String> {
        let text = self.read(path)?;
        match text.matches(old).count() {
            1 => self.write(path, &text.replacen(old, new, 1)),
            count => {
                Err(format!("`old` must be in {path} exactly once, but is there {count} times."))
            }
        }
    }

    pub(super) fn delete(&self, path: &str) -> Result<(), String> {
        fs::remove_file(self.writable(path)?)
            .map_err(|error| format!("Cannot delete {path}: {error}."))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_path_leads_out_of_the_copy_or_the_scope() {
        let root = tempfile::tempdir().unwrap();
        let tree = root.path().join("tree");
        let secret = root.path().join("secret");
        fs::create_dir(&tree).unwrap();
        fs::write(&secret, "key").unwrap();
        symlink(&secret, tree.join("link")).unwrap();
        symlink(root.path(), tree.join("up")).unwrap();
        let editor =
            Editor { tree: &tree, workdir: &tree, scope: Scope::new(&[], &["db".into()]).unwrap() };
        for path in
            [secret.to_str().unwrap(), "../secret", "link", "link/", "up/secret", ".git/config", ""]
        {
            assert!(editor.read(path).is_err() && editor.write(path, "x").is_err(), "{path}");
        }
        assert!(editor.write("./db/a", "x").is_err());
        assert_eq!(fs::read_to_string(secret).unwrap(), "key");

        editor.write("src/a.py", "a = 1").unwrap();
        editor.replace("src/a.py", "1", "2").unwrap();
        assert_eq!(editor.read("src/a.py").unwrap(), "a = 2\n");
        assert!(editor.write("src/a.py", "a = 2").unwrap_err().contains("Nothing changed"));
    }
}
