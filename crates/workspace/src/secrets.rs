//! Recognises files that hold secrets, by the lists in `secrets.toml`.

use std::path::Path;
use std::sync::LazyLock;

use countersign_core::text::{TextEncoding, decode_lossy};
use globset::{GlobBuilder, GlobSet};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

/// A value looks random if it changes between digits and other characters this often.
const MIN_CHANGES_IF_RANDOM: usize = 4;

/// The contents of `secrets.toml`, which explains each list.
#[derive(Deserialize)]
struct SecretLists {
    max_bytes: u64,
    contents: Vec<String>,
    assignments: Vec<String>,
    names: Vec<String>,
    names_unless_source: Vec<String>,
    harmless_names: Vec<String>,
    backup_endings: Vec<String>,
    source_endings: Vec<String>,
}

static LISTS: LazyLock<SecretLists> =
    LazyLock::new(|| toml::from_str(include_str!("secrets.toml")).expect("secrets.toml parses"));
static NAMES: LazyLock<GlobSet> = LazyLock::new(|| globs(&LISTS.names));
static NAMES_UNLESS_SOURCE: LazyLock<GlobSet> = LazyLock::new(|| globs(&LISTS.names_unless_source));
static HARMLESS_NAMES: LazyLock<GlobSet> = LazyLock::new(|| globs(&LISTS.harmless_names));
static CONTENTS: LazyLock<Regex> = LazyLock::new(|| {
    let any: Vec<String> = LISTS.contents.iter().map(|pattern| format!("(?:{pattern})")).collect();
    RegexBuilder::new(&any.join("|"))
        .unicode(false)
        .build()
        .expect("secrets.toml has valid patterns")
});
static ASSIGNMENTS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns =
        LISTS.assignments.iter().map(|pattern| RegexBuilder::new(pattern).unicode(false).build());
    patterns.map(|pattern| pattern.expect("secrets.toml has valid patterns")).collect()
});

/// Compiles `patterns` to match in any folder. The set matches only paths that are in lower case.
fn globs(patterns: &[String]) -> GlobSet {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let pattern = format!("**/{}", pattern.to_lowercase());
        let glob =
            GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build();
        set.add(glob.expect("secrets.toml has valid globs"));
    }
    set.build().expect("secrets.toml has valid globs")
}

/// Whether a file's name is one that secrets are usually kept under. The file is not read.
pub fn looks_like_secret(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let original = LISTS.backup_endings.iter().find_map(|ending| path.strip_suffix(ending));
    let path = Path::new(original.unwrap_or(&path));
    if HARMLESS_NAMES.is_match(path) {
        return false;
    }
    NAMES.is_match(path) || (NAMES_UNLESS_SOURCE.is_match(path) && !is_source_code(path))
}

/// Whether the `contents` of the file at `path` have a key, a token or a password that looks random.
pub fn contains_secret(path: &Path, contents: &[u8]) -> bool {
    holds_secret(contents) || assigns_secret(path, contents)
}

/// Whether there is a private key in `contents`, or a token of a well-known form.
fn holds_secret(contents: &[u8]) -> bool {
    match TextEncoding::of(contents) {
        TextEncoding::Utf8 => CONTENTS.is_match(contents),
        _ => CONTENTS.is_match(decode_lossy(contents).as_bytes()),
    }
}

/// Whether a file has a password that looks random. In source code other than a shell script it
/// must be in quotes, and tests are passed over, as they are full of made-up ones.
fn assigns_secret(path: &Path, contents: &[u8]) -> bool {
    let is_shell = path
        .extension()
        .is_some_and(|ending| ending == "sh" || ending == "bash" || ending == "zsh");
    let needs_quotes = is_source_code(path) && !is_shell;
    if needs_quotes && is_test_or_example(path) {
        return false;
    }
    let mut found = ASSIGNMENTS.iter().flat_map(|pattern| pattern.captures_iter(contents));
    found.any(|found| {
        let Some(value) = found.get(1) else { return false };
        let is_bare_name = b" =:(".contains(&contents[value.start() - 1])
            && !b"\"'`@".contains(contents.get(value.end()).unwrap_or(&b' '));
        let pairs = value.as_bytes().windows(2);
        let changes = pairs.filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        changes.count() >= MIN_CHANGES_IF_RANDOM && !(needs_quotes && is_bare_name)
    })
}

/// Whether a path is that of a test or an example. It goes by whole words, so that `latest.py` is no test.
fn is_test_or_example(path: &Path) -> bool {
    let words = ["test", "conftest", "testdata", "spec", "fixture", "mock", "example"];
    path.to_string_lossy().split(|c: char| !c.is_alphabetic()).any(|word| {
        let word = word.strip_suffix('s').unwrap_or(word);
        let is_test_class = word.ends_with("Test") || word.ends_with("Spec");
        is_test_class || words.contains(&word.to_lowercase().as_str())
    })
}

/// The size over which an untracked file is very large.
pub(crate) fn max_bytes() -> u64 {
    LISTS.max_bytes
}

/// Whether a file's name has the ending of a programming language.
pub fn is_source_code(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    LISTS.source_endings.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_names_of_secrets_are_known_in_any_folder_and_case() {
        let names = ".env api/.env.local prod.env .ENV .env~ prod.env.bak id_rsa keys/id_ed25519_work \
            tls/server.PEM a.key .npmrc .netrc credentials.json gcp-credentials.json .aws/credentials \
            config/secrets.yml secrets.prod.yaml terraform.tfstate terraform.tfstate.backup app.jks \
            secrets/database my-service-account.json /home/me/project/.env";
        for name in names.split_whitespace() {
            assert!(looks_like_secret(Path::new(name)), "{name}");
        }
    }

    #[test]
    fn keys_and_tokens_are_known_by_their_form_and_talk_of_them_is_not() {
        let header = ["-----BEGIN RSA PRIVATE", "KEY-----"].join(" ");
        let filler = "A1".repeat(20);
        let utf16: Vec<u8> =
            format!("\u{feff}ghp_{filler}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(holds_secret(&utf16));
        for text in [
            format!("{header}\r\n{filler}\r\n"),
            format!(r#"{{"private_key": "{header}\n{filler}"}}"#),
            format!("token = 'ghp_{filler}'"),
            format!("id: AKIA{}", &filler[..16]),
            format!("KEY=sk-ant-api03-{filler}"),
        ] {
            assert!(holds_secret(text.as_bytes()), "{text}");
        }
        for text in [
            format!("if text.startswith('{header}'):"),
            format!("task-{filler}"),
            "Set the token, which starts with ghp_ or sk-ant-.".to_owned(),
            "-----BEGIN PUBLIC KEY-----".to_owned(),
        ] {
            assert!(!holds_secret(text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn a_password_in_settings_counts_if_it_looks_random() {
        let random = "Zq8vK2mXw9Lp4Rt7Bn3c";
        for (name, text, expected) in [
            ("db.ini", format!("url = postgres://app:{random}@db/shop"), true),
            ("compose.yml", format!("  POSTGRES_PASSWORD: {random}"), true),
            ("setenv.sh", format!("export API_TOKEN='{random}'"), true),
            ("test_login.py", format!("API_TOKEN = '{random}'"), false),
            ("LoginTests.java", format!("token = \"{random}\";"), false),
            ("latest/inspect.py", format!("API_KEY = '{random}'"), true),
            ("secrets.py", format!("API_KEY = '{random}'"), true),
            ("config.js", format!("module.exports = {{apiKey: \"{random}\"}}"), true),
            ("db.go", format!("url := \"postgres://app:{random}@db/shop\""), true),
            ("login.py", "token = sha256_to_base64_v2(key)".to_owned(), false),
            ("get.http", format!("Authorization: Bearer {random}"), true),
            ("compose.yml", "POSTGRES_PASSWORD: mysecretpassword123".to_owned(), false),
            ("ci.yml", "token: ${{ secrets.GITHUB_TOKEN }}".to_owned(), false),
        ] {
            assert_eq!(assigns_secret(Path::new(name), text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn examples_public_keys_and_source_code_are_no_secrets() {
        let names = ".env.example .env.local.sample example.env secrets.example.yml id_rsa.pub \
            secrets.py credentials.go src/secrets/mod.rs id_rsa_parser.py vite.env.d.ts env.py \
            environment.yml keyboard.json docs/secrets.md secretary.json monkey token.rs";
        for name in names.split_whitespace() {
            assert!(!looks_like_secret(Path::new(name)), "{name}");
        }
    }
}
