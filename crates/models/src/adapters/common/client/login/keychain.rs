//! Reads a client's login or key from the system's keychain, if the user has agreed to that. Only
//! the client itself ever writes there.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use countersign_sandbox::{Host, real_path};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::super::settings::{ClientSettings, KeychainItem};
use super::super::user_setup::UserSetup;

/// The system may ask the user whether to let us read.
const TIMEOUT: Duration = Duration::from_secs(60);

/// What each command last printed in this process. An account is looked up many times for one call,
/// and the system may ask the user each time.
static ANSWERS: Mutex<BTreeMap<Vec<String>, Option<Vec<u8>>>> = Mutex::new(BTreeMap::new());

/// The client's login, with the command that prints it.
pub(super) fn find_login(
    user: &UserSetup,
    settings: &ClientSettings,
) -> Option<(Vec<String>, Vec<u8>)> {
    let mut items = settings.keychain.iter().filter(|item| item.key.is_none());
    items.find_map(|item| look_up(user, settings, item))
}

/// The API key that the client has stored.
pub(in super::super) fn find_key(user: &UserSetup, settings: &ClientSettings) -> Option<String> {
    settings.keychain.iter().find_map(|item| {
        let pointer = item.key.as_ref()?;
        let (_, bytes) = look_up(user, settings, item)?;
        if pointer.is_empty() {
            return String::from_utf8(bytes).ok();
        }
        Some(serde_json::from_slice::<Value>(&bytes).ok()?.pointer(pointer)?.as_str()?.to_owned())
    })
}

fn look_up(
    user: &UserSetup,
    settings: &ClientSettings,
    item: &KeychainItem,
) -> Option<(Vec<String>, Vec<u8>)> {
    if !settings.use_keychain {
        return None;
    }
    let folder = user.folder.as_ref()?;
    let hash = |path: &Path| hex::encode(Sha256::digest(path.as_os_str().as_encoded_bytes()));
    let moved_suffix = match user.host.var(&settings.home_variable) {
        Some(folder) => format!("-{}", &hash(Path::new(folder))[..8]),
        None => String::new(),
    };
    let folder_hash = &hash(&real_path(folder))[..16];
    let fill = |word: &String| {
        word.replace("{moved_suffix}", &moved_suffix).replace("{folder_hash}", folder_hash)
    };
    let command: Vec<String> = item.command.iter().map(fill).collect();
    let known = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner).get(&command).cloned();
    let answer = known.unwrap_or_else(|| ask(user.host, &command))?;
    Some((command, answer))
}

/// Runs `command` outside the sandbox, and returns the secret that it prints.
pub(super) fn ask(host: &Host, command: &[String]) -> Option<Vec<u8>> {
    let (program, args) = command.split_first()?;
    let root = Path::new("/");
    let process = host.users_own(&host.find(program, root).ok()?, root);
    let output = process.args(args).timeout(TIMEOUT).run().ok()?;
    let printed = output.stdout.text().trim().to_owned();
    let mut answer = None;
    if output.succeeded() && !printed.is_empty() {
        // macOS prints a secret in hexadecimal if it has a character that is not plain ASCII.
        let decoded = hex::decode(&printed).ok().filter(|bytes| bytes.starts_with(b"{"));
        answer = Some(decoded.unwrap_or(printed.into_bytes()));
    } else {
        tracing::debug!(program, ending = %output.ending, "the keychain gave nothing");
    }
    ANSWERS.lock().unwrap_or_else(PoisonError::into_inner).insert(command.to_vec(), answer.clone());
    answer
}
