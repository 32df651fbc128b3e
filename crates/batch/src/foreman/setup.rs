//! Writes the shell script that makes the separate user of an unattended foreman.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use countersign_core::registry::Model;
use countersign_core::{Error, Result};
use countersign_session::Session;
use countersign_session::jobs::own_program;
use countersign_workspace::{Git, history_dir, locate};

use super::helper::HELPER_COMMAND;
use crate::event::{Caller, Channel};
use crate::freeze::{Launch, ParsedManifest};

const OTHERS_MAY_READ: u32 = 0o004;
const OTHERS_MAY_ENTER: u32 = 0o001;

/// A shell script for an administrator, which makes `user` and lets it read what it must. `launch`
/// is the campaign that it is to watch.
pub fn set_up_steps(
    session: &Session,
    model: &Model,
    user: &str,
    launch: Option<&Launch>,
    here: &Path,
) -> Result<String> {
    let program = own_program()?;
    if !is_plain_user_name(user) {
        return Err(Error::invalid(
            format!("{user:?} is no user's name"),
            "Use letters, digits, `_` and `-`.",
        ));
    }
    let mut readable = campaign_inputs(session, launch, here)?;
    let mut files = model_files(session, model);
    files.push(program.clone());
    files.retain(|file| file.is_absolute() && file.exists());
    let closed_folders: BTreeSet<PathBuf> = readable
        .iter()
        .chain(&files)
        .flat_map(|path| path.ancestors().skip(1))
        .filter(|folder| lacks_mode(folder, OTHERS_MAY_ENTER))
        .map(Path::to_owned)
        .collect();
    readable.extend(files.into_iter().filter(|file| lacks_mode(file, OTHERS_MAY_READ)));

    let owner = Caller::here(Channel::Script).uid;
    let program = escape_for_sudoers(&program.to_string_lossy());
    let rule = format!("#{owner} ALL=({user}) NOPASSWD: {program} {HELPER_COMMAND} *");
    let rule_file = format!("/etc/sudoers.d/countersign-{}", user.replace('.', "-"));

    let mut script = "# Run these as root. They need sudo and setfacl.\nset -e\n".to_owned();
    script += &format!(
        "id {user} > /dev/null 2>&1 || useradd --system --create-home --shell /usr/sbin/nologin {user}\n"
    );
    script += "# You may start the foreman's helper as that user, and nothing else.\n";
    script += &format!("printf '%s\\n' {} > {rule_file}\nchmod 440 {rule_file}\n", quote(&rule));
    script += "# It may read the git history, the sealed files and its model, and pass the folders above them.\n";
    for folder in closed_folders {
        script += &format!("setfacl -m u:{user}:x {}\n", quote(&folder.to_string_lossy()));
    }
    for path in readable {
        script += &format!("setfacl -R -m u:{user}:rX {}\n", quote(&path.to_string_lossy()));
    }
    Ok(script)
}

/// Whether `name` can stand in the script without quotes.
fn is_plain_user_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('-')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// The git history, and the sealed files of the campaign if one is named.
fn campaign_inputs(
    session: &Session,
    launch: Option<&Launch>,
    here: &Path,
) -> Result<BTreeSet<PathBuf>> {
    let manifest = launch.map(|launch| ParsedManifest::read(session, launch)).transpose()?;
    let git = Git::find(&session.environment.host)?;
    let folder = manifest.as_ref().map_or(here, ParsedManifest::folder);
    let mut paths = BTreeSet::from_iter(history_dir(&git, &locate(&git, folder)?)?);
    if let Some(manifest) = &manifest {
        paths.extend(manifest.sealed(&session.runs_dir)?.covering_paths().cloned());
    }
    Ok(paths)
}

/// Everything in the model's entry that may be a path, and the server that would run its weights.
fn model_files(session: &Session, model: &Model) -> Vec<PathBuf> {
    let adapter = &model.adapter;
    let words = adapter.argv.iter().flat_map(|argv| argv.split().unwrap_or_default());
    let mut files: Vec<PathBuf> = words.chain(adapter.model.clone()).map(PathBuf::from).collect();
    if adapter.is_model_file()
        && let Some(name) = session.models().program(adapter)
        && let Ok(server) = session.environment.host.find(&name, Path::new("/"))
    {
        files.push(server);
    }
    files.extend(adapter.read.clone());
    files
}

fn lacks_mode(path: &Path, bits: u32) -> bool {
    path.metadata().is_ok_and(|file| file.mode() & bits != bits)
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

fn escape_for_sudoers(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if " ,:=\\#".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
