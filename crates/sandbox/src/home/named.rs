//! Finds the paths in the home folder that a command names.

use std::path::{Component, Path, PathBuf};

use super::programs;
use crate::Host;
use crate::links::real_paths;

impl Host {
    /// The paths in the home folder that `words` name, also within a line of shell or an option's
    /// value. A path that starts with `..` is taken from `dir`. A pattern or a placeholder stands
    /// for the folder before it.
    pub fn home_paths_in(&self, words: &[String], dir: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for word in words {
            for text in [word.clone()].into_iter().chain(shell_words(word)) {
                paths.extend(self.home_paths_in_word(&text, dir));
            }
        }
        paths.sort();
        paths.dedup();
        paths
    }

    /// The same for an adapter's arguments. Its prompts and inline scripts can mention any file, so
    /// within those only programs count.
    pub fn home_paths_in_arguments(&self, words: &[String]) -> Vec<PathBuf> {
        let root = Path::new("/");
        let mut paths = self.home_paths_in(words, root);
        paths.retain(|path| programs::is_program(path));
        for word in words {
            let value = word.split_once('=').filter(|(option, _)| option.starts_with('-'));
            let value = value.map_or(word.as_str(), |(_, value)| value);
            paths.extend(self.home_path(value, root));
        }
        paths
    }

    /// What to grant for reading so that `paths` can be used: each of them, and for a program what
    /// it needs to run. It leaves out all that is hidden for another reason than being in the home
    /// folder, and all that can be read anyway.
    pub fn grants_for(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut grants = Vec::new();
        for path in paths {
            if path.is_dir() {
                grants.push(path.clone());
            } else {
                grants.extend(programs::needs_of_file(self, path));
            }
        }
        grants.sort();
        grants.dedup();
        grants.retain(|path| self.homes.hold(path) && !self.homes.is_shared_by_programs(path));
        if grants.is_empty() {
            return grants;
        }
        let hidden = real_paths(&self.hidden_paths());
        let readable = self.toolchains().readable(&hidden);
        grants.retain(|path| {
            let real = crate::real_path(path);
            let is_in_toolchain = readable.iter().any(|part| path.starts_with(&part.path));
            let is_readable = is_in_toolchain && !path.is_symlink();
            !is_readable && !hidden.iter().any(|it| real.starts_with(it))
        });
        grants
    }

    fn home_paths_in_word(&self, word: &str, dir: &Path) -> Vec<PathBuf> {
        let pieces = [word].into_iter().chain(word.split(['=', ':', ',']));
        pieces.filter_map(|piece| self.home_path(piece, dir)).collect()
    }

    fn home_path(&self, text: &str, dir: &Path) -> Option<PathBuf> {
        let written = expand_home(text, self.home().as_deref());
        if !written.is_absolute() && !written.starts_with("..") {
            return None;
        }
        let mut path = PathBuf::new();
        for part in dir.join(written).components() {
            let is_pattern = part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{', '$']);
            if is_pattern && !path.join(part).exists() {
                // In `data/$NAME more text`, the text is a line of shell and not one path.
                if text.contains(char::is_whitespace) {
                    return None;
                }
                break;
            }
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        let is_named = path.exists() && !self.homes.is_shared_by_programs(&path);
        (is_named && self.homes.hold(&path)).then_some(path)
    }
}

/// `word` with a leading `~` or `$HOME` replaced by `home`.
pub(super) fn expand_home(word: &str, home: Option<&Path>) -> PathBuf {
    for spelling in ["~", "$HOME", "${HOME}"] {
        if let (Ok(rest), Some(home)) = (Path::new(word).strip_prefix(spelling), home) {
            return home.join(rest);
        }
    }
    PathBuf::from(word)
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
