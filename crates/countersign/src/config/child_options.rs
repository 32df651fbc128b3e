//! The global options to pass on to another process of ours.

use countersign_core::Result;

use super::paths::absolute_utf8;
use crate::args::GlobalArgs;

/// The options that say where the user's files are. These may be stored, as a campaign does.
pub(crate) fn file_options(global: &GlobalArgs) -> Result<Vec<String>> {
    let mut options = Vec::new();
    for (name, path) in
        [("registry", &global.registry), ("graph", &global.graph), ("runs-dir", &global.runs_dir)]
    {
        if let Some(path) = path {
            options.push(format!("--{name}={}", absolute_utf8(path)?.display()));
        }
    }
    Ok(options)
}

/// The file options, with `--trust` if it was given. These must not be stored, as that trust lasts
/// only as long as the other process.
pub(crate) fn child_options(global: &GlobalArgs) -> Result<Vec<String>> {
    let mut options = file_options(global)?;
    if global.trust {
        options.push("--trust".to_owned());
    }
    Ok(options)
}
