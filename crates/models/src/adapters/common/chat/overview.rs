//! A first look at the project, for a model that has no tools to take one. Small models do
//! best when they need not ask for anything.

use std::path::{Path, PathBuf};

use countersign_core::task::POLICY_FILE;
use serde::Serialize;

use super::editor::Editor;

const MAX_LISTED_FILES: usize = 200;

/// The names of a project's files, and the text of those that matter most.
#[derive(Serialize)]
pub(super) struct ProjectOverview<'a> {
    files: Vec<&'a str>,
    not_listed: usize,
    pub(super) shown: Vec<ShownFile<'a>>,
    /// Whether every file that is worth showing is shown.
    pub(super) is_complete: bool,
}

#[derive(Serialize)]
pub(super) struct ShownFile<'a> {
    path: &'a str,
    pub(super) text: String,
}

impl<'a> ProjectOverview<'a> {
    /// Shows the files that fit into about a sixth of the context: first those that `topic` names, and of
    /// those first the ones that may be changed.
    pub(super) fn new(
        editor: &Editor,
        files: &'a [PathBuf],
        topic: &str,
        context_tokens: usize,
    ) -> Self {
        let topic = topic.to_lowercase();
        let mut files: Vec<&str> = files.iter().filter_map(|path| path.to_str()).collect();
        files.sort_by_cached_key(|path| {
            let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
            let is_named = stem.len() >= 3 && topic.contains(&stem.to_lowercase());
            (!is_named, !editor.in_scope(Path::new(path)))
        });
        let not_listed = files.len().saturating_sub(MAX_LISTED_FILES);
        files.truncate(MAX_LISTED_FILES);
        let mut bytes_left = context_tokens.min(24_000) / 2;
        let mut shown = Vec::new();
        let mut is_complete = not_listed == 0;
        for &path in files.iter().filter(|path| !path.starts_with('.') && **path != POLICY_FILE) {
            match editor.read(path) {
                Ok(text) if text.len() <= bytes_left => {
                    bytes_left -= text.len();
                    shown.push(ShownFile { path, text });
                }
                _ => is_complete = false,
            }
        }
        Self { files, not_listed, shown, is_complete }
    }
}
