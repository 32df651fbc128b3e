//! The files in which each language describes a package, and the one way to parse them.

use std::path::Path;

use countersign_source::LanguageFamily;
use countersign_workspace::PYTHON_MANIFESTS;
use serde_json::Value;

/// The files that make their folder a package in `family`.
pub fn package_manifests(family: LanguageFamily) -> &'static [&'static str] {
    match family {
        LanguageFamily::Rust => &["Cargo.toml"],
        LanguageFamily::Go => &["go.mod"],
        LanguageFamily::JavaScript => &["package.json"],
        LanguageFamily::Python => &PYTHON_MANIFESTS,
        LanguageFamily::Ruby => &["Gemfile"],
        LanguageFamily::Php => &["composer.json"],
        _ => &[],
    }
}

/// The language whose manifest, lock file or test settings `path` is.
pub fn manifest_family(path: &Path) -> Option<LanguageFamily> {
    match path.file_name()?.to_str()? {
        "Cargo.toml" | "Cargo.lock" => Some(LanguageFamily::Rust),
        "go.mod" | "go.sum" | "go.work" => Some(LanguageFamily::Go),
        "package.json" | "package-lock.json" | "pnpm-lock.yaml" | "yarn.lock" | "tsconfig.json" => {
            Some(LanguageFamily::JavaScript)
        }
        "pyproject.toml" | "setup.py" | "setup.cfg" | "pytest.ini" | "tox.ini" | "uv.lock"
        | "poetry.lock" | "requirements.txt" => Some(LanguageFamily::Python),
        "Gemfile" | "Gemfile.lock" => Some(LanguageFamily::Ruby),
        "composer.json" | "composer.lock" => Some(LanguageFamily::Php),
        _ => None,
    }
}

/// The contents of a manifest, if it is valid JSON or TOML.
pub fn parse_manifest(file: &Path, text: &str) -> Option<Value> {
    let manifest = match file.extension()?.to_str()? {
        "json" => serde_json::from_str(text).ok(),
        "toml" => toml::from_str(text).ok(),
        _ => return None,
    };
    if manifest.is_none() {
        tracing::debug!(?file, "a manifest is missing, or is not valid JSON or TOML");
    }
    manifest
}

/// Whether the tests of the project in `folder` would wait for changes, and so never end, unless
/// the variable `CI` is set.
pub fn watches_unless_in_ci(folder: &Path) -> bool {
    let launchers = ["react-scripts test", "craco test", "react-app-rewired test", "razzle test"];
    let package = std::fs::read_to_string(folder.join("package.json")).unwrap_or_default();
    launchers.iter().any(|launcher| package.contains(launcher))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_manifest_belongs_to_its_family() {
        use LanguageFamily::{Go, JavaScript, Python, Rust};
        for family in [Go, JavaScript, Python, Rust] {
            for name in package_manifests(family) {
                assert_eq!(manifest_family(Path::new(name)), Some(family), "{name}");
            }
        }
    }

    #[test]
    fn only_valid_json_and_toml_are_parsed() {
        let parse = |file, text| parse_manifest(Path::new(file), text);
        assert_eq!(parse("package.json", r#"{"name": "a"}"#), Some(json!({"name": "a"})));
        assert_eq!(parse("Cargo.toml", "name = 'a'"), Some(json!({"name": "a"})));
        assert_eq!(parse("package.json", "name = 'a'"), None);
        assert_eq!(parse("setup.cfg", "name = 'a'"), None);
    }
}
