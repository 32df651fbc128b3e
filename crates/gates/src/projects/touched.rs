//! Finds the project that each changed file belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_core::scope::Scope;
use countersign_core::task::{GateSettings, POLICY_FILE};
use countersign_runners::{DetectedCommand, Project, can_be_project, manifest_family};
use countersign_sandbox::Host;
use countersign_source::{FileRole, LanguageFamily};
use countersign_workspace::Changes;

use super::dependents::files_that_use;
use super::manifests::is_package;
use crate::tree::Tree;

const DOCUMENT_ENDINGS: [&str; 5] = ["md", "markdown", "rst", "adoc", "org"];
const DOCUMENT_FOLDERS: [&str; 2] = ["doc", "docs"];

#[derive(Clone)]
pub(super) struct ChangedFile {
    /// From the artifact root.
    pub(super) path: PathBuf,
    /// From the top of the tree.
    pub(super) full_path: PathBuf,
    pub(super) family: Option<LanguageFamily>,
}

/// The language of a file, by its ending, or by the first line of a script that has none.
fn family_of(tree: &Tree, file: &Path) -> Result<Option<LanguageFamily>> {
    let is_hidden = file.iter().any(|part| part.to_string_lossy().starts_with('.'));
    if file.extension().is_some() || is_hidden {
        return Ok(LanguageFamily::of(file));
    }
    let text = tree.text(file)?;
    let Some(line) = text.lines().next().and_then(|line| line.strip_prefix("#!")) else {
        return Ok(LanguageFamily::of(file));
    };
    let family = line.split_whitespace().find_map(LanguageFamily::of_program);
    Ok(family.or(Some(LanguageFamily::Shell)))
}

impl ChangedFile {
    /// Whether it is source code that tests could cover. Tests, tools' settings and the scripts
    /// of a documentation site are not.
    pub(super) fn is_product_code(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.family.is_some()
            && FileRole::of(&self.path) == FileRole::Other
            && !name.starts_with('.')
            && !name.contains(".config.")
            && !self.path.iter().any(|part| DOCUMENT_FOLDERS.iter().any(|name| part == *name))
    }

    /// The path by which `allow_untested` names it.
    pub(super) fn pattern(&self) -> &Path {
        if self.path.starts_with("..") { &self.full_path } else { &self.path }
    }

    /// Whether it is a document or a setting of git, CI or an agent, which no project depends on.
    fn is_outside_projects(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let ending = self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match FileRole::of(&self.path) {
            FileRole::Ci | FileRole::AgentInstructions => true,
            FileRole::Other => {
                DOCUMENT_ENDINGS.contains(&ending.as_str())
                    || name.starts_with(".git")
                    || name.starts_with("LICENSE")
            }
            FileRole::Test | FileRole::Fixture | FileRole::Harness | FileRole::Manifest => false,
        }
    }

    /// Whether the tests of a project in `family` could depend on it.
    fn matters_to(&self, family: Option<LanguageFamily>) -> bool {
        match (family, self.family.or(manifest_family(&self.path))) {
            (Some(LanguageFamily::Rust | LanguageFamily::Go), Some(LanguageFamily::C)) => true,
            (Some(theirs), Some(own)) => theirs == own,
            (None, _) | (_, None) => true,
        }
    }
}

pub(super) struct TouchedProject {
    /// From the top of the tree.
    pub(super) folder: PathBuf,
    /// `None` if the folder's own `countersign.toml` names the command.
    pub(super) family: Option<LanguageFamily>,
    /// It is to be run in the artifact root.
    pub(super) command: CommandLine,
    /// Never empty.
    pub(super) files: Vec<ChangedFile>,
    /// None of the files is its own: it uses the project that has them.
    pub(super) is_dependent: bool,
}

impl TouchedProject {
    /// Cargo and Go would build a project only to find that it has no tests.
    pub(super) fn may_have_tests(&self, tree: &Tree) -> Result<bool> {
        let is_compiled = matches!(self.family, Some(LanguageFamily::Go | LanguageFamily::Rust));
        Ok(!is_compiled || !self.test_files(tree)?.is_empty())
    }

    /// Whether it has tests outside the packages that lie inside it. A workspace's root has none.
    pub(super) fn has_own_tests(&self, tree: &Tree) -> Result<bool> {
        for file in self.test_files(tree)? {
            let is_in_its_language = LanguageFamily::of(&file) == self.family;
            if is_in_its_language && !self.is_in_inner_package(tree, &file) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `place`, which is a file or a folder of the project, belongs to a package inside it.
    pub(super) fn is_in_inner_package(&self, tree: &Tree, place: &Path) -> bool {
        let Some(family) = self.family else { return false };
        let mut folders = place.ancestors().take_while(|folder| *folder != self.folder);
        folders.any(|folder| match family {
            // In Go, every folder is a package.
            LanguageFamily::Go => !tree.has(folder),
            _ => is_package(tree, folder, family),
        })
    }

    /// The files in its folder that may hold tests.
    fn test_files(&self, tree: &Tree) -> Result<Vec<PathBuf>> {
        if self.family == Some(LanguageFamily::Rust) {
            let signs = ["test]", "test(", "/// ```", "//! ```"];
            return tree.store.search(tree.oid, &signs, std::slice::from_ref(&self.folder));
        }
        let files = tree.listing.under(&self.folder);
        Ok(files.filter(|file| FileRole::of(file) == FileRole::Test).map(Path::to_owned).collect())
    }
}

#[derive(Default)]
pub(super) struct Touched {
    /// The outermost first, since its command may cover those inside it. Dependents come last.
    pub(super) projects: Vec<TouchedProject>,
    /// The changed files that belong to no project with tests.
    pub(super) other_code: Vec<ChangedFile>,
    /// The `countersign.toml` files above changed files that cannot be read, each with the reason.
    /// Their paths are from the artifact root.
    pub(super) unreadable_policies: BTreeMap<PathBuf, String>,
}

/// The projects of one tree, each folder looked at once.
struct Projects<'a> {
    tree: &'a Tree<'a>,
    host: &'a Host,
    by_folder: BTreeMap<PathBuf, Vec<DetectedCommand>>,
}

impl Projects<'_> {
    fn in_folder(&mut self, folder: &Path) -> &[DetectedCommand] {
        let (store, listing) = (self.tree.store, self.tree.listing);
        self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
            let root = &store.source().root.join(folder);
            let project = Project { root, tree: Some((store, listing)) };
            project.detect_from(&store.relative(folder), self.host)
        })
    }

    /// The projects in the nearest folder above `file` that has any that the file matters to.
    fn nearest(&mut self, file: &ChangedFile) -> Vec<(PathBuf, DetectedCommand)> {
        let store = self.tree.store;
        for folder in file.full_path.ancestors().skip(1) {
            if !can_be_project(&store.relative(folder)) {
                continue;
            }
            let mut found = Vec::new();
            for detected in self.in_folder(folder) {
                if file.matters_to(detected.family) {
                    found.push((folder.to_owned(), detected.clone()));
                }
            }
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }

    /// The policy files in the folders above `file` that cannot be read, each with the reason.
    fn unreadable_policies(&self, file: &ChangedFile) -> Vec<(PathBuf, String)> {
        let (store, listing) = (self.tree.store, self.tree.listing);
        let mut found = Vec::new();
        for folder in file.full_path.ancestors().skip(1) {
            let place = store.relative(folder);
            // The artifact root's own file is read with the task.
            if place.as_os_str().is_empty() || !can_be_project(&place) {
                continue;
            }
            let root = &store.source().root.join(folder);
            if let Err(error) = (Project { root, tree: Some((store, listing)) }).policy_command() {
                found.push((place.join(POLICY_FILE), error.message().to_owned()));
            }
        }
        found
    }

    /// Every project of the tree that lies in no other.
    fn outermost(&mut self) -> Vec<(PathBuf, DetectedCommand)> {
        let (store, listing) = (self.tree.store, self.tree.listing);
        let top = Project { root: &store.source().root, tree: Some((store, listing)) };
        let mut found: Vec<(PathBuf, DetectedCommand)> = Vec::new();
        for folder in top.subfolders() {
            if !found.iter().any(|(outer, _)| folder.starts_with(outer)) {
                found.extend(self.in_folder(&folder).iter().map(|it| (folder.clone(), it.clone())));
            }
        }
        found
    }
}

impl Touched {
    /// A project counts as the base has it, so a change cannot take its tests away. One that only
    /// the change has counts too.
    pub(super) fn find(
        base: &Tree,
        head: &Tree,
        changes: &Changes,
        terms: &GateSettings,
        host: &Host,
    ) -> Result<Self> {
        let needs_no_test = Scope::new(&terms.allow_untested, &[])?;
        let [mut old, mut new] =
            [base, head].map(|tree| Projects { tree, host, by_folder: BTreeMap::new() });
        let mut touched = Self::default();
        let mut looked_at_folders = BTreeSet::new();
        for change in &changes.list {
            let file = ChangedFile {
                path: change.path.clone(),
                full_path: change.full_path.clone(),
                family: family_of(head, &change.full_path)?,
            };
            let is_allowed =
                !terms.allow_untested.is_empty() && needs_no_test.allows(file.pattern());
            if is_allowed || file.is_outside_projects() {
                continue;
            }
            if looked_at_folders.insert(file.full_path.parent().map(Path::to_owned)) {
                touched.unreadable_policies.extend(new.unreadable_policies(&file));
            }
            let mut owners = old.nearest(&file);
            let had_owner = !owners.is_empty();
            owners.retain(|(folder, detected)| has_code(head, folder, detected.family));
            if change.new.is_some() {
                owners.extend(new.nearest(&file));
            } else if had_owner && owners.is_empty() {
                // The change removes the whole project, and the rules flag its removed tests.
                continue;
            }
            if owners.is_empty() && terms.test.is_none() && file.family.is_none() {
                // Any of a monorepo's projects could read a file that lies outside them all.
                owners = new.outermost();
            }
            if owners.is_empty() {
                touched.other_code.push(file.clone());
            }
            for (folder, detected) in owners {
                touched.add(folder, detected, &file);
            }
        }
        touched.projects.sort_by_key(|project| project.folder.iter().count());
        touched.add_dependents(&mut new)?;
        Ok(touched)
    }

    /// Adds the projects that use a touched one, and those that use these in their turn.
    fn add_dependents(&mut self, projects: &mut Projects) -> Result<()> {
        let mut next = 0;
        while let Some(used) = self.projects.get(next) {
            next += 1;
            let (used_folder, mut files) = (used.folder.clone(), used.files.clone());
            files.retain(|file| !FileRole::of(&file.path).is_test_side());
            let Some(family) = used.family.filter(|_| !files.is_empty()) else { continue };
            for user in files_that_use(projects.tree, &used_folder, family)? {
                let user =
                    ChangedFile { path: user.clone(), full_path: user, family: Some(family) };
                for (folder, DetectedCommand { family, command }) in projects.nearest(&user) {
                    let is_known =
                        self.projects.iter().any(|it| it.folder == folder && it.family == family);
                    if !is_known {
                        let files = files.clone();
                        self.projects.push(TouchedProject {
                            folder,
                            family,
                            command,
                            files,
                            is_dependent: true,
                        });
                    }
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, folder: PathBuf, detected: DetectedCommand, file: &ChangedFile) {
        let DetectedCommand { family, command } = detected;
        let mut projects = self.projects.iter_mut();
        match projects.find(|known| known.folder == folder && known.family == family) {
            Some(known) if known.files.last().is_some_and(|last| last.path == file.path) => {}
            Some(known) => known.files.push(file.clone()),
            None => {
                let files = vec![file.clone()];
                self.projects.push(TouchedProject {
                    folder,
                    family,
                    command,
                    files,
                    is_dependent: false,
                });
            }
        }
    }
}

fn has_code(tree: &Tree, folder: &Path, family: Option<LanguageFamily>) -> bool {
    tree.listing.under(folder).any(|file| family.is_none() || LanguageFamily::of(file) == family)
}
