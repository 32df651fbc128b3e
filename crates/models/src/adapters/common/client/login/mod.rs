//! Shares the user's login with any number of calls, and with the user's own client.
//!
//! A refresh token works once, so whoever uses it must store its successor where all the others
//! read. A client's data chooses one of three ways:
//!
//! - With a `renewal` table, a call gets no refresh token. The user's own client renews the login
//!   outside the sandbox, and each call is handed the new access token ([`renewal`]).
//! - With `returns_login`, a call gets all of the login, and a refresh that looks sound goes back
//!   ([`loan`]). This is for clients of which we know no way to have just a login renewed.
//! - With neither, refresh tokens last, and the copy is thrown away.

pub(super) mod keychain;
pub(crate) mod loan;
mod refresh;
pub(super) mod renewal;
mod returned;

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use countersign_sandbox::{Host, Secrets};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::refresh::{SHORTEST_TOKEN, has_token};
use super::settings::ClientSettings;
use super::user_setup::UserSetup;

/// How often a login's file is read before it counts as damaged, and the pause between two tries.
/// Some clients empty the file before they write it.
const READ_TRIES: (usize, Duration) = (5, Duration::from_millis(20));

/// The user's login as it was at one time, and where it came from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Login {
    original: PathBuf,
    /// The one entry that is lent, of a file that holds several providers' logins.
    provider: Option<String>,
    pub(super) bytes: Vec<u8>,
    /// The command that prints the login, if it is in the keychain and not in `original`.
    #[serde(skip)]
    keychain_command: Option<Vec<String>>,
}

fn parse_object(bytes: &[u8]) -> Option<Map<String, Value>> {
    serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).ok()
}

impl Login {
    /// The login that the user's own client would use, unless it is missing or blank.
    pub(super) fn find(
        user: &UserSetup,
        settings: &ClientSettings,
        provider: Option<String>,
    ) -> Option<Self> {
        let original = user.folder.as_ref()?.join(&settings.login_file);
        let login = match keychain::find_login(user, settings) {
            Some((command, bytes)) => {
                Self { original, provider, bytes, keychain_command: Some(command) }
            }
            None => Self::read(original, provider)?,
        };
        let mut fields = parse_object(&login.bytes)?;
        fields.retain(|name, _| !settings.login_withheld.contains(name));
        has_token(&fields).then_some(login)
    }

    /// Reads the login in `original`, or only the entry for `provider`, if there is one.
    fn read(original: PathBuf, provider: Option<String>) -> Option<Self> {
        let (tries, pause) = READ_TRIES;
        for _ in 0..tries {
            let mut bytes = fs::read(&original).ok()?;
            let Some(mut fields) = parse_object(&bytes) else {
                sleep(pause);
                continue;
            };
            if let Some(name) = &provider {
                bytes = Value::from_iter([fields.remove_entry(name)?]).to_string().into_bytes();
            }
            return Some(Self { original, provider, bytes, keychain_command: None });
        }
        None
    }

    /// The user's login as it is now.
    fn read_again(&self, host: &Host) -> Option<Self> {
        match &self.keychain_command {
            Some(command) => Some(Self { bytes: keychain::ask(host, command)?, ..self.clone() }),
            None => Self::read(self.original.clone(), self.provider.clone()),
        }
    }

    /// Every string in the login that could be a token.
    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        let mut values = Vec::from_iter(parse_object(&self.bytes).map(Value::Object));
        while let Some(value) = values.pop() {
            match value {
                Value::Object(map) => values.extend(map.into_values()),
                Value::String(text) if text.len() >= SHORTEST_TOKEN && !text.contains("://") => {
                    secrets.add(&text)
                }
                _ => {}
            }
        }
        secrets
    }
}
