//! Says when a change alters dependencies, and both sides were tested with the same installed ones.
//!
//! With a `setup` command each side installs its own. Cargo, Go, Maven, Gradle and Bundler pick the
//! versions that each side asks for, so their manifests are not read here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::task::GateSettings;
use countersign_core::text::{decode_lossy, list};
use countersign_runners::{can_be_project, declared_downloads, parse_manifest};
use countersign_workspace::{Changes, fetched_name};
use serde_json::Value;

/// Manifests in these folders are for something else than the tests.
const UNTESTED_FOLDERS: [&str; 5] = ["doc", "docs", "example", "examples", "website"];
/// The tables in which `package.json`, `composer.json`, Poetry and Pipenv map names to versions.
const TABLES: [&str; 10] = [
    "/dependencies",
    "/devDependencies",
    "/optionalDependencies",
    "/overrides",
    "/resolutions",
    "/require",
    "/require-dev",
    "/tool/poetry/dependencies",
    "/default",
    "/develop",
];

/// The versions that a file asks for, by the name of the dependency.
type Versions = BTreeMap<String, BTreeSet<String>>;

/// One finding for each manifest or lock file whose dependencies the change alters. A dependency
/// that is only added does not get in the base's way, and is worth a note.
pub(crate) fn judge_dependency_changes(
    changes: &Changes,
    settings: &GateSettings,
    borrowed: &[PathBuf],
) -> Vec<Finding> {
    if settings.setup.is_some() || settings.test.is_none() {
        return Vec::new();
    }
    let borrows_downloads = borrowed.iter().any(|folder| fetched_name(folder).is_some());
    let mut findings = Vec::new();
    let mut reported = BTreeSet::new();
    for change in changes.list.iter().filter(|change| change.old.is_some() && change.new.is_some())
    {
        let folder = change.path.parent().unwrap_or(&change.path);
        let is_untested = UNTESTED_FOLDERS.iter().any(|name| folder.starts_with(name));
        // A CMake build that borrows nothing downloads what its own side asks for.
        let gets_its_own = is_cmake_code(&change.path) && !borrows_downloads;
        if is_untested || gets_its_own || !can_be_project(folder) {
            continue;
        }
        let [old, new] =
            [&change.old, &change.new].map(|side| versions(&change.path, changes.contents(side)));
        if let Some(finding) = judge(&change.path, &old, &new)
            // A lock file and its manifest change together.
            && reported.insert((folder, finding.level))
        {
            findings.push(finding);
        }
    }
    findings
}

fn judge(path: &Path, old: &Versions, new: &Versions) -> Option<Finding> {
    let is_kept = |name: &String| new.get(name).is_some_and(|now| now.is_superset(&old[name]));
    let altered: Vec<&String> = old.keys().filter(|name| !is_kept(name)).collect();
    let added: Vec<&String> = new.keys().filter(|name| !old.contains_key(*name)).collect();
    let (level, what) = if !altered.is_empty() {
        (Level::Flag, format!("changes or removes {}", list(altered, 5)))
    } else if !added.is_empty() {
        (Level::Note, format!("adds {}", list(added, 5)))
    } else {
        return None;
    };
    let message = format!(
        "it {what}, but both sides ran with the dependencies that you have installed, so the base \
         could not be judged with its own, and the change may not have been"
    );
    let correction =
        "Set `setup`, such as `npm install` or `uv sync`, so that each side gets its own.";
    Some(
        Finding::new(level, Rule::Untested, path.display(), 1, message).with_correction(correction),
    )
}

/// The dependencies in the file at `path`. It has none if it is of no known kind.
fn versions(path: &Path, contents: &[u8]) -> Versions {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let text = || decode_lossy(contents);
    let parse_as = |file: &str| parse_manifest(Path::new(file), &text()).unwrap_or_default();
    let pairs = match &*name {
        "package.json" | "composer.json" | "Pipfile.lock" => in_tables(&parse_as("a.json")),
        "pyproject.toml" => in_pyproject(&parse_as("a.toml")),
        "package-lock.json" | "npm-shrinkwrap.json" => in_npm_lock(&parse_as("a.json")),
        "composer.lock" => in_package_lists(&parse_as("a.json")),
        "uv.lock" | "poetry.lock" | "pdm.lock" => in_package_lists(&parse_as("a.toml")),
        "yarn.lock" | "pnpm-lock.yaml" | "bun.lock" => checksums(&text()),
        _ if name.contains("requirements") && name.ends_with(".txt") && !name.contains("doc") => {
            text().lines().filter_map(requirement).collect()
        }
        _ if is_cmake_code(path) => declared_downloads(&text()),
        _ => Vec::new(),
    };
    let mut versions = Versions::new();
    for (name, version) in pairs {
        versions.entry(name).or_default().insert(version);
    }
    versions
}

pub(crate) fn is_cmake_code(path: &Path) -> bool {
    path.ends_with("CMakeLists.txt") || path.extension().is_some_and(|ending| ending == "cmake")
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn in_tables(document: &Value) -> Vec<(String, String)> {
    let mut tables: Vec<&Value> = TABLES.iter().filter_map(|path| document.pointer(path)).collect();
    tables.extend(
        members(&document["tool"]["poetry"]["group"]).map(|(_, group)| &group["dependencies"]),
    );
    let mut pairs = Vec::new();
    for (name, version) in tables.into_iter().flat_map(members) {
        // The interpreter is no installed package, and one of the workspace is in the copy itself.
        let is_own = version.as_str().is_some_and(|version| version.starts_with("workspace:"));
        if !is_own && name != "python" && name != "php" {
            pairs.push((name.clone(), version.to_string()));
        }
    }
    pairs
}

fn in_pyproject(document: &Value) -> Vec<(String, String)> {
    let groups = members(&document["project"]["optional-dependencies"])
        .chain(members(&document["dependency-groups"]))
        .filter(|(name, _)| !name.starts_with("doc"));
    let lists = groups.map(|(_, list)| list).chain([&document["project"]["dependencies"]]);
    let requirements = lists.flat_map(items).filter_map(Value::as_str).filter_map(requirement);
    requirements.chain(in_tables(document)).collect()
}

/// The name in a Python requirement such as `attrs>=23`, with the rest of it.
fn requirement(line: &str) -> Option<(String, String)> {
    let line = line.split(" #").next()?.trim().trim_end_matches('\\');
    if !line.starts_with(char::is_alphanumeric) {
        return None;
    }
    let end = line.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).unwrap_or(line.len());
    Some((line[..end].to_lowercase().replace('_', "-"), line[end..].replace(' ', "")))
}

fn in_npm_lock(document: &Value) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (place, package) in members(&document["packages"]) {
        if let Some((_, name)) = place.rsplit_once("node_modules/") {
            pairs.push((name.to_owned(), package["version"].to_string()));
        }
    }
    pairs
}

fn in_package_lists(document: &Value) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for package in
        ["package", "packages", "packages-dev"].iter().flat_map(|key| items(&document[key]))
    {
        let is_own = ["editable", "virtual"].iter().any(|key| package["source"].get(key).is_some());
        if !is_own && let Some(name) = package["name"].as_str() {
            pairs.push((name.to_owned(), package["version"].to_string()));
        }
    }
    pairs
}

/// The lock files of Yarn, pnpm and Bun have one line with a checksum for each version of a package.
fn checksums(text: &str) -> Vec<(String, String)> {
    let lines = text.lines().filter(|line| line.contains("sha512-") || line.contains("checksum: "));
    lines.map(|line| ("a locked package".to_owned(), line.trim().to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(file: &str, old: &str, new: &str) -> Option<(Level, String)> {
        let path = Path::new(file);
        let [old, new] = [old, new].map(|text| versions(path, text.as_bytes()));
        let finding = judge(path, &old, &new)?;
        Some((finding.level, finding.message.split(", but").next().unwrap().to_owned()))
    }

    #[test]
    fn a_changed_or_removed_dependency_is_flagged_in_each_kind_of_file() {
        for (file, text) in [
            ("package.json", r#"{"devDependencies": {"left": "^1.0"}}"#),
            ("composer.json", r#"{"require": {"php": "1.0", "left": "^1.0"}}"#),
            ("package-lock.json", r#"{"packages": {"node_modules/left": {"version": "1.0"}}}"#),
            ("pyproject.toml", "project.dependencies = ['Left >= 1.0']"),
            ("pyproject.toml", "dependency-groups.tests = ['left==1.0']"),
            ("pyproject.toml", "tool.poetry.group.dev.dependencies.left = '^1.0'"),
            ("requirements-dev.txt", "\u{feff}-r other.txt\r\nleft==1.0  # pinned\r\n"),
            ("uv.lock", "[[package]]\nname = 'left'\nversion = '1.0'"),
        ] {
            let flag = Some((Level::Flag, "it changes or removes left".to_owned()));
            assert_eq!(check(file, text, &text.replace("1.0", "2.0")), flag, "{text}");
            assert_eq!(check(file, text, ""), flag, "{text}");
            assert_eq!(check(file, "", text), Some((Level::Note, "it adds left".to_owned())));
        }
        assert!(check("yarn.lock", "  integrity sha512-a", "  integrity sha512-b").is_some());
    }

    #[test]
    fn the_projects_own_version_and_the_form_of_a_file_are_no_dependency() {
        for (file, old, new) in [
            ("package.json", r#"{"version": "1"}"#, r#"{"version": "2"}"#),
            ("package-lock.json", r#"{"packages": {"": {"version": "1"}}}"#, "{}"),
            ("uv.lock", "[[package]]\nname = 'own'\nversion = '1'\nsource.editable = '.'", ""),
            ("requirements.txt", "a==1\nb == 2\n", "# Sorted\r\nb==2\r\na==1\r\n"),
            ("Cargo.toml", "dependencies.a = '1'", "dependencies.a = '2'"),
        ] {
            assert_eq!(check(file, old, new), None, "{file}");
        }
    }
}
