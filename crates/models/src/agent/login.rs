//! Lends a subscription's login to a client, and takes it back when the client has refreshed it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_sandbox::Secrets;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

const MAX_BYTES: u64 = 1 << 20;
/// A shorter string in a login is no token.
const SHORTEST_TOKEN: usize = 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Login {
    original: PathBuf,
    /// The one entry that is lent, of a file that holds several providers' logins.
    provider: Option<String>,
    pub(super) bytes: Vec<u8>,
}

fn object(bytes: &[u8]) -> Option<Map<String, Value>> {
    serde_json::from_slice(bytes).ok()
}

impl Login {
    pub(super) fn read(original: PathBuf, provider: Option<String>) -> Option<Self> {
        let mut bytes = fs::read(&original).ok()?;
        if let Some(name) = &provider {
            bytes =
                Value::from_iter([object(&bytes)?.remove_entry(name)?]).to_string().into_bytes();
        }
        Some(Self { original, provider, bytes })
    }

    pub(super) fn secrets(&self) -> Secrets {
        let (mut values, mut secrets) =
            (Vec::from_iter(object(&self.bytes).map(Value::Object)), Secrets::default());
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

    /// A client that refreshes its login voids the old one, so the new one has to go back. It
    /// does only if it has the shape of the old one, and the user's has not changed.
    pub(super) fn take_back(&self, copy: &Path) -> Result<Option<Self>> {
        let is_plain = copy.canonicalize().is_ok_and(|real| real == copy)
            && copy.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES);
        let read = |file: &Path| Self::read(file.to_owned(), self.provider.clone());
        let Some(new) = is_plain.then(|| read(copy)).flatten() else { return Ok(None) };
        let Some((old, fresh)) = object(&self.bytes).zip(object(&new.bytes)) else {
            return Ok(None);
        };
        // A login of another type could tell the client to fetch settings, or to run a command.
        let same_shape = old.iter().all(|(key, value)| {
            fresh.get(key).is_some_and(|it| it.get("type") == value.get("type"))
        });
        if old == fresh
            || !same_shape
            || read(&self.original).is_none_or(|now| now.bytes != self.bytes)
        {
            return Ok(None);
        }
        let replace = || {
            let target = self.original.canonicalize()?;
            let others = object(&fs::read(&target)?).filter(|_| self.provider.is_some());
            let merged =
                others.map(|others| Value::from_iter(others.into_iter().chain(fresh)).to_string());
            let mut file = NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
            file.write_all(merged.as_ref().map_or(&new.bytes, |text| text.as_bytes()))?;
            file.persist(&target)?.sync_all()
        };
        replace().at("update the login in", &self.original)?;
        Ok(Some(Self { original: self.original.clone(), ..new }))
    }
}
