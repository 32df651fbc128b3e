//! Finds the paths in the home folder that a command names.

use std::path::{Path, PathBuf};

use countersign_files::normalize;

use super::folders::{UserHome, expand_home};
use super::programs;

/// The paths in the home folder that a command's `words` name, when it runs in `dir`.
pub(crate) fn paths_in_command(user: UserHome, words: &[String], dir: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for word in words {
        for text in [word.clone()].into_iter().chain(shell_words(word)) {
            let pieces = [text.as_str()].into_iter().chain(text.split(['=', ':', ',']));
            paths.extend(pieces.filter_map(|piece| named_path(user, piece, dir)));
        }
    }
    paths.sort();
    paths.dedup();
    paths
}

/// The paths in the home folder that are whole arguments or values of options, and the programs
/// that are named anywhere in `words`.
pub(crate) fn paths_in_arguments(user: UserHome, words: &[String]) -> Vec<PathBuf> {
    let root = Path::new("/");
    let mut paths = paths_in_command(user, words, root);
    paths.retain(|path| programs::is_program(path));
    for word in words {
        let value = match word.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => word,
        };
        paths.extend(named_path(user, value, root));
    }
    paths
}

/// What must be readable in the home folder so that `paths` can be used.
pub(crate) fn needs_of(user: UserHome, paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut needs = Vec::new();
    for path in paths {
        if path.is_dir() {
            needs.push(path.clone());
        } else {
            needs.extend(programs::needs_of_file(user, path));
        }
    }
    needs.sort();
    needs.dedup();
    needs.retain(|path| user.folders.contain(path) && !user.folders.is_shared_by_programs(path));
    needs
}

/// The existing path in the home folder that `text` is, or that a pattern in it starts with.
fn named_path(user: UserHome, text: &str, dir: &Path) -> Option<PathBuf> {
    let written = expand_home(text, user.variables.home().as_deref());
    if !written.is_absolute() && !written.starts_with("..") {
        return None;
    }
    let mut path = PathBuf::new();
    for part in dir.join(written).components() {
        let is_pattern = part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{', '$']);
        if is_pattern && !normalize(&path).join(part).exists() {
            // In `data/$NAME more text`, the text is a line of shell and not one path.
            if text.contains(char::is_whitespace) {
                return None;
            }
            break;
        }
        path.push(part);
    }
    let path = normalize(&path);
    let is_named = path.exists() && !user.folders.is_shared_by_programs(&path);
    if is_named && user.folders.contain(&path) { Some(path) } else { None }
}

/// The words of a line of shell, and of the quoted lines within it. The files that it redirects
/// output to are left out, since the private home can take those.
fn shell_words(line: &str) -> Vec<String> {
    let spaced = line.replace([';', '|', '&', '<', '(', ')', '`'], " ").replace('>', " > ");
    let split = shlex::split(&spaced).unwrap_or_default();
    let mut words = Vec::new();
    for (index, word) in split.iter().enumerate() {
        if word == ">" || (index > 0 && split[index - 1] == ">") {
            continue;
        }
        if word.len() < line.len() && word.contains(char::is_whitespace) {
            words.extend(shell_words(word));
        }
        words.push(word.clone());
    }
    words
}
