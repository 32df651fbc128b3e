//! Works out which files in the home folder a program needs in order to run.
//!
//! It opens no folder only because a program is in it: other projects may be there too.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::folders::{HomeFolders, UserHome, entries, expand_home};
use crate::links::real_path;
use crate::lists::LISTS;

/// Folders that hold nothing but programs.
const PROGRAM_FOLDERS: [&str; 4] = ["bin", "sbin", ".bin", "shims"];
/// What the programs in `PREFIX/bin` use of `PREFIX`.
const PREFIX_PARTS: [&str; 7] =
    ["lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"];
/// A prefix with one of these is wholly an installation: of conda, Go, Java, Flutter, or a version
/// manager.
const INSTALLATION_SIGNS: [&str; 5] =
    ["conda-meta", "pkg/tool", "lib/modules", "bin/cache", "shims"];
/// What a script uses of the npm package that it is in.
const PACKAGE_PARTS: [&str; 6] = ["package.json", "node_modules", "lib", "dist", "build", "src"];
/// A part of each interpreter's name, with the endings of the files that its scripts load.
const LANGUAGES: [(&str, &[&str]); 6] = [
    ("python", &["py"]),
    ("node", &["js", "mjs", "cjs", "ts", "mts", "node"]),
    ("ruby", &["rb"]),
    ("perl", &["pl", "pm"]),
    ("java", &["jar"]),
    ("sh", &["sh", "bash"]),
];
/// The search for private files goes this many folders down.
const MAX_PRIVATE_FILE_DEPTH: usize = 4;
/// A launcher script names the program that it starts within this many bytes.
const LAUNCHER_BYTES: u64 = 8192;

/// What running `file` takes, itself included. A file that is no program needs only itself.
pub(super) fn needs_of_file(user: UserHome, file: &Path) -> Vec<PathBuf> {
    let mut search = NeedsSearch::new(user.folders, user.variables.home());
    search.found.insert(file.to_owned());
    search.add_program(file);
    search.finish()
}

/// What the programs in a folder on `PATH` need.
pub(super) fn needs_of_search_folder(user: UserHome, folder: &Path) -> Vec<PathBuf> {
    // The system's packages do not link into a home folder, and there are thousands of them.
    let real = real_path(folder);
    if LISTS.system_folders.contains(&real) || real.starts_with("/nix/store") {
        return if user.folders.contain(folder) { vec![folder.to_owned()] } else { Vec::new() };
    }
    let mut search = NeedsSearch::new(user.folders, user.variables.home());
    if is_named(folder, &PROGRAM_FOLDERS) {
        search.found.insert(folder.to_owned());
    }
    for file in entries(folder).iter().filter(|file| is_executable(file)) {
        search.add_program(file);
    }
    search.finish()
}

/// What a variable such as `JAVA_HOME` or `SSL_CERT_FILE` needs when it holds `path`.
pub(super) fn needs_of_variable(homes: &HomeFolders, path: &Path) -> Vec<PathBuf> {
    let mut search = NeedsSearch::new(homes, None);
    search.found.insert(path.to_owned());
    search.add_program(path);
    search.add_program(&path.join("bin/python"));
    search.finish()
}

/// The dot files and `*.env` files in a folder that is open only because programs need it. What a
/// package manager has installed is not searched.
pub(super) fn private_files_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_installed = name == "node_modules"
        || name.starts_with("python3")
        || INSTALLATION_SIGNS.iter().any(|sign| folder.join(sign).exists());
    let mut private = Vec::new();
    if is_installed || depth > MAX_PRIVATE_FILE_DEPTH {
        return private;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(kind) = entry.file_type() else { continue };
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_settings = name.starts_with(".env") || name.ends_with(".env");
        if kind.is_dir() {
            private.extend(private_files_in(&entry.path(), depth + 1));
        } else if kind.is_file()
            && (is_settings || (name.starts_with('.') && !is_executable(&entry.path())))
        {
            private.push(entry.path());
        }
    }
    private
}

/// Whether `file` can be started, by itself or by an interpreter.
pub(super) fn is_program(file: &Path) -> bool {
    is_executable(file) || (file.is_file() && endings_by_name(file).is_some())
}

/// Collects the files that programs need, following each to its interpreter and to what it starts.
struct NeedsSearch<'a> {
    homes: &'a HomeFolders,
    /// What `~` and `$HOME` stand for in a script.
    home: Option<PathBuf>,
    found: BTreeSet<PathBuf>,
    visited: BTreeSet<PathBuf>,
}

impl<'a> NeedsSearch<'a> {
    fn new(homes: &'a HomeFolders, home: Option<PathBuf>) -> Self {
        Self { homes, home, found: BTreeSet::new(), visited: BTreeSet::new() }
    }

    fn finish(self) -> Vec<PathBuf> {
        let is_needed = |path: &PathBuf| {
            path.exists() && self.homes.contain(path) && !self.homes.is_general(path)
        };
        self.found.iter().filter(|path| is_needed(path)).cloned().collect()
    }

    fn add_program(&mut self, file: &Path) {
        if !is_program(file) || !self.visited.insert(file.to_owned()) {
            return;
        }
        self.found.insert(file.to_owned());
        let script = script_text(file);
        // A virtualenv's interpreter is a link, and needs what is around both of its ends.
        self.add_surroundings(file, &script);
        if file.is_symlink() {
            self.add_surroundings(&real_path(file), &script);
        }
        for started in self.programs_started_by(&script) {
            self.add_program(&started);
        }
    }

    /// Adds the installation, the package or the neighbouring code that `file` belongs to.
    fn add_surroundings(&mut self, file: &Path, script: &str) {
        let Some(folder) = file.parent().map(real_path) else { return };
        if let Some(modules) =
            folder.ancestors().filter(|above| above.ends_with("node_modules")).last()
        {
            self.found.insert(modules.to_owned());
            return;
        }
        if is_named(&folder, &PROGRAM_FOLDERS) {
            self.add_prefix(&folder);
        } else if self.homes.contain(&folder) {
            self.add_siblings(&folder, endings_loaded_by(file, script));
        }
        if endings_loaded_by(file, script).contains(&"js") {
            self.add_npm_package(&folder);
        }
    }

    /// Adds `bin`, and the installation that it belongs to.
    fn add_prefix(&mut self, bin: &Path) {
        let Some(prefix) = bin.parent() else { return };
        if !self.visited.insert(bin.to_owned()) {
            return;
        }
        self.found.insert(bin.to_owned());
        if self.homes.is_general(prefix) {
            return;
        }
        if INSTALLATION_SIGNS.iter().any(|sign| prefix.join(sign).exists()) {
            self.found.insert(prefix.to_owned());
        } else {
            self.found.extend(PREFIX_PARTS.map(|part| prefix.join(part)));
        }
        let settings = fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        for (key, value) in settings.lines().filter_map(|line| line.split_once('=')) {
            if key.trim() == "home" {
                self.add_program(&Path::new(value.trim()).join("python3"));
            }
        }
    }

    /// Adds the code beside a program: files with one of `endings`, libraries and Python packages.
    fn add_siblings(&mut self, folder: &Path, endings: &[&str]) {
        let is_python = endings.contains(&"py");
        let takes_packages = is_python && !self.homes.is_general(folder);
        for entry in entries(folder) {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            let is_library =
                name.ends_with(".so") || name.contains(".so.") || name.ends_with(".dylib");
            let is_code = entry.is_file() && (is_library || has_ending(&entry, endings));
            let is_package = takes_packages && entry.join("__init__.py").exists();
            if !name.starts_with('.') && (is_code || is_package) {
                self.found.insert(entry);
            }
        }
    }

    fn add_npm_package(&mut self, folder: &Path) {
        let package = folder.ancestors().find(|above| above.join("package.json").exists());
        if let Some(package) = package.filter(|package| !self.homes.is_general(package)) {
            self.found.extend(PACKAGE_PARTS.map(|part| package.join(part)));
        }
    }

    /// The interpreter on a script's first line, and the paths on its lines that `exec` something.
    fn programs_started_by(&self, script: &str) -> Vec<PathBuf> {
        let mut started = Vec::new();
        for line in script.lines() {
            if let Some(interpreter) = line.strip_prefix("#!") {
                started.extend(interpreter.split_whitespace().map(PathBuf::from));
            } else if line.contains("exec") {
                let words = shlex::split(line).unwrap_or_default();
                let home = self.home.as_deref();
                started.extend(words.iter().map(|word| expand_home(word, home)));
            }
        }
        started.retain(|path| path.is_absolute());
        started
    }
}

/// The start of `file` if that is `#!`, and otherwise nothing.
fn script_text(file: &Path) -> String {
    let mut start = Vec::new();
    let read = File::open(file).and_then(|file| file.take(LAUNCHER_BYTES).read_to_end(&mut start));
    if read.is_ok() && start.starts_with(b"#!") {
        String::from_utf8_lossy(&start).into_owned()
    } else {
        String::new()
    }
}

/// The endings of the source files that the program in `file` could load.
fn endings_loaded_by(file: &Path, script: &str) -> &'static [&'static str] {
    let first_line = script.lines().next().unwrap_or_default();
    let language = LANGUAGES.iter().find(|(interpreter, _)| first_line.contains(interpreter));
    endings_by_name(file).or(language.map(|(_, endings)| *endings)).unwrap_or_default()
}

fn endings_by_name(file: &Path) -> Option<&'static [&'static str]> {
    LANGUAGES.iter().map(|(_, endings)| *endings).find(|endings| has_ending(file, endings))
}

fn has_ending(file: &Path, endings: &[&str]) -> bool {
    file.extension().is_some_and(|ending| endings.iter().any(|known| ending == *known))
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| path.ends_with(name))
}

fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}
