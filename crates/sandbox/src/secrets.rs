//! Credentials, which must reach no log, packet or receipt.

use std::collections::BTreeSet;

/// The shortest value that counts as a secret. A shorter one, such as a made-up key for a local
/// server, would match ordinary words.
const MIN_LENGTH: usize = 12;

/// The credentials that are known to be on this machine.
#[derive(Debug, Clone, Default)]
pub struct Secrets(BTreeSet<String>);

/// Whether a variable's name suggests that it holds a credential.
pub fn looks_like_credential(name: &str) -> bool {
    let name = name.to_uppercase();
    let ends = ["KEY", "TOKEN", "SECRET", "CREDENTIALS", "PASSWORD", "PASSWD", "AUTH", "_PAT"];
    ends.iter().any(|end| name.ends_with(end))
        || name.contains("SECRET")
        || name.contains("API_KEY")
}

impl Secrets {
    /// Adds a credential, unless it is too short to tell from ordinary text.
    pub fn add(&mut self, value: &str) {
        if value.trim().len() >= MIN_LENGTH {
            self.0.insert(value.trim().to_owned());
        }
    }

    /// Adds a credential's value, or the password in an address such as `DATABASE_URL`.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let user =
            value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
        if let Some((_, password)) = user.and_then(|(user, _)| user.split_once(':')) {
            self.add(password);
        } else if looks_like_credential(name) && !value.starts_with('/') {
            self.add(value);
        }
    }

    /// Adds the credentials of a file such as `.env`.
    pub fn add_file(&mut self, text: &str) {
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            self.add_variable(name.trim(), value.trim().trim_matches(['"', '\'']));
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    /// The credentials that occur in `bytes`.
    pub fn found_in<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(|secret| memchr::memmem::find(bytes, secret.as_bytes()).is_some())
    }

    pub(crate) fn are_in(&self, bytes: &[u8]) -> bool {
        self.found_in(bytes).next().is_some()
    }

    /// Replaces each credential in `text` with a note that it was removed.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // Backwards, so that a secret goes before another that it starts with.
        for secret in self.0.iter().rev() {
            text = text.replace(secret, "[credential removed]");
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_and_passwords_go_and_the_rest_stays() {
        let mut secrets = Secrets::default();
        secrets.add_file("export A_TOKEN='0123456789abcdef'\nURL=db://me:long-password@here/x\nMODE=a-long-plain-value\nB_KEY=dev");
        assert_eq!(
            secrets.redact("0123456789abcdef db://me:long-password@here a-long-plain-value dev"),
            "[credential removed] db://me:[credential removed]@here a-long-plain-value dev"
        );
    }
}
