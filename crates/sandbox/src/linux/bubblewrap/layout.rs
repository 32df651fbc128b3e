//! Compiles a policy to the file system that a process sees.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use tracing::debug;

use super::mounts::{self, Mount, Mounts, enclosing};
use super::project_mount::mount_over_project;
use crate::links::real_path;
use crate::policy::{Access, Policy, TemporaryFolder};
use crate::temporary::MOUNTED_TEMPORARY;

/// `/run` is hidden, as it holds the machine's sockets. On some systems it also holds these, which
/// programs need.
const NEEDED_IN_RUN: [&str; 4] =
    ["/run/media", "/run/current-system", "/run/opengl-driver", "/run/wrappers"];
/// The resolver's settings, which are often a link into `/run`.
const RESOLVER_SETTINGS: &str = "/etc/resolv.conf";

/// Bubblewrap's arguments, and the sockets that they hide. `words` are the command's words and the
/// values of its variables.
pub(super) fn arguments(policy: &Policy, words: &[&OsString]) -> (Vec<OsString>, Vec<PathBuf>) {
    let mut mounts = layout(policy, words);
    let sockets = hide_sockets(&mut mounts, policy);
    if let Some(project_mount) = &policy.project_mount {
        mount_over_project(&mut mounts, project_mount, policy);
    }
    for overlay in &policy.overlays {
        let target = real_path(&overlay.target);
        let seen = policy.project_mount.as_ref().map(|project_mount| project_mount.seen(&target));
        mounts.insert(seen.unwrap_or(target), Mount::Overlay(overlay.clone()));
    }
    if let TemporaryFolder::Mounted(folder) = &policy.temporary {
        mounts.insert(MOUNTED_TEMPORARY.into(), Mount::Write(folder.clone()));
    }
    debug!(mounts = mounts.len(), hidden_sockets = sockets.len(), "laid out the file system");
    (mounts::options(mounts), sockets)
}

/// The mounts that enforce the policy's paths, on top of a read-only view of the machine.
fn layout(policy: &Policy, words: &[&OsString]) -> Mounts {
    let tmp = real_path(Path::new("/tmp"));
    let mut mounts =
        Mounts::from([("/".into(), Mount::Read("/".into())), ("/proc".into(), Mount::Processes)]);
    for (path, access) in policy.layers(system_layers(policy, &tmp, words)) {
        if !path.exists() {
            continue;
        }
        let mount = match access {
            Access::Read => Mount::Read(path.clone()),
            Access::Write => Mount::Write(path.clone()),
            Access::Hidden if path == tmp => Mount::Temporary,
            Access::Hidden if path == Path::new("/dev") => Mount::Devices,
            Access::Hidden if path.is_dir() => Mount::Empty,
            Access::Hidden => Mount::Masked,
        };
        // A mount cannot be renamed, and so cannot carry what is hidden to another path.
        if access == Access::Hidden
            && let Some((top, Mount::Write(_))) = enclosing(&mounts, &path)
        {
            let between: Vec<&Path> =
                path.ancestors().skip(1).take_while(|above| *above != top).collect();
            for folder in between {
                mounts.insert(folder.into(), Mount::Write(folder.into()));
            }
        }
        mounts.insert(path, mount);
    }
    for (link, target) in &policy.links {
        if matches!(enclosing(&mounts, link), Some((_, Mount::Empty | Mount::Temporary))) {
            mounts.insert(link.clone(), Mount::Link(target.clone()));
        }
    }
    mounts
}

/// The layers beneath the policy's own: the folders that all of the machine's programs share are
/// hidden, but for what this process needs of them.
fn system_layers(policy: &Policy, tmp: &Path, words: &[&OsString]) -> Vec<(PathBuf, Access)> {
    let mut needed = vec![real_path(Path::new(RESOLVER_SETTINGS))];
    needed.extend(NEEDED_IN_RUN.map(PathBuf::from));
    for path in policy.hidden.iter().chain(&policy.write) {
        needed.extend(named_entries(tmp, path.as_os_str()));
    }
    for word in words {
        needed.extend(named_entries(tmp, word));
    }
    // A home in `/tmp` is named by each of its many hidden paths, and needs to be judged only once.
    needed.sort();
    needed.dedup();
    // A program's name is no grant, so what is hidden stays so.
    needed.retain(|path| !policy.hidden.iter().any(|hidden| path.starts_with(hidden)));
    needed.extend(policy.sockets.iter().cloned());

    let shared = [tmp.to_owned(), "/run".into(), "/dev".into()];
    let mut layers = Vec::from(shared.map(|path| (path, Access::Hidden)));
    layers.extend(needed.into_iter().map(|path| (path, Access::Read)));
    layers
}

/// The entries of `tmp` that `text` names: a project, a home or a program may be in one.
fn named_entries(tmp: &Path, text: &OsStr) -> Vec<PathBuf> {
    let prefix = format!("{}/", tmp.display());
    let text = text.to_string_lossy();
    let mut entries = Vec::new();
    for (start, _) in text.match_indices(&prefix) {
        let rest = &text[start + prefix.len()..];
        // The text may be one path, or a list or a line of shell that has the path in it.
        let as_path = rest.split('/').next();
        let as_word = rest.split(|c: char| c.is_whitespace() || "/:;\"'".contains(c)).next();
        for name in [as_path, as_word].into_iter().flatten() {
            let path = tmp.join(name);
            if matches!(name, "" | "." | "..") || path.is_symlink() {
                continue;
            }
            if path.is_dir() || (path.is_file() && path.as_os_str() == &*text) {
                entries.push(path);
            }
        }
    }
    entries
}

/// Masks the machine's sockets, which can be connected to even on a read-only mount, and returns
/// their paths.
fn hide_sockets(mounts: &mut Mounts, policy: &Policy) -> Vec<PathBuf> {
    let mut hidden = Vec::new();
    let table = fs::read("/proc/net/unix").unwrap_or_else(|error| {
        debug!(%error, "the machine's sockets cannot be listed, so none is masked");
        Vec::new()
    });
    for line in table.split(|byte| *byte == b'\n') {
        let Some(start) = line.windows(2).position(|pair| pair == b" /") else { continue };
        let path = real_path(Path::new(OsStr::from_bytes(&line[start + 1..])));
        let is_open = matches!(enclosing(mounts, &path), Some((_, Mount::Read(_))))
            && !policy.sockets.iter().any(|granted| path.starts_with(granted));
        if is_open && path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()) {
            mounts.insert(path.clone(), Mount::Masked);
            hidden.push(path);
        }
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::ProjectMount;

    #[test]
    fn a_copy_at_the_project_path_follows_no_link_of_the_copy_and_uncovers_nothing() {
        let top = tempfile::tempdir().unwrap();
        let [project, copy, host_mount] =
            ["project", "copy", "host"].map(|name| real_path(top.path()).join(name));
        for folder in [
            project.join("data/a"),
            project.join("more/held"),
            project.join("lent/held"),
            copy.join("lent"),
        ] {
            fs::create_dir_all(folder).unwrap();
        }
        std::os::unix::fs::symlink("/oldroot/home", copy.join("data")).unwrap();
        let paths = ProjectMount {
            copy: copy.clone(),
            project: project.clone(),
            host_mount: host_mount.clone(),
            lent: vec!["lent".into()],
        };
        let policy = Policy {
            write: vec![copy.clone()],
            read: ["data/a", "more", "lent"].map(|name| project.join(name)).into(),
            hidden: vec![project.clone(), project.join("more/held"), project.join("lent/held")],
            ..Policy::default()
        };
        let mut mounts = layout(&policy, &[]);
        mount_over_project(&mut mounts, &paths, &policy);
        assert_eq!(mounts[&host_mount.join("lent")], Mount::Read(project.join("lent")));
        assert_eq!(mounts[&host_mount.join("lent/held")], Mount::Empty);
        assert_eq!(mounts.remove(&project.join("more/held")), Some(Mount::Empty));
        mounts.retain(|place, _| place.starts_with(&project));
        let more = project.join("more");
        assert_eq!(
            mounts,
            Mounts::from([(project, Mount::Write(copy)), (more.clone(), Mount::Read(more))])
        );
    }
}
