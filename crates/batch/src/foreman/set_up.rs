//! The steps that make the last step's separate user.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use countersign_core::registry::Model;
use countersign_core::{Error, Result};
use countersign_session::Session;
use countersign_session::jobs::own_program;
use countersign_workspace::{Git, history_dir, locate};

use super::HELPER_COMMAND;
use crate::freeze::{Draft, Launch};
use crate::{Caller, Channel};

/// A shell script for an administrator, which makes `user` and lets it read what it must. `launch`
/// is the campaign that it is to watch.
pub fn set_up_steps(
    session: &Session,
    model: &Model,
    user: &str,
    launch: Option<&Launch>,
    here: &Path,
) -> Result<String> {
    let is_plain = |name: &str| {
        !name.is_empty()
            && !name.starts_with('-')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    };
    let (host, program, owner) =
        (&session.environment.host, own_program()?, Caller::here(Channel::Script).uid);
    if !is_plain(user) {
        return Err(Error::invalid(
            format!("{user:?} is no user's name"),
            "Use letters, digits, `_` and `-`.",
        ));
    }
    let draft = launch.map(|launch| Draft::read(session, launch)).transpose()?;
    let (git, folder) = (Git::find(host)?, draft.as_ref().map_or(here, Draft::folder));
    let mut readable: BTreeSet<PathBuf> =
        history_dir(&git, &locate(&git, folder)?)?.into_iter().collect();
    if let Some(draft) = &draft {
        readable.extend(draft.sealed(&session.runs_dir)?.tops().cloned());
    }
    let adapter = &model.adapter;
    let words = adapter.argv.iter().flat_map(|argv| argv.split().unwrap_or_default());
    let server = if adapter.is_model_file() { session.models().program(adapter) } else { None };
    let server = server.and_then(|name| host.find(&name, Path::new("/")).ok());
    let files = words
        .chain(adapter.model.clone())
        .map(PathBuf::from)
        .chain(server)
        .chain(adapter.read.clone());
    let is_closed =
        |path: &Path, bits: u32| path.metadata().is_ok_and(|it| it.mode() & bits != bits);
    let files: Vec<PathBuf> =
        files.chain([program.clone()]).filter(|it| it.is_absolute() && it.exists()).collect();
    let above = readable.iter().chain(&files).flat_map(|path| path.ancestors().skip(1));
    let above: BTreeSet<PathBuf> =
        above.filter(|folder| is_closed(folder, 0o001)).map(Path::to_owned).collect();
    readable.extend(files.into_iter().filter(|file| is_closed(file, 0o004)));
    let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let acl = |options: &str, rights: &str, path: &PathBuf| {
        format!("setfacl {options} u:{user}:{rights} {}\n", quoted(&path.to_string_lossy()))
    };
    let escaped: String = program
        .to_string_lossy()
        .chars()
        .flat_map(|c| " ,:=\\#".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    let rule = format!("#{owner} ALL=({user}) NOPASSWD: {escaped} {HELPER_COMMAND} *");
    let rules = format!("/etc/sudoers.d/countersign-{}", user.replace('.', "-"));
    Ok([
        "# Run these as root. They need sudo and setfacl.\nset -e\n".to_owned(),
        format!("id {user} > /dev/null 2>&1 || useradd --system --create-home --shell /usr/sbin/nologin {user}\n"),
        "# You may start the foreman's helper as that user, and nothing else.\n".to_owned(),
        format!("printf '%s\\n' {} > {rules}\nchmod 440 {rules}\n", quoted(&rule)),
        "# It may read the git history, the sealed files and its model, and pass the folders above them.\n".to_owned(),
        above.iter().map(|folder| acl("-m", "x", folder)).collect(),
        readable.iter().map(|path| acl("-R -m", "rX", path)).collect(),
    ]
    .concat())
}
