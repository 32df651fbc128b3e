//! Runs a command of the user's that prints a credential.
//!
//! Such a command needs the keychain, a vault or a cloud's folder, which the sandbox hides. So it
//! runs outside, in the user's home folder, and the client is set up to read what it has printed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use countersign_core::registry::key_requested;
use countersign_core::text::excerpt;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::{Host, Secrets, looks_like_credential};
use serde_json::{Value, json};

use super::keys::{self, Place};

const TIMEOUT: Duration = Duration::from_secs(120);
/// How long clients keep a helper's key, unless their settings say otherwise.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// The credentials that each command has printed in this process. The gates look for them in a change.
static PRINTED: Mutex<BTreeMap<Vec<String>, Secrets>> = Mutex::new(BTreeMap::new());

/// A command that prints a credential.
#[derive(Clone)]
pub(super) struct KeyHelper {
    command: Vec<String>,
    folder: Option<PathBuf>,
    /// How often it is run during a call.
    pub(super) interval: Duration,
    pub(super) delivery: Delivery,
}

/// How a client gets what a helper has printed.
#[derive(Clone)]
pub(super) enum Delivery {
    /// The setting that held the command gets one that prints a file.
    Setting(Place),
    /// The default profile of AWS gets a command that prints a file.
    AwsProfile,
    Variable(String),
}

impl KeyHelper {
    pub(super) fn new<'a>(command: impl IntoIterator<Item = &'a str>, delivery: Delivery) -> Self {
        let command = command.into_iter().map(String::from).collect();
        Self { command, folder: None, interval: DEFAULT_LIFETIME / 2, delivery }
    }

    /// The helper in a setting: a line of shell, or a table with a `command` and its `args`.
    /// `lifetime` is the user's variable for how long a key lasts, in milliseconds.
    pub(super) fn from_setting(
        place: Place,
        setting: &Value,
        lifetime: Option<&str>,
    ) -> Option<Self> {
        let command = match setting {
            Value::String(line) if line.trim().is_empty() => return None,
            Value::String(line) => vec!["sh", "-c", line],
            table => [vec![table["command"].as_str()?], keys::texts(&table["args"])].concat(),
        };
        let mut helper = Self::new(command, Delivery::Setting(place));
        helper.folder = setting["cwd"].as_str().map(PathBuf::from);
        let lifetime = setting["refresh_interval_ms"].as_u64().or_else(|| lifetime?.parse().ok());
        if let Some(millis) = lifetime.filter(|millis| *millis > 0) {
            helper.interval = Duration::from_millis(millis / 2).max(SHORTEST_INTERVAL);
        }
        Some(helper)
    }

    pub(super) fn printed_so_far() -> Secrets {
        let mut all = Secrets::default();
        for secrets in PRINTED.lock().unwrap_or_else(PoisonError::into_inner).values() {
            all.extend(secrets);
        }
        all
    }

    /// Whether the command has printed a key in this process.
    pub(super) fn has_run(&self) -> bool {
        PRINTED.lock().unwrap_or_else(PoisonError::into_inner).contains_key(&self.command)
    }

    /// Runs the command, and returns what it has printed.
    pub(super) fn run(&self, host: &Host) -> Result<String> {
        let home = host.home().filter(|home| home.is_dir()).unwrap_or("/".into());
        let folder = self.folder.as_ref().map_or(home.clone(), |folder| home.join(folder));
        let (program, args) = (&self.command[0], &self.command[1..]);
        let process = host.users_own(&host.find(program, &folder)?, &folder);
        let output = process.with_absolute_search_paths().args(args).timeout(TIMEOUT).run()?;
        let printed = output.stdout.text().trim().to_owned();
        if !output.succeeded() || printed.is_empty() {
            let name = match &self.delivery {
                Delivery::Setting(place) => place.join("."),
                _ => program.clone(),
            };
            let why = excerpt(&output.stderr.text(), 400);
            let message =
                format!("your key helper `{name}` gave no key, and {}: {why}", output.ending);
            let hint = "See that it works in your home folder, then run `countersign resume`.";
            return Err(Error::new(Code::Authentication, message, hint));
        }
        if host.holds_key(printed.as_bytes()) {
            return Err(key_requested("a key helper"));
        }
        let mut by_command = PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
        let secrets = by_command.entry(self.command.clone()).or_default();
        secrets.add(&printed);
        let fields: Value = serde_json::from_str(&printed).unwrap_or_default();
        for (place, value) in [keys::select(&fields, "*"), keys::select(&fields, "*.*")].concat() {
            if place.last().is_some_and(|name| looks_like_credential(name)) {
                secrets.add(value.as_str().unwrap_or_default());
            }
        }
        Ok(printed)
    }
}

/// A line of shell that prints `file`.
pub(super) fn line_that_prints(file: &Path) -> String {
    let file = file.to_string_lossy();
    format!("cat {}", shlex::try_quote(&file).unwrap_or_default())
}

/// Makes the helper at `place` in `config` print `file`, and run nothing of the user's.
pub(super) fn replace_command(config: &mut Value, place: &[String], file: &Path) {
    let mut setting = keys::get(config, place).clone();
    if let Value::Object(table) = &mut setting {
        table.shift_remove("cwd");
        table.insert("command".into(), "cat".into());
        table.insert("args".into(), json!([file.to_string_lossy()]));
    } else {
        setting = line_that_prints(file).into();
    }
    keys::set(config, place, setting);
}
