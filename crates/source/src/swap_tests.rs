//! Puts the tests of one version of a file into another, for the files that hold both product
//! and tests: sources with inline tests, and manifests.

use std::path::Path;

use serde_json::{Map, Value};
use tracing::debug;

use crate::languages::find_language;
use crate::languages::parse_source;
use crate::text::contains_any;

/// A kind of manifest, and the settings in it that say how tests run.
struct ManifestKind {
    file_name: &'static str,
    format: ManifestFormat,
    /// JSON pointers to the settings.
    test_keys: &'static [&'static str],
}

#[derive(Clone, Copy)]
enum ManifestFormat {
    Json,
    Toml,
}

#[rustfmt::skip]
const MANIFESTS: &[ManifestKind] = &[
    ManifestKind {
        file_name: "package.json",
        format: ManifestFormat::Json,
        test_keys: &[
            "/scripts", "/config", "/jest", "/vitest", "/mocha", "/ava", "/c8", "/nyc", "/babel",
            "/wireit",
        ],
    },
    ManifestKind {
        file_name: "pyproject.toml",
        format: ManifestFormat::Toml,
        test_keys: &[
            "/tool/pytest", "/tool/coverage", "/tool/tox", "/project/entry-points/pytest11",
        ],
    },
    ManifestKind {
        file_name: "Cargo.toml",
        format: ManifestFormat::Toml,
        test_keys: &[
            "/test", "/package/autotests", "/lib/test", "/lib/doctest", "/lib/harness",
            "/bin/0/test", "/profile/test", "/workspace/default-members",
        ],
    },
];

/// The text of `product` with the tests of `donor`, or `None` if it has just those tests already.
/// Both are versions of the file at `path`.
pub fn swap_tests(path: &Path, product: &[u8], donor: &[u8]) -> Option<String> {
    if let Some(kind) = MANIFESTS.iter().find(|kind| path.ends_with(kind.file_name)) {
        return swap_test_settings(kind, product, donor);
    }
    let language = find_language(path)?;
    let may_have_tests =
        |bytes| contains_any(&String::from_utf8_lossy(bytes), language.inline_test_words());
    if !may_have_tests(product) && !may_have_tests(donor) {
        return None;
    }
    language.swap_inline_tests(&parse_source(path, product)?, &parse_source(path, donor)?)
}

impl ManifestFormat {
    fn parse(self, bytes: &[u8]) -> Option<Value> {
        let text = countersign_core::text::decode(bytes).ok()?;
        match self {
            Self::Json => serde_json::from_str(&text).ok(),
            Self::Toml => toml::from_str(&text).ok(),
        }
    }

    fn print(self, manifest: &Value) -> Option<String> {
        match self {
            Self::Json => serde_json::to_string_pretty(manifest).ok(),
            Self::Toml => toml::to_string(manifest).ok(),
        }
    }
}

fn swap_test_settings(kind: &ManifestKind, product: &[u8], donor: &[u8]) -> Option<String> {
    let Some(donor_manifest) = kind.format.parse(donor) else {
        debug!(manifest = kind.file_name, "no test settings to swap in: the donor does not parse");
        return None;
    };
    let Some(original) = kind.format.parse(product) else {
        if product.is_empty() {
            return None;
        }
        // The runner may accept what cannot be read here.
        debug!(manifest = kind.file_name, "the manifest does not parse, so all of it is swapped");
        return Some(String::from_utf8_lossy(donor).into_owned());
    };
    let mut swapped = original.clone();
    for key in kind.test_keys {
        let wanted = donor_manifest.pointer(key);
        if original.pointer(key) != wanted {
            set_key(&mut swapped, key, wanted);
        }
    }
    for key in ["/dev-dependencies", "/features/default"] {
        if let Some(own) = swapped.pointer_mut(key)
            && let Some(donors) = donor_manifest.pointer(key)
        {
            restore_lost_entries(own, donors, &original["features"]);
        }
    }
    if swapped == original { None } else { kind.format.print(&swapped) }
}

/// Sets or removes the value at a JSON pointer, and creates the tables above it. Of an array on
/// the way, the first item is taken.
fn set_key(manifest: &mut Value, pointer: &str, value: Option<&Value>) {
    let (parents, key) = pointer.rsplit_once('/').expect("a pointer starts with a slash");
    let mut parent = manifest;
    for name in parents.split('/').skip(1) {
        parent = match parent {
            Value::Array(items) if !items.is_empty() => &mut items[0],
            Value::Object(table) => table.entry(name).or_insert(Value::Object(Map::new())),
            _ => return,
        };
    }
    let Some(table) = parent.as_object_mut() else { return };
    match value {
        Some(value) => table.insert(key.to_owned(), value.clone()),
        None => table.shift_remove(key),
    };
}

/// Adds what only the donor has to a table of dependencies or a list of default features. Tests
/// keep the dependencies that they had, and a feature cannot be switched off to lose its tests.
fn restore_lost_entries(own: &mut Value, donors: &Value, defined_features: &Value) {
    match (own, donors) {
        (Value::Object(own), Value::Object(donors)) => {
            for (name, dependency) in donors {
                own.entry(name).or_insert(dependency.clone());
            }
        }
        (Value::Array(own), Value::Array(donors)) => {
            for feature in donors {
                let exists = feature.as_str().and_then(|name| defined_features.get(name)).is_some();
                if exists && !own.contains(feature) {
                    own.push(feature.clone());
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::languages::testing::swapped;

    #[test]
    fn a_manifest_keeps_all_but_its_test_settings() {
        let old = r#"{"scripts": {"test": "jest"}}"#;
        let new = r#"{"version": "2", "jest": {}}"#;
        let expected = r#"{ "version": "2", "scripts": { "test": "jest" } }"#;
        assert_eq!(swapped("package.json", new, old).unwrap(), expected);
        let unreadable = r#"{"scripts": {"test": "true"}, "x": "\ud800"}"#;
        assert_eq!(swapped("package.json", unreadable, old).unwrap(), old);
        let new = "[package]\nversion = \"2\"\n[lib]\ntest = false\n";
        assert_eq!(swapped("Cargo.toml", new, "").unwrap(), "[package] version = \"2\" [lib]");
        assert_eq!(swapped("pyproject.toml", "[project]\nversion = \"2\"", ""), None);
    }

    #[test]
    fn a_default_feature_that_still_exists_is_switched_on_again() {
        let old = "[features]\ndefault = [\"a\", \"gone\"]\na = []\ngone = []";
        let new = "[features]\ndefault = []\na = []";
        assert_eq!(swapped("Cargo.toml", new, old).unwrap(), "[features] default = [\"a\"] a = []");
    }
}
