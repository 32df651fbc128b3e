//! Compiles a policy to the file system that a process sees.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::policy::{Access, ProjectMount};
use crate::{Policy, real_path};

const TMP: &str = "/tmp";
/// `/run` holds the machine's sockets, and on some systems these.
const KEPT: [&str; 5] = [
    "/etc/resolv.conf",
    "/run/media",
    "/run/current-system",
    "/run/opengl-driver",
    "/run/wrappers",
];

#[derive(Debug, Clone, PartialEq)]
enum Mount {
    Read(PathBuf),
    Write(PathBuf),
    /// A read-only folder that holds nothing but other mounts.
    Empty,
    /// A file that cannot be opened.
    Masked,
    Temporary,
    Link(PathBuf),
    Devices,
    Processes,
}

type Mounts = BTreeMap<PathBuf, Mount>;

/// Bubblewrap's arguments, and the sockets that they hide. `named` are the command's words and the
/// values of its variables.
pub(super) fn arguments(policy: &Policy, named: &[&OsString]) -> (Vec<OsString>, Vec<PathBuf>) {
    let mut mounts = layout(policy, named);
    let sockets = hide_sockets(&mut mounts, policy);
    if let Some(stage) = &policy.stage {
        set_stage(&mut mounts, stage, policy);
    }
    let (mut args, mut afterwards) = (Vec::<OsString>::new(), Vec::new());
    for (place, mount) in mounts {
        let (option, source) = match mount {
            Mount::Read(from) | Mount::Write(from) if from.starts_with("/dev") => {
                ("--dev-bind-try", Some(from))
            }
            Mount::Read(from) => ("--ro-bind-try", Some(from)),
            Mount::Write(from) => ("--bind-try", Some(from)),
            Mount::Masked => ("--ro-bind", Some("/dev/null".into())),
            Mount::Link(target) => ("--symlink", Some(target)),
            Mount::Empty => {
                afterwards.extend(["--remount-ro".into(), place.clone().into()]);
                ("--tmpfs", None)
            }
            Mount::Temporary => ("--tmpfs", None),
            Mount::Devices => ("--dev", None),
            Mount::Processes => ("--proc", None),
        };
        args.push(option.into());
        args.extend(source.into_iter().chain([place]).map(OsString::from));
    }
    ([args, afterwards].concat(), sockets)
}

fn layout(policy: &Policy, named: &[&OsString]) -> Mounts {
    let tmp = real_path(Path::new(TMP));
    let shared = [tmp.clone(), "/run".into(), "/dev".into()].map(|path| (path, Access::Hidden));
    let kept = KEPT.iter().map(|path| {
        if path.starts_with("/run") { path.into() } else { real_path(Path::new(path)) }
    });
    let own = policy.hidden.iter().chain(&policy.write).map(|path| path.as_os_str());
    let related =
        own.chain(named.iter().map(|text| text.as_os_str())).flat_map(|text| within(&tmp, text));
    let readable =
        kept.chain(related).chain(policy.sockets.iter().cloned()).map(|path| (path, Access::Read));
    // A program's name is no grant, so what is hidden stays so.
    let readable = readable.filter(|(path, _)| {
        policy.sockets.contains(path)
            || !policy.hidden.iter().any(|hidden| path.starts_with(hidden))
    });

    let mut mounts =
        Mounts::from([("/".into(), Mount::Read("/".into())), ("/proc".into(), Mount::Processes)]);
    for (path, access) in policy.layers(shared.into_iter().chain(readable).collect()) {
        let mount = match access {
            _ if !path.exists() => continue,
            Access::Read => Mount::Read(path.clone()),
            Access::Write => Mount::Write(path.clone()),
            Access::Hidden if path == tmp => Mount::Temporary,
            Access::Hidden if path == Path::new("/dev") => Mount::Devices,
            Access::Hidden if path.is_dir() => Mount::Empty,
            Access::Hidden => Mount::Masked,
        };
        // A mount cannot be renamed, and so cannot carry what is hidden to another path.
        if let (Access::Hidden, Some((top, Mount::Write(_)))) = (access, around(&mounts, &path)) {
            let between: Vec<&Path> =
                path.ancestors().skip(1).take_while(|above| *above != top).collect();
            mounts.extend(
                between.into_iter().map(|above| (above.into(), Mount::Write(above.into()))),
            );
        }
        mounts.insert(path, mount);
    }
    for (link, target) in &policy.links {
        if matches!(around(&mounts, link), Some((_, Mount::Empty | Mount::Temporary))) {
            mounts.insert(link.clone(), Mount::Link(target.clone()));
        }
    }
    mounts
}

/// The entries of `tmp` that `text` names: a project, a home or a program may be in one.
fn within(tmp: &Path, text: &OsStr) -> Vec<PathBuf> {
    let prefix = format!("{}/", tmp.display());
    let text = text.to_string_lossy();
    let rests = text.match_indices(&prefix).map(|(at, _)| &text[at + prefix.len()..]);
    let names = rests.flat_map(|rest| {
        [
            rest.split('/').next(),
            rest.split(|c: char| c.is_whitespace() || "/:;\"'".contains(c)).next(),
        ]
    });
    let entries =
        names.flatten().filter(|name| !matches!(*name, "" | "." | "..")).map(|name| tmp.join(name));
    entries
        .filter(|path| {
            !path.is_symlink() && (path.is_dir() || (path.is_file() && path.as_os_str() == &*text))
        })
        .collect()
}

/// The mount that `path` is in.
fn around<'a>(mounts: &'a Mounts, path: &Path) -> Option<(&'a PathBuf, &'a Mount)> {
    path.ancestors().find_map(|above| mounts.get_key_value(above))
}

/// A socket can be connected to even on a read-only mount. Gives those that it has hidden.
fn hide_sockets(mounts: &mut Mounts, policy: &Policy) -> Vec<PathBuf> {
    let mut hidden = Vec::new();
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    for line in table.split(|byte| *byte == b'\n') {
        let Some(start) = line.windows(2).position(|pair| pair == b" /") else { continue };
        let path = real_path(Path::new(OsStr::from_bytes(&line[start + 1..])));
        let is_open = matches!(around(mounts, &path), Some((_, Mount::Read(_))))
            && !policy.sockets.iter().any(|granted| path.starts_with(granted));
        if is_open && path.metadata().is_ok_and(|found| found.file_type().is_socket()) {
            mounts.insert(path.clone(), Mount::Masked);
            hidden.push(path);
        }
    }
    hidden
}

fn set_stage(mounts: &mut Mounts, stage: &ProjectMount, policy: &Policy) {
    // Bubblewrap would follow a link in the copy while it can still write anywhere.
    let can_hold = |inside: &Path, source: &Path| {
        let place = stage.copy.join(inside);
        let is_direct =
            !place.ancestors().take_while(|part| *part != stage.copy).any(Path::is_symlink);
        is_direct
            && match place.metadata() {
                Ok(found) => found.is_dir() == source.is_dir(),
                Err(error) => error.kind() == std::io::ErrorKind::NotFound,
            }
    };
    let is_lent = |inside: &Path| stage.lent.iter().any(|lent| inside.starts_with(lent));
    let mut shown: Vec<PathBuf> = Vec::new();
    for (place, mount) in mounts
        .extract_if(.., |place, _| {
            place.starts_with(&stage.project) || place.starts_with(&stage.copy)
        })
        .collect::<Vec<_>>()
    {
        let Ok(inside) = place.strip_prefix(&stage.project) else { continue };
        // What is hidden within a part of the project that is shown stays hidden.
        let is_within = shown.iter().any(|above| place.starts_with(above));
        if is_within
            || (matches!(mount, Mount::Read(_))
                && inside != Path::new("")
                && can_hold(inside, &place))
        {
            mounts.insert(
                if is_lent(inside) { stage.host_mount.join(inside) } else { place.clone() },
                mount,
            );
            shown.push(place);
        }
    }
    let is_writable = policy.write.contains(&stage.copy);
    mounts.extend([
        (
            stage.project.clone(),
            if is_writable {
                Mount::Write(stage.copy.clone())
            } else {
                Mount::Read(stage.copy.clone())
            },
        ),
        (stage.copy.clone(), Mount::Link(stage.project.clone())),
        (stage.host_mount.clone(), Mount::Read(stage.copy.clone())),
    ]);
    for inside in &stage.lent {
        let (source, place) = (stage.project.join(inside), stage.host_mount.join(inside));
        if can_hold(inside, &source) && stage.copy.join(inside).exists() {
            mounts.insert(place, Mount::Read(source));
        } else {
            mounts.retain(|other, _| !other.starts_with(&place));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stage_follows_no_link_of_the_copy_and_uncovers_nothing() {
        let top = tempfile::tempdir().unwrap();
        let [project, copy, host_mount] =
            ["project", "copy", "backstage"].map(|name| real_path(top.path()).join(name));
        for folder in [
            project.join("data/a"),
            project.join("more/held"),
            project.join("lent/held"),
            copy.join("lent"),
        ] {
            fs::create_dir_all(folder).unwrap();
        }
        std::os::unix::fs::symlink("/oldroot/home", copy.join("data")).unwrap();
        let stage = ProjectMount {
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
        set_stage(&mut mounts, &stage, &policy);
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
