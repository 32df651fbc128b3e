//! Finds what a project depends on outside its own checkout, which the sandbox may hide.
//!
//! A repository's manifests can name any folder. So one is opened only if it is a package of the
//! manifest's own kind, and then without its dot files and its secrets.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::contract::Base;
use countersign_files::normalize;
use countersign_runners::parse_manifest;
use countersign_sandbox::{Host, real_path};
use countersign_workspace::{PYTHON_MANIFESTS, Store, looks_like_secret, outside_environment};
use serde_json::Value;
use walkdir::WalkDir;

/// Folders of installed or built files, which are not searched for secrets.
const GENERATED: [&str; 3] = ["node_modules", "target", "__pycache__"];

/// The package manager that a manifest is for.
#[derive(Clone, Copy, PartialEq)]
enum PackageKind {
    Cargo,
    Npm,
    Go,
    Python,
    Bundler,
    Composer,
}

impl PackageKind {
    fn of_manifest(name: &[u8]) -> Option<Self> {
        match name {
            b"Cargo.toml" => Some(Self::Cargo),
            b"package.json" => Some(Self::Npm),
            b"go.mod" | b"go.work" => Some(Self::Go),
            b"pyproject.toml" | b"requirements.txt" | b"requirements-dev.txt" => Some(Self::Python),
            b"Gemfile" | b"gems.rb" => Some(Self::Bundler),
            b"composer.json" => Some(Self::Composer),
            _ => None,
        }
    }

    /// A package has one of these files.
    fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Cargo => &["Cargo.toml"],
            Self::Npm => &["package.json"],
            Self::Go => &["go.mod"],
            Self::Python => &PYTHON_MANIFESTS,
            Self::Bundler => &["Gemfile"],
            Self::Composer => &["composer.json"],
        }
    }
}

/// What the project's processes need to read, and what stays hidden within that.
#[derive(Default)]
pub(crate) struct PathDependencies {
    pub(crate) read: BTreeSet<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    /// Those of `read` that a manifest reaches by a relative path.
    pub(crate) neighbours: BTreeSet<PathBuf>,
}

/// Finds the dependencies in the manifests of `base`, never in a candidate's. `host`
/// must hide the project's checkouts.
pub(crate) fn find(host: &Host, store: &Store, base: &Base) -> Result<PathDependencies> {
    let root = &store.source().root;
    let mut search = DependencySearch { host, root, found: PathDependencies::default() };
    let kind_of = |path: &[u8]| PackageKind::of_manifest(path.rsplit(|byte| *byte == b'/').next()?);
    let manifests = store.listing(&base.tree)?.select(|path, _| kind_of(path).is_some());
    for (path, bytes) in store.read(manifests)? {
        if let Some(kind) = kind_of(path.as_os_str().as_encoded_bytes()) {
            search.add_named_in(&root.join(path), kind, &String::from_utf8_lossy(&bytes));
        }
    }
    for folder in &base.borrowed {
        search.add_used_by_installation(&root.join(folder));
    }
    if let Some(environment) = outside_environment(host, store) {
        search.add_used_by_installation(&environment);
    }
    for folder in store.object_folders() {
        search.add_alternates(&folder);
    }
    Ok(search.found)
}

/// The state of a search, which follows each package to the packages that it names in turn.
struct DependencySearch<'a> {
    host: &'a Host,
    root: &'a Path,
    found: PathDependencies,
}

impl DependencySearch<'_> {
    fn add_named_in(&mut self, manifest: &Path, kind: PackageKind, text: &str) {
        for written in paths_in_manifest(manifest, kind, text) {
            let folder = manifest.parent().unwrap_or(manifest);
            let package = normalize(&folder.join(&written));
            if Path::new(&written).is_absolute() {
                self.add_package_in_home(&package, kind);
                continue;
            }
            self.add_package(&package, kind);
            if self.found.read.contains(&package) {
                self.found.neighbours.insert(package);
            }
        }
    }

    /// Elsewhere, a package that is named by its whole path can be read already.
    fn add_package_in_home(&mut self, folder: &Path, kind: PackageKind) {
        if self.host.is_in_home(folder) {
            self.add_package(folder, kind);
        }
    }

    fn add_package(&mut self, folder: &Path, kind: PackageKind) {
        let manifests = kind.manifests().iter().map(|name| folder.join(name));
        let mut manifests: Vec<PathBuf> = manifests.filter(|file| file.is_file()).collect();
        if kind == PackageKind::Bundler {
            manifests.extend(
                entries(folder).into_iter().filter(|file| file_name(file).ends_with(".gemspec")),
            );
        }
        if folder.starts_with(self.root) || manifests.is_empty() || !self.may_open(folder) {
            return;
        }
        if !self.found.read.insert(folder.to_owned()) {
            return;
        }
        self.found.hidden.extend(private_files_in(&real_path(folder)));
        for manifest in manifests {
            self.add_named_in_file(&manifest, kind);
        }
        if kind == PackageKind::Cargo {
            self.add_cargo_workspace(folder);
        }
    }

    fn add_named_in_file(&mut self, manifest: &Path, kind: PackageKind) {
        // A manifest that cannot be read opens nothing more.
        self.add_named_in(manifest, kind, &fs::read_to_string(manifest).unwrap_or_default());
    }

    /// Whether `folder` is an ordinary folder, and not a private one or a broad one.
    fn may_open(&self, folder: &Path) -> bool {
        let real = real_path(folder);
        !self.host.is_general_folder(folder)
            && !self.host.hides(folder)
            && !self.root.starts_with(&real)
            && !real.ancestors().any(|above| is_dot_file(above) && !self.root.starts_with(above))
    }

    /// A crate inherits from the manifest of the workspace that it is in.
    fn add_cargo_workspace(&mut self, package: &Path) {
        for manifest in package.ancestors().skip(1).map(|above| above.join("Cargo.toml")) {
            let is_there = manifest.is_file() && !self.host.hides(&manifest);
            if is_there && self.found.read.insert(manifest.clone()) {
                self.add_named_in_file(&manifest, PackageKind::Cargo);
                self.found.neighbours.insert(manifest);
            }
        }
    }

    /// Adds what the user's `.venv` or `node_modules` refers to: an interpreter, editable installs
    /// and linked packages.
    fn add_used_by_installation(&mut self, folder: &Path) {
        self.found.read.extend(self.host.grants_for(&[folder.join("bin/python")]));
        if folder.ends_with("node_modules") {
            let is_scope = |path: &Path| file_name(path).starts_with('@');
            let walk = WalkDir::new(folder).min_depth(1).max_depth(2).into_iter();
            let packages =
                walk.filter_entry(|entry| entry.path_is_symlink() || is_scope(entry.path()));
            for link in packages.flatten().filter(|entry| entry.path_is_symlink()) {
                self.add_package_in_home(&real_path(link.path()), PackageKind::Npm);
            }
            return;
        }
        for python in entries(&folder.join("lib")) {
            for installed in entries(&python.join("site-packages")) {
                let origin = fs::read(installed.join("direct_url.json")).unwrap_or_default();
                let origin: Value = serde_json::from_slice(&origin).unwrap_or_default();
                if origin["dir_info"]["editable"] == true
                    && let Some(path) = origin["url"].as_str().and_then(local_path)
                {
                    self.add_package_in_home(
                        Path::new(&path.replace("%20", " ")),
                        PackageKind::Python,
                    );
                }
            }
        }
    }

    /// A clone that was made with `--reference` or `--shared` borrows another one's git objects.
    fn add_alternates(&mut self, objects: &Path) {
        let listed = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
        for line in listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let other = normalize(&objects.join(line));
            if other.ends_with("objects") && self.found.read.insert(other.clone()) {
                self.add_alternates(&other);
            }
        }
    }
}

/// The local paths that a manifest names, as they are written. One that does not parse names none.
fn paths_in_manifest(manifest: &Path, kind: PackageKind, text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    if let Some(document) = &parse_manifest(manifest, text) {
        collect_paths("", document, &mut paths);
    } else if matches!(kind, PackageKind::Go | PackageKind::Python) {
        paths.extend(text.split_whitespace().filter_map(local_path).map(str::to_owned));
    } else if kind == PackageKind::Bundler {
        paths.extend(text.split(['"', '\'']).filter_map(local_path).map(str::to_owned));
    }
    paths
}

/// Adds the local paths in `value`, which its manifest has under `key`, at any depth.
fn collect_paths(key: &str, value: &Value, paths: &mut Vec<String>) {
    match value {
        Value::String(text) if key == "path" => paths.push(text.clone()),
        Value::String(text) => {
            // Python writes `name @ file:///path`.
            let location = text.rsplit_once(" @ ").map_or(text.as_str(), |(_, location)| location);
            paths.extend(local_path(location).map(str::to_owned));
        }
        Value::Array(items) => {
            for item in items {
                collect_paths(key, item, paths);
            }
        }
        Value::Object(table) => {
            for (key, item) in table {
                collect_paths(key, item, paths);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// The path in `file:../a`, `link:../a`, `../a` or `/a`.
fn local_path(text: &str) -> Option<&str> {
    let schemes = ["file://", "file:", "link:", "portal:"];
    let path = schemes.iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
    if path.starts_with("../") || path.starts_with('/') { Some(path) } else { None }
}

/// A package's dot files and secrets, at any depth.
fn private_files_in(package: &Path) -> Vec<PathBuf> {
    let mut private = Vec::new();
    let mut walk = WalkDir::new(package).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        // What we cannot list, no contained process can.
        let Ok(entry) = entry else { continue };
        let path = entry.path();
        let kind = entry.file_type();
        let inside = path.strip_prefix(package).unwrap_or(path);
        let is_private = is_dot_file(path) || (kind.is_file() && looks_like_secret(inside));
        // Hiding a link would hide its target, which has its own answer.
        if is_private && !kind.is_symlink() {
            private.push(path.to_owned());
        }
        if kind.is_dir() && (is_private || GENERATED.contains(&file_name(path).as_str())) {
            walk.skip_current_dir();
        }
    }
    private
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_dot_file(path: &Path) -> bool {
    file_name(path).starts_with('.')
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str, text: &str) -> Vec<String> {
        paths_in_manifest(Path::new(name), PackageKind::of_manifest(name.as_bytes()).unwrap(), text)
    }

    #[test]
    fn each_kind_of_manifest_gives_its_local_paths() {
        assert_eq!(check("Cargo.toml", "[dependencies]\na.path = '../a'\nb = '1'"), ["../a"]);
        let package = r#"{"dependencies": {"a": "file:../a", "b": "^1", "c": "link:/c"}}"#;
        assert_eq!(check("package.json", package), ["../a", "/c"]);
        assert_eq!(check("go.mod", "module m\nreplace x.org/a => ../a\n"), ["../a"]);
        let project = "project.dependencies = ['a @ file:///a']\ntool.uv.sources.b.path = '../b'";
        assert_eq!(check("pyproject.toml", project), ["/a", "../b"]);
        assert_eq!(check("requirements.txt", "pytest\n-e ../a\n"), ["../a"]);
        assert_eq!(check("Gemfile", "gem 'a', path: '../a'\npath \"/b\" do\nend"), ["../a", "/b"]);
        let composer = r#"{"repositories": [{"type": "path", "url": "../a"}]}"#;
        assert_eq!(check("composer.json", composer), ["../a"]);
    }
}
