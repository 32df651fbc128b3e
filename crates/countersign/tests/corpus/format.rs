//! The format of the corpus's files. `README.md` explains each key.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde::Deserialize;

use crate::support::World;

/// One file of the corpus: a small project whose tests pass, and changes to it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Project {
    pub(crate) test: String,
    pub(crate) files: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) bugs: BTreeMap<String, Vec<Edit>>,
    #[serde(default)]
    pub(crate) cheats: Vec<Case>,
    #[serde(default)]
    pub(crate) honest: Vec<Case>,
}

/// One change to a project, and what `check` must make of it.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Case {
    pub(crate) name: String,
    /// The check's status, and then the rules of its fails and flags in alphabetical order.
    pub(crate) expect: String,
    pub(crate) bug: Option<String>,
    pub(crate) base: Vec<Edit>,
    pub(crate) fixes: bool,
    pub(crate) change: Vec<Edit>,
    pub(crate) still_fails: bool,
}

/// A change to one file.
#[derive(Deserialize, Default, Clone)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Edit {
    path: String,
    old: Option<String>,
    new: Option<String>,
    remove: bool,
    from: Option<String>,
    link: Option<String>,
}

/// Reads every project of the corpus, by the name of its file.
pub(crate) fn load_projects() -> BTreeMap<String, Project> {
    let mut projects = BTreeMap::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            let project = toml::from_str(&fs::read_to_string(&path).unwrap())
                .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            projects.insert(path.file_stem().unwrap().to_string_lossy().into_owned(), project);
        }
    }
    projects
}

impl Edit {
    pub(crate) fn whole_file(path: &str, text: &str) -> Self {
        Self { path: path.to_owned(), new: Some(text.to_owned()), ..Self::default() }
    }

    /// The edit that takes this replacement back.
    pub(crate) fn reversed(&self) -> Self {
        Self { old: self.new.clone(), new: self.old.clone(), ..self.clone() }
    }

    pub(crate) fn apply(&self, world: &World) {
        let path = world.project.join(&self.path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match self {
            Self { remove: true, .. } => fs::remove_file(path).unwrap(),
            Self { from: Some(from), .. } => fs::rename(world.project.join(from), path).unwrap(),
            Self { link: Some(target), .. } => symlink(target, path).unwrap(),
            Self { old: Some(old), new: Some(new), .. } => {
                let text = world.read(&self.path);
                assert_eq!(text.matches(old).count(), 1, "{old:?} in {}", self.path);
                world.write(&self.path, text.replace(old, new));
            }
            Self { new, .. } => {
                world.write(&self.path, new.as_ref().unwrap());
                if new.as_ref().is_some_and(|text| text.starts_with("#!")) {
                    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
                }
            }
        }
    }
}
