//! Keeps the key out of what a run begins with.

use std::path::PathBuf;

use countersign_core::contract::Setup;
use countersign_core::{Result, text};
use countersign_ledger::leak;
use countersign_sandbox::real_path;
use countersign_session::Session;

/// Looks for the key in what the models are about to get, and takes it out of `setup`. Returns
/// where it was found. `files` are the base's.
pub(crate) fn find_and_redact_key(
    session: &Session,
    setup: &mut Setup,
    files: &[PathBuf],
) -> Result<Option<String>> {
    let key = session.keys.key();
    let setup_text = text::try_document(setup)?;
    if key.detector()(setup_text.as_bytes()) {
        let redacted = serde_json::from_str(&key.redact(&setup_text));
        *setup = redacted.map_err(|_| leak("the key is in the configuration"))?;
        return Ok(Some("the task or the registry".to_owned()));
    }
    // An included link is copied as the file that it leads to.
    let included = setup.base.included.iter().map(|file| setup.source.root.join(file));
    let linked: Vec<PathBuf> =
        included.filter(|file| file.is_symlink()).map(|link| real_path(&link)).collect();
    for files in [files, &setup.base.included, &linked] {
        if let Some(file) = session.file_with_key(&setup.source.root, files) {
            return Ok(Some(format!("the project's file {}", file.display())));
        }
    }
    Ok(None)
}
