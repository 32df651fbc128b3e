//! Keeps the key out of what a run begins with.

use std::path::PathBuf;

use countersign_core::contract::Setup;
use countersign_core::{Result, text};
use countersign_ledger::leak;
use countersign_sandbox::real_path;
use countersign_session::Session;

/// Looks for the key in what the models are about to get, and takes it out of `setup`.
pub(crate) fn find_key(
    session: &Session,
    setup: &mut Setup,
    files: &[PathBuf],
) -> Result<Option<String>> {
    let (key, written) = (session.keys.key(), text::document(setup));
    if key.detector()(written.as_bytes()) {
        let redacted = serde_json::from_str(&key.redact(&written));
        *setup = redacted.map_err(|_| leak("the key is in the configuration"))?;
        return Ok(Some("the task or the registry".to_owned()));
    }
    // An included link is copied as the file that it leads to.
    let included = setup.base.included.iter().map(|file| setup.source.root.join(file));
    let linked: Vec<PathBuf> =
        included.filter(|file| file.is_symlink()).map(|link| real_path(&link)).collect();
    let found = [files, &setup.base.included, &linked]
        .into_iter()
        .find_map(|files| session.file_with_key(&setup.source.root, files));
    Ok(found.map(|file| format!("the project's file {}", file.display())))
}
