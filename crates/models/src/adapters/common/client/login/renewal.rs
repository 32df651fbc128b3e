//! Keeps a call supplied with an access token, while the refresh token stays with the user.
//!
//! When the token is due, one of our processes starts the user's own client outside the sandbox, in
//! an empty folder. That client renews the login in its usual place, under its own locks. Nothing
//! that a contained client writes is ever read back, so a worker can neither spend the refresh token
//! nor change the user's login.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use countersign_core::{IoContext, Result};
use countersign_files::FileLock;
use countersign_sandbox::{Host, Secrets};
use jiff::Timestamp;
use serde_json::Value;
use tracing::debug;

use super::super::account::Account;
use super::super::home_file::HomeFile;
use super::super::settings::{ClientSettings, Renewal, RenewalCommand};
use super::refresh::claims;
use super::{Login, parse_object};
use crate::vendor_tables::fill_args;

const CLIENT_TIMEOUT: Duration = Duration::from_secs(90);
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);
/// The user's own client may be about to refresh too, and some clients take no lock for that. It
/// gets this long to be first, as it would not try again after losing.
const HEAD_START: Duration = Duration::from_secs(2);
/// How long a client that has won a refresh against ours gets to store it.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);
const KEYCHAIN_INTERVAL: Duration = Duration::from_secs(60);
/// The pause after a renewal that has failed, and the most after one that has worked.
const RETRY_SECS: i64 = 30;
const MAX_OUTPUT_BYTES: u64 = 4 << 20;

/// A client's copy of a login that has no refresh token in it.
pub(in super::super) struct SharedLogin {
    /// The user's login as the copy has it.
    login: Login,
    copy: HomeFile,
    /// The access token with which the client has started.
    first_token: Option<String>,
    /// No renewal is tried before this time, in seconds since 1970.
    not_before: i64,
    last_read: Instant,
    secrets: Secrets,
    renewal: Renewal,
    withheld: Vec<String>,
    /// The variables that would make the client use something else than its login.
    key_variables: Vec<String>,
    client_variables: Vec<(String, String)>,
    host: Host,
    /// The words that start the user's own client.
    client_command: Vec<String>,
    model: String,
}

impl SharedLogin {
    /// Writes the copy at `path`, after having the login renewed if it is due.
    pub(in super::super) fn lend(
        login: &Login,
        path: PathBuf,
        renewal: &Renewal,
        settings: &ClientSettings,
        account: &Account,
        client_command: &[String],
    ) -> Result<Self> {
        let key_variables = [
            &settings.key_variables[..],
            &settings.gateway_key_variables,
            &settings.login_variables,
        ];
        let mut shared = Self {
            login: login.read_again(&account.host).unwrap_or_else(|| login.clone()),
            copy: HomeFile::create(path, b"")?,
            first_token: None,
            not_before: 0,
            last_read: Instant::now(),
            secrets: Secrets::default(),
            renewal: renewal.clone(),
            withheld: settings.login_withheld.clone(),
            key_variables: key_variables.concat(),
            client_variables: settings.env.clone().into_iter().chain(renewal.env.clone()).collect(),
            host: account.host.clone(),
            client_command: client_command.to_vec(),
            model: account.model.clone().unwrap_or_default(),
        };
        shared.write_copy()?;
        shared.keep_fresh()?;
        shared.first_token = shared.token(&shared.renewal.access_field);
        Ok(shared)
    }

    /// Hands on a token that anyone has stored for the user, and has one that is due renewed.
    pub(in super::super) fn keep_fresh(&mut self) -> Result<()> {
        if self.login.keychain_command.is_none() || self.last_read.elapsed() > KEYCHAIN_INTERVAL {
            self.follow_user()?;
        }
        let now = Timestamp::now().as_second();
        let is_due = self.expiry().is_some_and(|expiry| expiry - self.renewal.margin_secs <= now);
        if is_due && now >= self.not_before {
            self.renew(&self.renewal.when_due.clone())?;
            // A token that lasts no longer than the margin is due at once, and is kept for a while.
            let now = Timestamp::now().as_second();
            let time_left = self.expiry().map_or(0, |expiry| expiry - now);
            let pause =
                if time_left > 0 { (time_left / 2).clamp(1, RETRY_SECS) } else { RETRY_SECS };
            self.not_before = now + pause;
        }
        Ok(())
    }

    /// Gets another token after the service has refused the client's. Returns whether there is one.
    pub(in super::super) fn renew_refused(&mut self) -> Result<bool> {
        self.follow_user()?;
        if self.token(&self.renewal.access_field) == self.first_token {
            self.renew(&self.renewal.when_refused.clone())?;
        }
        Ok(self.token(&self.renewal.access_field) != self.first_token)
    }

    /// Every token that the login has had during the call.
    pub(in super::super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn field_of(&self, login: &Login, name: &str) -> Option<Value> {
        let entry = login.provider.as_ref().unwrap_or(&self.renewal.entry);
        parse_object(&login.bytes)?.get(entry)?.get(name).cloned()
    }

    fn token(&self, name: &str) -> Option<String> {
        let token = self.field_of(&self.login, name)?;
        token.as_str().filter(|token| !token.is_empty()).map(String::from)
    }

    /// When the access token expires, in seconds since 1970.
    fn expiry(&self) -> Option<i64> {
        let seconds = match &self.renewal.expiry_field {
            Some(name) => self.field_of(&self.login, name)?.as_f64()? / 1000.0,
            None => claims(&self.token(&self.renewal.access_field)?)?["exp"].as_f64()?,
        };
        Some(seconds.max(0.0) as i64)
    }

    /// Whether the provider's refresh token lasts, so that the client can be given it.
    fn lasts(&self) -> bool {
        self.login.provider.as_ref().is_some_and(|name| self.renewal.except.contains(name))
    }

    fn write_copy(&mut self) -> Result<()> {
        self.secrets.extend(&self.login.secrets());
        let mut fields = parse_object(&self.login.bytes).unwrap_or_default();
        fields.retain(|name, _| !self.withheld.contains(name));
        for entry in fields.values_mut().filter(|_| !self.lasts()) {
            if let Some(token @ Value::String(_)) = entry.get_mut(&self.renewal.refresh_field) {
                *token = "".into();
            }
        }
        self.copy.replace(Value::Object(fields).to_string().as_bytes())
    }

    /// Brings the copy up to date. Returns whether the user has another access token now.
    fn follow_user(&mut self) -> Result<bool> {
        self.last_read = Instant::now();
        let Some(current) = self.login.read_again(&self.host) else { return Ok(false) };
        let token = self.field_of(&current, &self.renewal.access_field).unwrap_or_default();
        let is_blank = token.as_str().is_none_or(str::is_empty);
        if is_blank || current.bytes == self.login.bytes {
            return Ok(false);
        }
        let is_new = self.token(&self.renewal.access_field).as_deref() != token.as_str();
        self.login = current;
        self.write_copy()?;
        Ok(is_new)
    }

    /// Follows the user's login until it has another access token, for at most `timeout`.
    fn await_new_token(&mut self, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        while !self.follow_user()? {
            if start.elapsed() >= timeout {
                return Ok(false);
            }
            sleep(if self.login.keychain_command.is_some() { timeout } else { POLL });
        }
        Ok(true)
    }

    /// Has the login renewed, unless somebody else does that first. If it fails, the call goes on with
    /// the token that it has, and the service says what is wrong with that.
    fn renew(&mut self, command: &RenewalCommand) -> Result<()> {
        let can_renew = self.token(&self.renewal.refresh_field).is_some() && !self.lasts();
        if !can_renew || command.args.is_empty() {
            return Ok(());
        }
        let _lock = lock_beside(&self.login.original);
        if self.await_new_token(HEAD_START)? {
            return Ok(());
        }
        if let Err(error) = self.run_client(command) {
            debug!(code = ?error.code, "cannot start the client to renew its login");
        }
        let is_renewed = self.await_new_token(STORE_TIMEOUT)?;
        debug!(
            program = self.client_command[0],
            is_renewed, "had the user's client renew its login"
        );
        Ok(())
    }

    fn run_client(&self, command: &RenewalCommand) -> Result<()> {
        let folder = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
        let program = self.host.find(&self.client_command[0], Path::new("/"))?;
        let key_variables: Vec<&str> = self.key_variables.iter().map(String::as_str).collect();
        let process = self
            .host
            .users_own(&program, folder.path())
            .with_absolute_search_paths()
            .without(&key_variables)
            .envs(self.client_variables.iter().cloned())
            .env("PWD", folder.path())
            .args(&self.client_command[1..])
            .args(fill_args(&command.args, &[("model", &self.model)]))
            .timeout(CLIENT_TIMEOUT);
        let Some(last_answer) = command.last_answer.clone() else {
            return process.input(command.input.clone()).run().map(drop);
        };
        // This client ends when its input does, even in the middle of a refresh.
        let (mut running, mut input, output) = process.converse()?;
        input.write_all(command.input.as_bytes()).at("talk to", &program)?;
        thread::spawn(move || {
            let mut lines =
                BufReader::new(output.take(MAX_OUTPUT_BYTES)).lines().map_while(Result::ok);
            lines.find(|line| line.contains(&last_answer));
            drop(input);
            lines.for_each(drop);
        });
        running.finish();
        Ok(())
    }
}

/// Takes the lock that all of our processes hold to renew the login at `path`. Without it a renewal
/// is still safe for the login, and only one of those that coincide succeeds.
fn lock_beside(path: &Path) -> Option<FileLock> {
    let path = path.with_file_name(".countersign-login.lock");
    let start = Instant::now();
    loop {
        match FileLock::try_acquire(&path) {
            Ok(Some(lock)) => return Some(lock),
            Ok(None) if start.elapsed() < LOCK_TIMEOUT => sleep(POLL),
            Ok(None) | Err(_) => {
                debug!("renewing a login without the lock");
                return None;
            }
        }
    }
}
