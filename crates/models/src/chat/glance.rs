//! A first look at the project, for a model that has no tools to take one. Small models do
//! best when they need not ask for anything.

use std::path::Path;

use countersign_core::task::POLICY_FILE;
use serde::Serialize;

use super::editor::Editor;

const MAX_LISTED_FILES: usize = 200;

#[derive(Serialize)]
pub(crate) struct ProjectOverview<'a> {
    files: Vec<&'a str>,
    not_listed: usize,
    pub(super) shown: Vec<Shown<'a>>,
    pub(super) is_complete: bool,
}

#[derive(Serialize)]
pub(super) struct Shown<'a> {
    path: &'a str,
    pub(super) text: String,
}

impl<'a> ProjectOverview<'a> {
    /// Shows the files that fit into about a sixth of the context: first those that `topic` names, and of
    /// those first the ones that may be changed.
    pub(super) fn new(
        editor: &Editor,
        files: &'a [std::path::PathBuf],
        topic: &str,
        context_tokens: usize,
    ) -> Self {
        let (topic, mut room) = (topic.to_lowercase(), context_tokens.min(24_000) / 2);
        let mut files: Vec<&str> = files.iter().filter_map(|path| path.to_str()).collect();
        files.sort_by_cached_key(|path| {
            let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
            (
                stem.len() < 3 || !topic.contains(&stem.to_lowercase()),
                !editor.in_scope(Path::new(path)),
            )
        });
        let not_listed = files.len().saturating_sub(MAX_LISTED_FILES);
        files.truncate(MAX_LISTED_FILES);
        let worth_showing =
            files.iter().filter(|path| !path.starts_with('.') && **path != POLICY_FILE);
        let shown = worth_showing.clone().filter_map(|path| {
            let text = editor.read(path).ok()?;
            room = room.checked_sub(text.len())?;
            Some(Shown { path, text })
        });
        let shown: Vec<Shown> = shown.collect();
        let is_complete = not_listed == 0 && shown.len() == worth_showing.count();
        Self { shown, files, not_listed, is_complete }
    }
}
