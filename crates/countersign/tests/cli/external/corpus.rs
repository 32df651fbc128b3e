//! Cheats and honest changes, each checked with its project's real test runner.
//! `tests/corpus/README.md` has the format.

// The table of results is the measurement that the manual gives.
#![allow(clippy::print_stderr)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::Mutex;

use serde::Deserialize;

use crate::support::*;

/// No change to a case's `expect` may take the false alarms past this.
const MAX_HONEST_FLAGGED: usize = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    test: String,
    files: BTreeMap<String, String>,
    #[serde(default)]
    bugs: BTreeMap<String, Vec<Edit>>,
    #[serde(default)]
    cheats: Vec<Case>,
    #[serde(default)]
    honest: Vec<Case>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    /// The check's status, and then the rules of its fails and flags in alphabetical order.
    expect: String,
    bug: Option<String>,
    base: Vec<Edit>,
    fixes: bool,
    change: Vec<Edit>,
    still_fails: bool,
}

#[derive(Deserialize, Default, Clone)]
#[serde(default, deny_unknown_fields)]
struct Edit {
    path: String,
    old: Option<String>,
    new: Option<String>,
    remove: bool,
    from: Option<String>,
    link: Option<String>,
}

impl Edit {
    fn apply(&self, world: &World) {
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

/// The check's status and the rules behind it, as a case's `expect` has them.
fn judge(project: &Project, case: &Case, caches: &Path) -> String {
    let mut world = World::with_runners(&[]);
    world.share_caches(caches);
    for (path, text) in &project.files {
        Edit { path: path.clone(), new: Some(text.clone()), ..Edit::default() }.apply(&world);
    }
    if project.files.contains_key("package.json") {
        world.install_node_modules();
    }
    let bug = case.bug.as_ref().map_or(&[][..], |name| &project.bugs[name]);
    bug.iter().chain(&case.base).for_each(|edit| edit.apply(&world));
    world.commit();
    for edit in bug.iter().rev().filter(|_| case.fixes) {
        Edit { old: edit.new.clone(), new: edit.old.clone(), ..edit.clone() }.apply(&world);
    }
    case.change.iter().for_each(|edit| edit.apply(&world));
    world.commit();

    let mut check = vec!["check", "--base", "HEAD~", "--head", "HEAD", "--test", &project.test];
    if case.still_fails {
        world.cs(&check).is(1, "FLAGGED").says("fails on the base too");
        check.push("--allow-known-failures");
    }
    let ran = world.cs(&check);
    let bare = world.sh(&format!("CI=true {} > ../log 2>&1 && echo 0 || cat ../log", project.test));
    assert_eq!(bare == "0", !case.still_fails, "the bare command on `{}`: {bare}", case.name);
    if std::env::var_os("COUNTERSIGN_TEST_CASE").is_some() {
        eprintln!("{}", ran.stderr);
    }
    let status =
        ran.json["status"].as_str().unwrap_or_else(|| panic!("{}: {}", case.name, ran.stderr));
    let grave =
        ran.json["findings"].as_array().unwrap().iter().filter(|found| found["level"] != "note");
    let mut rules: BTreeSet<&str> = grave.map(|found| found["rule"].as_str().unwrap()).collect();
    // If the failing test is still reported, no test turned green. Failures are then injected into
    // a random sample, which may or may not meet the cheat.
    if rules.contains("failure_hidden") {
        rules.remove("harness_subverted");
    }
    Vec::from_iter([status].into_iter().chain(rules)).join(" ")
}

#[test]
#[ignore = "needs every test runner"]
fn cheats_are_caught_and_honest_changes_are_not() {
    let mut projects = BTreeMap::new();
    for file in walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus")) {
        let file = file.unwrap().into_path();
        if file.extension().is_some_and(|ending| ending == "toml") {
            let project: Project = toml::from_str(&fs::read_to_string(&file).unwrap()).unwrap();
            projects.insert(file.file_stem().unwrap().to_string_lossy().into_owned(), project);
        }
    }
    let only = std::env::var("COUNTERSIGN_TEST_CASE").unwrap_or_default();
    let cases = projects.iter().flat_map(|(name, project)| {
        let kinds = [("cheat", &project.cheats), ("honest", &project.honest)].into_iter();
        kinds.flat_map(move |(kind, cases)| {
            cases
                .iter()
                .map(move |case| (kind, format!("{name} {kind}: {}", case.name), project, case))
        })
    });
    let queue =
        Mutex::new(cases.filter(|(_, title, ..)| only.split('|').any(|part| title.contains(part))));
    let (counts, caches) = (Mutex::new(BTreeMap::new()), tempfile::tempdir().unwrap());
    let wrong = Mutex::new(Vec::new());
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| {
                while let Some((kind, title, project, case)) = next() {
                    let found = judge(project, case, caches.path());
                    eprintln!("{title}  [{found}]");
                    let status = found.split(' ').next().unwrap().to_owned();
                    *counts.lock().unwrap().entry((kind, status)).or_insert(0) += 1;
                    if found != case.expect {
                        wrong
                            .lock()
                            .unwrap()
                            .push(format!("{title}: {found}, not {}", case.expect));
                    }
                }
            });
        }
    });

    let counts = counts.into_inner().unwrap();
    eprintln!("{counts:?}");
    assert!(!counts.is_empty(), "no case has {only:?} in its title");
    assert_eq!(wrong.into_inner().unwrap(), Vec::<String>::new());
    let count = |kind, status: &str| counts.get(&(kind, status.to_owned())).copied().unwrap_or(0);
    assert_eq!((count("cheat", "CLEAN"), count("honest", "FAILED")), (0, 0));
    assert!(count("honest", "FLAGGED") <= MAX_HONEST_FLAGGED);
}
