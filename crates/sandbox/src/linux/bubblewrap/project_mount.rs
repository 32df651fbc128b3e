//! Mounts a copy over the project's own path, for tools that have that path written down.
//!
//! The copy then covers the user's dependencies and git objects. They are mounted within a second
//! view of the copy, the host mount, and the copy holds links to them. Binding them in place would
//! leave tools no room for their caches.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::mounts::{Mount, Mounts};
use crate::policy::{Policy, ProjectMount};

/// Changes `mounts` so that the copy is seen at the project's path.
pub(super) fn mount_over_project(mounts: &mut Mounts, paths: &ProjectMount, policy: &Policy) {
    move_mounts_in_project(mounts, paths);
    let ProjectMount { copy, project, host_mount, lent } = paths;
    let at_project = if policy.write.contains(copy) {
        Mount::Write(copy.clone())
    } else {
        Mount::Read(copy.clone())
    };
    mounts.insert(project.clone(), at_project);
    mounts.insert(copy.clone(), Mount::Link(project.clone()));
    mounts.insert(host_mount.clone(), Mount::Read(copy.clone()));
    for folder in lent {
        let source = project.join(folder);
        let target = host_mount.join(folder);
        if can_be_mount_point(copy, folder, &source) && copy.join(folder).exists() {
            mounts.insert(target, Mount::Read(source));
        } else {
            mounts.retain(|path, _| !path.starts_with(&target));
        }
    }
}

/// Takes out the mounts in the project and in the copy. The parts of the project that are granted
/// for reading are put back: in the host mount if they are lent, and else on top of the copy.
fn move_mounts_in_project(mounts: &mut Mounts, paths: &ProjectMount) {
    let ProjectMount { copy, project, host_mount, lent } = paths;
    let covered: Vec<(PathBuf, Mount)> = mounts
        .extract_if(.., |path, _| path.starts_with(project) || path.starts_with(copy))
        .collect();
    let mut shown: Vec<PathBuf> = Vec::new();
    for (path, mount) in covered {
        let Ok(inside) = path.strip_prefix(project) else { continue };
        // What is hidden within a part of the project that is shown stays hidden.
        let is_within_shown = shown.iter().any(|above| path.starts_with(above));
        let is_read_grant = matches!(mount, Mount::Read(_)) && inside != Path::new("");
        if is_within_shown || (is_read_grant && can_be_mount_point(copy, inside, &path)) {
            let is_lent = lent.iter().any(|folder| inside.starts_with(folder));
            let target = if is_lent { host_mount.join(inside) } else { path.clone() };
            mounts.insert(target, mount);
            shown.push(path);
        }
    }
}

/// Whether `source` can safely be mounted at the path `inside` the copy. Bubblewrap would follow a
/// link in the copy while it can still write anywhere.
fn can_be_mount_point(copy: &Path, inside: &Path, source: &Path) -> bool {
    let target = copy.join(inside);
    if target.ancestors().take_while(|above| *above != copy).any(Path::is_symlink) {
        return false;
    }
    match target.metadata() {
        Ok(metadata) => metadata.is_dir() == source.is_dir(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}
