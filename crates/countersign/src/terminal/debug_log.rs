//! The debug log that `COUNTERSIGN_LOG` turns on. It goes to stderr.
//!
//! Log statements hold no secrets. As a second line of defence, each entry is cleaned of the
//! supervision key and of credentials from the environment before it is written. Only our own
//! crates are logged, because a dependency may log the requests that pass through it.
//!
//! With the log off no subscriber is installed, so a statement costs one comparison.

use std::env;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use countersign_core::{Code, Error, Result};
use countersign_ledger::Key;
use countersign_report::terminal::indented;
use countersign_sandbox::Secrets;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

use super::print::say;

const VARIABLE: &str = "COUNTERSIGN_LOG";
/// The start of the name of each of our crates.
const OWN_TARGETS: &str = "countersign";

/// What must not appear in the log.
#[derive(Default)]
struct Redactor {
    keys: Vec<Key>,
    credentials: Secrets,
}

impl Redactor {
    fn redact(&self, entry: &str) -> String {
        let mut entry = entry.to_owned();
        for key in &self.keys {
            entry = key.redact(&entry);
        }
        self.credentials.redact(&entry)
    }
}

/// It is set only while the log is on.
static REDACTOR: OnceLock<Mutex<Redactor>> = OnceLock::new();

fn redactor() -> Option<MutexGuard<'static, Redactor>> {
    Some(REDACTOR.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Starts the log, if the environment asks for it.
pub(crate) fn start() -> Result<()> {
    let setting = env::var_os(VARIABLE).unwrap_or_default();
    if setting.is_empty() {
        return Ok(());
    }
    let filter = parse_filter(&setting.to_string_lossy())?;
    let mut redactor = Redactor::default();
    for (name, value) in env::vars_os() {
        redactor.credentials.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    REDACTOR.get_or_init(|| Mutex::new(redactor));
    let format = tracing_subscriber::fmt::layer().with_timer(uptime()).with_writer(Entry::default);
    tracing_subscriber::registry().with(format).with(filter).init();
    Ok(())
}

/// Keeps every spelling of `key` out of the log from now on.
pub(crate) fn hide_key(key: &Key) {
    if let Some(mut redactor) = redactor() {
        redactor.keys.push(key.clone());
    }
}

/// Parses a list of `LEVEL` and `TARGET=LEVEL`. The parser of `Targets` is not used, as it takes a
/// misspelt level for a target, and a bare level for every crate.
fn parse_filter(setting: &str) -> Result<Targets> {
    let mut filter = Targets::new();
    for directive in setting.split(',').map(str::trim) {
        let (target, level) = directive.split_once('=').unwrap_or((OWN_TARGETS, directive));
        match level.parse::<LevelFilter>() {
            Ok(parsed) if !level.is_empty() && target.starts_with(OWN_TARGETS) => {
                filter = filter.with_target(target, parsed);
            }
            _ => {
                return Err(Error::new(
                    Code::Usage,
                    format!(
                        "{VARIABLE} has `{directive}`, which is neither LEVEL nor TARGET=LEVEL"
                    ),
                    "Set it to `debug`, or to a list such as \
                     `countersign_gates=trace,countersign_run=debug`. The levels are off, error, \
                     warn, info, debug and trace.",
                ));
            }
        }
    }
    Ok(filter)
}

/// One entry of the log. It is written when it is dropped, so that it is redacted as a whole.
#[derive(Default)]
struct Entry(Vec<u8>);

impl Write for Entry {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let text = redactor().map(|redactor| redactor.redact(&String::from_utf8_lossy(&self.0)));
        if let Some(text) = text {
            // A line break in a path must not start a line that looks like one of ours.
            say(&indented(&text, 4));
        }
    }
}

#[cfg(test)]
mod tests {
    use countersign_ledger::Keyring;
    use tracing::Level;

    use super::*;

    #[test]
    fn a_level_applies_to_our_own_crates_only() {
        let filter = parse_filter("debug, countersign_run=off").unwrap();
        assert!(filter.would_enable("countersign_gates::cache", &Level::DEBUG));
        assert!(!filter.would_enable("countersign_gates::cache", &Level::TRACE));
        assert!(!filter.would_enable("countersign_run", &Level::ERROR));
        assert!(!filter.would_enable("rmcp::service", &Level::ERROR));
    }

    #[test]
    fn a_bad_setting_is_refused() {
        for setting in ["dbug", "debug,", "countersign=", "rmcp=trace", "countersign_gates"] {
            assert_eq!(parse_filter(setting).unwrap_err().code, Code::Usage, "{setting}");
        }
    }

    #[test]
    fn the_key_and_credentials_are_removed() {
        let hex = "0123456789abcdef".repeat(4);
        let dir = tempfile::tempdir().unwrap();
        let keys = Keyring::open(&dir.path().join("keys"), Some(hex.as_bytes())).unwrap();
        let mut redactor = Redactor { keys: vec![keys.key().clone()], ..Redactor::default() };
        redactor.credentials.add_variable("VENDOR_TOKEN", "a-made-up-token");
        assert_eq!(
            redactor.redact(&format!("{hex} {} a-made-up-token kept", hex.to_uppercase())),
            "[key removed] [key removed] [credential removed] kept"
        );
    }
}
