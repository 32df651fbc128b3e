//! A real repository in a temporary folder, for this crate's tests.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::Oid;
use countersign_core::contract::Base;
use countersign_sandbox::Host;
use tempfile::TempDir;

use crate::files::write;
use crate::{Audience, Git, Mode, Store, locate};

/// A user's repository, with a home folder and room for stores and copies beside it.
pub(crate) struct Project {
    dir: TempDir,
    pub(crate) root: PathBuf,
    git: Git,
}

impl Project {
    /// A repository whose branch `main` has one commit, of `files`.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let variables = [
            ("HOME".into(), dir.path().join("home").into()),
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ];
        let git = Git::find(&Host::new(variables, Vec::new(), &[], |_| false)).unwrap();
        let project = Self { root: dir.path().join("project"), dir, git };
        for (path, text) in files {
            project.write(path, text);
        }
        project.git(&["init", "-q", "-b", "main"]);
        project.git(&["add", "."]);
        project.git(&[
            "-c",
            "user.name=A",
            "-c",
            "user.email=a@localhost",
            "commit",
            "-qm",
            "Start",
        ]);
        project
    }

    /// Runs git in the repository, and returns its trimmed output.
    pub(crate) fn git(&self, args: &[&str]) -> String {
        let printed = self.git.user(&self.root).args(args).run().unwrap();
        String::from_utf8(printed).unwrap().trim().to_owned()
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        write(&self.root.join(path), text).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// A path outside the repository.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// A store that has not been set up yet.
    pub(crate) fn empty_store(&self) -> Store {
        Store::open(self.git.clone(), self.beside("store"), locate(&self.git, &self.root).unwrap())
    }

    /// A new store, with the working tree as its base.
    pub(crate) fn store(&self) -> (Store, Base) {
        let store = self.empty_store();
        let base = store.create(&[], Audience::Models).unwrap().base;
        (store, base)
    }

    /// `tree` with these files written.
    pub(crate) fn edit(&self, store: &Store, tree: &Oid, files: &[(&str, &str)]) -> Oid {
        let edit = |(path, text): &(&str, &str)| {
            (path.into(), Some(store.add_blob(*text, Mode::File).unwrap()))
        };
        store.edited(tree, files.iter().map(edit).collect()).unwrap()
    }
}

/// The files of `tree`, each as `PATH=TEXT`.
pub(crate) fn files_of(store: &Store, tree: &Oid) -> Vec<String> {
    let text =
        |path: &Path| String::from_utf8(store.contents_of(tree, path).unwrap().unwrap()).unwrap();
    store
        .files(tree)
        .unwrap()
        .iter()
        .map(|path| format!("{}={}", path.display(), text(path)))
        .collect()
}
