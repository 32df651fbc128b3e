use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, IoContext, KEY_VARIABLE, Result};
use countersign_files::{IfExists, WriteOptions, private_dir, read_optional, write_atomically};
use serde::Serialize;
use zeroize::Zeroizing;

use crate::Envelope;
use crate::key::Key;

const KEY_FILE: &str = "supervision.key";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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
                    private_dir(dir)?;
                    write_once(&path, Key::generate()?.to_hex().as_bytes())?;
                }
                let text = Zeroizing::new(read_optional(&path)?.unwrap_or_default());
                (Key::parse(&text, &path.display().to_string())?, KeySource::File)
            }
        };
        Ok(Self { dir: dir.to_owned(), current, source })
    }

    /// Like [`open`](Self::open), if that would find a sound key and so make none.
    pub fn existing(dir: &Path, variable: Option<&[u8]>) -> Option<Self> {
        (variable.is_some() || dir.join(KEY_FILE).exists())
            .then(|| Self::open(dir, variable).ok())?
    }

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
        private_dir(&self.dir.join("retired"))?;
        write_once(&self.retired_path(self.current.id()), self.current.to_hex().as_bytes())?;
        if self.source == KeySource::File {
            self.current = Key::generate()?;
            write_atomically(&self.dir.join(KEY_FILE), self.current.to_hex().as_bytes())?;
        }
        Ok(())
    }

    /// Signs `payload` for anyone to check, with the key for new entries.
    pub fn seal(&self, payload_type: &str, payload: &[u8]) -> Result<Envelope> {
        Ok(Envelope::seal(&self.signing()?.ed25519(), payload_type, payload))
    }

    pub fn can_sign(&self) -> Result<()> {
        self.signing().map(drop)
    }

    /// The retired keys, in the order of their ids.
    pub fn retired(&self) -> Vec<Key> {
        let files = std::fs::read_dir(self.dir.join("retired")).into_iter().flatten().flatten();
        let found = |file: std::fs::DirEntry| self.find(file.path().file_stem()?.to_str()?).ok();
        let mut keys: Vec<Key> = files.filter_map(found).collect();
        keys.sort_by(|a, b| a.id().cmp(b.id()));
        keys
    }

    fn retired_path(&self, id: &str) -> PathBuf {
        self.dir.join("retired").join(format!("{id}.key"))
    }

    /// The key for new entries.
    pub(crate) fn signing(&self) -> Result<&Key> {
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
        let plausible = id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path = self.retired_path(id);
        match plausible.then(|| read_optional(&path)).transpose()?.flatten() {
            Some(text) => Key::parse(&Zeroizing::new(text), &path.display().to_string()),
            None => Err(Error::new(
                Code::InvalidKey,
                format!(
                    "it was signed with the key {id:.16?}, but ours is {:?}",
                    self.current.id()
                ),
                format!("Use the {KEY_VARIABLE} and the COUNTERSIGN_HOME that it was made with."),
            )),
        }
    }
}

/// Writes a key file, unless another process has already written it.
fn write_once(path: &Path, bytes: &[u8]) -> Result<()> {
    let options = WriteOptions { if_exists: IfExists::Keep, ..WriteOptions::DURABLE };
    options.write(path, bytes).at("write", path)
}
