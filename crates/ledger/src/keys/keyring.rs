//! The folder of keys: the current supervision key, and the retired ones that old entries need.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, IoContext, KEY_VARIABLE, Result};
use countersign_files::{IfExists, WriteOptions, private_dir, read_optional, write_atomically};
use schemars::JsonSchema;
use serde::Serialize;
use zeroize::Zeroizing;

use super::envelope::Envelope;
use super::key::Key;

const KEY_FILE: &str = "supervision.key";
const RETIRED: &str = "retired";

/// Where the current key was read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeySource {
    Environment,
    File,
}

/// The key in use, and the folder that holds retired keys and the ledgers' heads.
#[derive(Clone)]
pub struct Keyring {
    dir: PathBuf,
    current: Key,
    source: KeySource,
}

impl Keyring {
    /// Takes the key from `variable` if that is set, and else from a file made on first use.
    pub fn open(dir: &Path, variable: Option<&[u8]>) -> Result<Self> {
        let (current, source) = match variable {
            Some(text) => (Key::parse(text, KEY_VARIABLE)?, KeySource::Environment),
            None => {
                let path = dir.join(KEY_FILE);
                if !path.exists() {
                    tracing::debug!(path = %path.display(), "there is no key yet, so one is made");
                    private_dir(dir)?;
                    write_once(&path, Key::generate()?.to_hex().as_bytes())?;
                }
                let text = Zeroizing::new(read_optional(&path)?.unwrap_or_default());
                (Key::parse(&text, &path.display().to_string())?, KeySource::File)
            }
        };
        Ok(Self { dir: dir.to_owned(), current, source })
    }

    /// Opens the keyring only if it already has a sound key. No key is made.
    pub fn existing(dir: &Path, variable: Option<&[u8]>) -> Option<Self> {
        if variable.is_none() && !dir.join(KEY_FILE).exists() {
            return None;
        }
        let keyring = Self::open(dir, variable);
        keyring.inspect_err(|error| tracing::debug!(code = ?error.code, "no usable key")).ok()
    }

    /// The current key, which may have been retired since.
    pub fn key(&self) -> &Key {
        &self.current
    }

    pub fn source(&self) -> KeySource {
        self.source
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Keeps the current key for checking old entries only. A key from a file is replaced at
    /// once; one from the environment is for its owner to replace.
    pub fn rotate(&mut self) -> Result<()> {
        private_dir(&self.dir.join(RETIRED))?;
        write_once(&self.retired_path(self.current.id()), self.current.to_hex().as_bytes())?;
        if self.source == KeySource::File {
            self.current = Key::generate()?;
            write_atomically(&self.dir.join(KEY_FILE), self.current.to_hex().as_bytes())?;
        }
        Ok(())
    }

    /// Signs `payload` for anyone to check, with the key for new entries.
    pub fn seal(&self, payload_type: &str, payload: &[u8]) -> Result<Envelope> {
        Ok(Envelope::seal(&self.signing_key()?.ed25519(), payload_type, payload))
    }

    /// Refuses if the current key is retired.
    pub fn can_sign(&self) -> Result<()> {
        self.signing_key().map(drop)
    }

    /// The retired keys, in the order of their ids.
    pub fn retired(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        for file in fs::read_dir(self.dir.join(RETIRED)).into_iter().flatten().flatten() {
            let path = file.path();
            match self.find(&path.file_stem().unwrap_or_default().to_string_lossy()) {
                Ok(key) => keys.push(key),
                Err(_) => tracing::debug!(path = %path.display(), "this file is no retired key"),
            }
        }
        keys.sort_by(|a, b| a.id().cmp(b.id()));
        keys
    }

    fn retired_path(&self, id: &str) -> PathBuf {
        self.dir.join(RETIRED).join(format!("{id}.key"))
    }

    /// The key for new entries.
    pub(crate) fn signing_key(&self) -> Result<&Key> {
        let id = self.current.id();
        if !self.retired_path(id).exists() {
            return Ok(&self.current);
        }
        let hint = match self.source {
            KeySource::Environment => format!("Set {KEY_VARIABLE} to `openssl rand -hex 32`."),
            KeySource::File => "Run `countersign key rotate` again.".to_owned(),
        };
        Err(Error::new(Code::InvalidKey, format!("the key {id} is retired"), hint))
    }

    /// The current or retired key with this id.
    pub(crate) fn find(&self, id: &str) -> Result<Key> {
        if id == self.current.id() {
            return Ok(self.current.clone());
        }
        // The id comes from a line that is not verified yet, so it must not name any other file.
        let is_key_id = id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path = self.retired_path(id);
        if is_key_id && let Some(text) = read_optional(&path)? {
            return Key::parse(&Zeroizing::new(text), &path.display().to_string());
        }
        Err(Error::new(
            Code::InvalidKey,
            format!("it was signed with the key {id:.16?}, but ours is {:?}", self.current.id()),
            format!("Use the {KEY_VARIABLE} and the COUNTERSIGN_HOME that it was made with."),
        ))
    }
}

/// Writes a key file, unless another process has already written it.
fn write_once(path: &Path, bytes: &[u8]) -> Result<()> {
    let options = WriteOptions { if_exists: IfExists::Keep, ..WriteOptions::DURABLE };
    options.write(path, bytes).at("write", path)
}
