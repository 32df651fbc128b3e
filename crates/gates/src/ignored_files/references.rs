//! Finds where the base's code names an ignored file, and decides from that whether it is needed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_source::FileRole;
use countersign_workspace::{is_source_code, lists_dependencies};

use super::groups::{Group, header, is_in_test_folder, is_settings_file};
use super::lists::{LISTS, ending, name, stem};
use crate::tree::Tree;

/// Of a folder of data, the names of this many files are looked for.
const MAX_NAMES_OF_A_FOLDER: usize = 30;
/// A line that starts with one of these loads a module.
const IMPORT_WORDS: [&str; 9] =
    ["import ", "from ", "export ", "require", "use ", "mod ", "pub mod ", "#include", "include"];

/// A line of the base that has the name of some ignored file.
pub(super) struct Reference {
    pub(super) file: PathBuf,
    pub(super) line: String,
}

impl Reference {
    pub(super) fn is_import(&self) -> bool {
        let line = self.line.trim_start();
        IMPORT_WORDS.iter().any(|word| line.starts_with(word)) || line.contains("require(")
    }

    pub(super) fn is_in_tests(&self) -> bool {
        FileRole::of(&self.file).is_test_side()
    }

    /// Whether the line has `name` as a path or a module, and not as a word of a sentence.
    pub(super) fn names(&self, name: &str) -> bool {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        self.line.match_indices(name).any(|(start, _)| {
            let before = self.line[..start].chars().next_back().unwrap_or(' ');
            let after = self.line[start + name.len()..].chars().next().unwrap_or(' ');
            let is_delimited = "/\"'`".contains(before) || "/\"'`".contains(after);
            !is_in_word(before)
                && !is_in_word(after)
                && (is_delimited || name.contains('.') || self.is_import())
        })
    }
}

/// The lines of code, scripts and manifests that could refer to one of the groups.
pub(super) struct References(pub(super) Vec<Reference>);

pub(super) fn search(tree: &Tree, groups: &[Group]) -> Result<References> {
    let mut words = BTreeSet::new();
    for group in groups.iter().filter(|group| !is_version_record(&group.path)) {
        words.extend([name(&group.path), stem(&group.path)]);
        words.extend(data_file_names(group));
    }
    words.remove("");
    let mut references = Vec::new();
    if !words.is_empty() {
        for (file, line) in tree.store.search_lines(tree.oid, &Vec::from_iter(words))? {
            if is_code_or_manifest(&file) && !is_comment(&line) {
                references.push(Reference { file, line });
            }
        }
    }
    Ok(References(references))
}

fn data_file_names(group: &Group) -> impl Iterator<Item = &str> {
    let count = if group.has_code() { 0 } else { MAX_NAMES_OF_A_FOLDER };
    group.files.iter().take(count).map(|file| name(&file.path))
}

fn is_code_or_manifest(file: &Path) -> bool {
    is_source_code(file)
        || lists_dependencies(file)
        || matches!(FileRole::of(file), FileRole::Harness | FileRole::Manifest | FileRole::Test)
        || LISTS.build_words.has(name(file))
        || name(file).starts_with("tsconfig")
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    ["# ", "// ", "/* ", "* ", "-- "].iter().any(|start| line.starts_with(start))
}

/// Whether `path` says which versions are installed. Tools read such a file without being told to.
pub(super) fn is_version_record(path: &Path) -> bool {
    LISTS.lock_files.has(name(path))
        || ending(path) == "egg-info"
        || (is_source_code(path) && LISTS.version_stems.has(stem(path)))
}

/// The tracked files beside `path` that have its stem, as a source has that of its output.
pub(super) fn namesakes<'t>(tree: &'t Tree, path: &Path) -> Vec<&'t Path> {
    let folder = path.parent().unwrap_or(path);
    let siblings = tree.listing.under(folder).filter(|file| file.parent() == Some(folder));
    siblings
        .filter(|file| stem(file) == stem(path) && !name(file).starts_with(name(path)))
        .collect()
}

impl References {
    /// Whether the tests may need `group`.
    pub(super) fn needs(&self, tree: &Tree, group: &Group) -> bool {
        let path = &group.path;
        if is_version_record(path) {
            return true;
        }
        let named_by_code = |name: &str| self.0.iter().any(|line| line.names(name));
        let named_by_tests =
            |name: &str| self.0.iter().any(|line| line.is_in_tests() && line.names(name));
        if group.has_code() {
            return named_by_code(name(path))
                || (!group.is_folder() && (named_by_code(stem(path)) || is_generated(tree, path)));
        }
        if is_in_test_folder(path) || named_by_tests(name(path)) {
            return true;
        }
        // The product names its users' settings and folders too, so only a data file's name counts.
        let mut data = group.files.iter().take(MAX_NAMES_OF_A_FOLDER).map(|file| &file.path);
        data.any(|file| {
            let is_compiled = LISTS.compiled_data_endings.has_ending_of(file)
                && !namesakes(tree, file).is_empty();
            is_compiled
                || named_by_tests(name(file))
                || (!is_settings_file(file) && named_by_code(name(file)))
        })
    }
}

/// Whether the module at `path` was generated, and is used without being named.
fn is_generated(tree: &Tree, path: &Path) -> bool {
    if !LISTS.package_endings.has_ending_of(path) {
        return !namesakes(tree, path).is_empty();
    }
    let header = header(&tree.store.source().root, path).to_lowercase();
    LISTS.generated_marks.iter().any(|mark| header.contains(mark))
}
