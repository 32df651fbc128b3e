//! Lists the ignored files that a test could need, and leaves out the private ones.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_sandbox::{Host, looks_like_credential};
use countersign_source::{FileRole, is_test_folder};
use countersign_workspace::{
    contains_secret, is_in_dependency_folder, is_source_code, looks_like_secret,
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::lists::{LISTS, name};
use crate::pattern::regex;
use crate::tree::Tree;

/// The copies get at most this much, the smallest groups first.
const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 500_000_000;
/// So much of each file is searched for secrets.
const SEARCHED_BYTES: u64 = 10_000_000;

/// A key that is given a value, as most settings files and languages write that.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"([\w.-]+)["']?[ \t]*(?:=>|[:=>])[ \t]*["']?[\w!@#%^&*+/-]"#));
static ADDRESS_WITH_PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^\s:/@]*:[^\s/@]+@"));

/// One file of the user's, as it was when it was chosen.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct IgnoredFile {
    /// From the top of the tree.
    pub(crate) path: PathBuf,
    size: u64,
    /// When the file was last changed in any way, in seconds and nanoseconds. Nobody can set this.
    changed: (i64, i64),
}

impl IgnoredFile {
    fn new(path: &Path, metadata: &Metadata) -> Self {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Self { path: path.to_owned(), size: metadata.len(), changed }
    }

    pub(super) fn is_unchanged_in(&self, root: &Path) -> bool {
        let metadata = root.join(&self.path).symlink_metadata();
        metadata.is_ok_and(|metadata| Self::new(&self.path, &metadata) == *self)
    }
}

/// An ignored file, or an ignored folder with its files.
pub(super) struct Group {
    pub(super) path: PathBuf,
    pub(super) files: Vec<IgnoredFile>,
}

impl Group {
    pub(super) fn is_folder(&self) -> bool {
        self.files.first().is_some_and(|file| file.path != self.path)
    }

    /// Whether the group has something that can be imported or loaded as a module.
    pub(super) fn has_code(&self) -> bool {
        let mut paths = self.files.iter().map(|file| &file.path);
        paths.any(|path| is_source_code(path) || LISTS.native_endings.has_ending_of(path))
    }
}

pub(super) fn is_in_test_folder(path: &Path) -> bool {
    path.parent().into_iter().flatten().any(|folder| is_test_folder(&folder.to_string_lossy()))
}

/// The groups at the ignored `paths`, without the files that no test can need or whose names show
/// that they are private. Nothing at or under the `withheld` paths is in any.
pub(super) fn find_groups(tree: &Tree, paths: &[PathBuf], withheld: &[PathBuf]) -> Vec<Group> {
    let root = &tree.store.source().root;
    let mut groups: Vec<Group> = Vec::new();
    for path in paths {
        // Git lists a folder too if all that is in it is ignored.
        let is_listed = groups.last().is_some_and(|group| path.starts_with(&group.path));
        if is_listed
            || tree.has(path)
            || path.ancestors().skip(1).any(|above| is_tool_folder_of(tree, above))
        {
            continue;
        }
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_withheld = withheld.iter().any(|other| entry.path().starts_with(other));
            let is_tools_own = entry.file_type().is_dir() && is_tool_folder(entry.path());
            !is_withheld && !is_tools_own
        };
        let walk = WalkDir::new(root.join(path)).follow_root_links(false).into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(is_wanted).flatten().take(2 * MAX_FILES) {
            if let Ok(file) = entry.path().strip_prefix(root)
                && let Ok(metadata) = entry.metadata()
                && metadata.is_file()
                && file.to_str().is_some()
                && could_be_needed(file, path)
            {
                files.push(IgnoredFile::new(file, &metadata));
            }
        }
        if !files.is_empty() {
            groups.push(Group { path: path.clone(), files });
        }
    }
    groups
}

/// Whether `folder` is one of a tool's, and none in which the project keeps files of its own.
fn is_tool_folder_of(tree: &Tree, folder: &Path) -> bool {
    !tree.has_folder(folder) && is_tool_folder(&tree.store.source().root.join(folder))
}

fn is_tool_folder(folder: &Path) -> bool {
    let name = name(folder);
    (name.starts_with('.') && !LISTS.generated_dot_folders.has(name))
        || LISTS.tool_folders.has(name)
        || is_in_dependency_folder(Path::new(name))
        || LISTS.tool_markers.iter().any(|marker| folder.join(marker).exists())
}

/// Whether the name of `file`, which is at or under the ignored path `top`, lets it be taken.
fn could_be_needed(file: &Path, top: &Path) -> bool {
    let is_for_tests = is_in_test_folder(file);
    // Within compiled output, a word such as `local` is only the name of a module.
    let is_compiled = file != top && LISTS.compiled_folders.has(name(top));
    let own_part = file.strip_prefix(top.parent().unwrap_or(top)).unwrap_or(file);
    let is_personal = (LISTS.personal_words.has_word_of(own_part) && !is_compiled)
        || (LISTS.database_endings.has_ending_of(file) && !is_for_tests);
    let is_intermediate = LISTS.intermediate_endings.has_ending_of(file)
        && !(is_for_tests && file.extension().is_some_and(|ending| ending == "gz"));
    // A runner loads a hook by itself, so one that no commit has could change any result.
    let is_hook = FileRole::of(file) == FileRole::Harness && !is_compiled;
    !(name(file).starts_with('.')
        || looks_like_secret(file)
        || is_personal
        || is_intermediate
        || is_hook)
}

/// The `groups` that fit within the limits, without the files that hold a secret.
pub(super) fn screen(host: &Host, root: &Path, mut groups: Vec<Group>) -> Vec<Group> {
    let size_of = |group: &Group| group.files.iter().map(|file| file.size).sum::<u64>();
    groups.sort_by_key(size_of);
    let mut screened = Vec::new();
    let mut bytes = 0;
    let mut count = 0;
    for mut group in groups {
        if bytes + size_of(&group) > MAX_BYTES || count + group.files.len() > MAX_FILES {
            tracing::debug!(path = ?group.path, "these ignored files are too large to be copied");
            continue;
        }
        bytes += size_of(&group);
        count += group.files.len();
        group.files.retain(|file| is_free_of_secrets(host, root, &file.path));
        if !group.files.is_empty() {
            screened.push(group);
        }
    }
    screened
}

fn is_free_of_secrets(host: &Host, root: &Path, path: &Path) -> bool {
    let mut contents = Vec::new();
    let read = File::open(root.join(path))
        .and_then(|file| file.take(SEARCHED_BYTES).read_to_end(&mut contents));
    let is_free = read.is_ok()
        && !contains_secret(path, &contents)
        && !host.holds_key(&contents)
        && host.secrets.found_in(&contents).next().is_none()
        && !(is_settings_file(path) && has_any_password(&String::from_utf8_lossy(&contents)));
    if !is_free {
        tracing::debug!(?path, "an ignored file stays out of the copies, as it may hold a secret");
    }
    is_free
}

/// Whether `path` is named like a file in which people keep their own settings.
pub(super) fn is_settings_file(path: &Path) -> bool {
    LISTS.settings_endings.has_ending_of(path)
        || LISTS.settings_words.has_word_of(Path::new(name(path)))
}

/// Whether settings have a password, even one that does not look random.
pub(super) fn has_any_password(text: &str) -> bool {
    let mut keys = ASSIGNMENT.captures_iter(text).filter_map(|found| found.get(1));
    ADDRESS_WITH_PASSWORD.is_match(text) || keys.any(|key| looks_like_credential(key.as_str()))
}

/// The first lines of the user's file at `path`.
pub(super) fn header(root: &Path, path: &Path) -> String {
    let mut start = Vec::new();
    // A file that cannot be read says nothing of where it came from.
    let _ = File::open(root.join(path)).and_then(|file| file.take(600).read_to_end(&mut start));
    String::from_utf8_lossy(&start).into_owned()
}
