//! Reads the findings that the user accepts, from `--accept` and `--accept-from`.

use std::path::Path;
use std::{env, fs};

use countersign_core::finding::{Acceptance, CHECK_COMMAND};
use countersign_core::text::decode_lossy;
use countersign_core::{Error, IoContext, Result};
use countersign_run::setup::repository_of;
use countersign_session::Environment;

use crate::args::CheckArgs;

pub(super) fn read_acceptances(
    environment: &Environment,
    here: &Path,
    args: &CheckArgs,
) -> Result<Vec<Acceptance>> {
    let mut acceptances = Vec::new();
    for text in &args.accept {
        acceptances.push(text.parse()?);
    }
    let Some(file) = &args.accept_from else { return Ok(acceptances) };
    let bytes = fs::read(file).at("read", file)?;
    ensure_outside(&repository_of(environment, here)?, &here.join(file))?;
    for (index, line) in decode_lossy(&bytes).lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        acceptances.push(line.parse().map_err(|error: Error| {
            let message = format!("{}, line {}: {}", file.display(), index + 1, error.message);
            Error::invalid(message, error.hint)
        })?);
    }
    Ok(acceptances)
}

/// Refuses a file that a change could write, or could turn into a link to another.
fn ensure_outside(repository: &Path, file: &Path) -> Result<()> {
    let repository = repository.canonicalize().at("read", repository)?;
    // Each step of the path is looked at, since a link in the repository can lead out of it again.
    for step in file.ancestors() {
        let Ok(target) = step.canonicalize() else { continue };
        let is_file_inside = step == file && target.starts_with(&repository);
        let folder = step.parent().and_then(|folder| folder.canonicalize().ok());
        let is_link_inside =
            step.is_symlink() && folder.is_some_and(|folder| folder.starts_with(&repository));
        if is_file_inside || is_link_inside {
            return Err(Error::invalid(
                format!("{} is in the repository, where a change could edit it", file.display()),
                "Keep the acceptances outside it, or pass each with --accept.",
            ));
        }
    }
    Ok(())
}

/// The command line of this process, as it would be typed.
pub(super) fn own_command_line() -> String {
    let arguments = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let arguments = Vec::from_iter(arguments);
    match shlex::try_join(arguments.iter().map(String::as_str)) {
        Ok(arguments) => format!("countersign {arguments}"),
        Err(_) => CHECK_COMMAND.to_owned(),
    }
}
