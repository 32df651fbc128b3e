//! Finds the project that each changed file belongs to, and the projects that use those.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use countersign_core::Result;
use countersign_core::scope::Scope;
use countersign_core::task::GateSettings;
use countersign_sandbox::Host;
use countersign_source::FileRole;
use countersign_workspace::Changes;

use super::changed_file::ChangedFile;
use super::dependents::files_that_use;
use super::finder::{DetectedProject, ProjectFinder};
use super::project::TouchedProject;
use crate::tree::Tree;

/// The changed files that need tests, sorted into their projects.
#[derive(Default)]
pub(super) struct TouchedCode {
    /// The outermost first, since its command may cover those inside it. Dependents come last.
    pub(super) projects: Vec<TouchedProject>,
    /// The changed files that belong to no project with tests.
    pub(super) loose_files: Vec<ChangedFile>,
    /// The `countersign.toml` files above changed files that cannot be read, each with the reason.
    /// Their paths are from the artifact root.
    pub(super) unreadable_policies: BTreeMap<PathBuf, String>,
}

/// Sorts `changes` into projects. A project counts as the base has it, so that a change cannot take
/// its tests away. One that only the candidate has counts too.
pub(super) fn find_touched_code(
    base: &Tree,
    head: &Tree,
    changes: &Changes,
    settings: &GateSettings,
    host: &Host,
) -> Result<TouchedCode> {
    let untested_scope = Scope::new(&settings.allow_untested, &[])?;
    let mut base_projects = ProjectFinder::new(base, host);
    let mut head_projects = ProjectFinder::new(head, host);
    let mut touched = TouchedCode::default();
    let mut visited_folders = BTreeSet::new();
    for change in &changes.list {
        let file = ChangedFile::new(change, head)?;
        let path = &change.full_path;
        let is_allowed_untested =
            !settings.allow_untested.is_empty() && untested_scope.allows(file.path_in_settings());
        if is_allowed_untested || file.is_outside_projects() {
            tracing::debug!(?path, is_allowed_untested, "a changed file needs no tests");
            continue;
        }
        if visited_folders.insert(path.parent()) {
            touched.unreadable_policies.extend(head_projects.unreadable_policies(path));
        }
        let mut owners = base_projects.nearest(path, file.project_family());
        let had_owner = !owners.is_empty();
        owners.retain(|project| project.has_code_in(head));
        if change.new.is_some() {
            owners.extend(head_projects.nearest(path, file.project_family()));
        } else if had_owner && owners.is_empty() {
            // The rules that read the change flag the project's removed tests.
            tracing::debug!(?path, "a file is removed with its whole project");
            continue;
        }
        if owners.is_empty() && settings.test.is_none() && file.family.is_none() {
            tracing::debug!(?path, "a data file lies outside all projects, so any could read it");
            owners = head_projects.outermost();
        }
        if owners.is_empty() {
            tracing::debug!(?path, "a changed file belongs to no project with tests");
            touched.loose_files.push(file.clone());
        }
        for owner in owners {
            add_file(&mut touched.projects, owner, &file);
        }
    }
    touched.projects.sort_by_key(|project| project.folder.iter().count());
    add_dependents(&mut touched.projects, &mut head_projects)?;
    Ok(touched)
}

fn add_file(projects: &mut Vec<TouchedProject>, owner: DetectedProject, file: &ChangedFile) {
    if let Some(known) = projects.iter_mut().find(|known| is_same_project(known, &owner)) {
        // The base and the candidate usually give a file the same owner.
        if known.files.last().is_none_or(|last| last.path != file.path) {
            known.files.push(file.clone());
        }
        return;
    }
    let DetectedProject { folder, family, command } = owner;
    tracing::debug!(?folder, ?family, file = ?file.path, "a project has a changed file");
    let files = vec![file.clone()];
    projects.push(TouchedProject { folder, family, command, files, is_dependent: false });
}

/// Adds the projects that use a touched one, and those that use these in their turn.
fn add_dependents(projects: &mut Vec<TouchedProject>, finder: &mut ProjectFinder) -> Result<()> {
    let mut next = 0;
    while let Some(used) = projects.get(next) {
        next += 1;
        let Some(used_family) = used.family else { continue };
        let mut files = used.files.clone();
        files.retain(|file| !FileRole::of(&file.path).is_test_side());
        if files.is_empty() {
            continue;
        }
        for user in files_that_use(finder.tree, &used.folder, used_family)? {
            for dependent in finder.nearest(&user, Some(used_family)) {
                if projects.iter().any(|known| is_same_project(known, &dependent)) {
                    continue;
                }
                let DetectedProject { folder, family, command } = dependent;
                tracing::debug!(?folder, ?family, file = ?user, "a project uses a touched one");
                let files = files.clone();
                projects.push(TouchedProject {
                    folder,
                    family,
                    command,
                    files,
                    is_dependent: true,
                });
            }
        }
    }
    Ok(())
}

fn is_same_project(touched: &TouchedProject, detected: &DetectedProject) -> bool {
    touched.folder == detected.folder && touched.family == detected.family
}
