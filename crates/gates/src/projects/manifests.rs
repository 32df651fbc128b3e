//! Reads what a package's manifests say: its name, and the packages that it depends on.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_runners::{package_manifests, parse_manifest};
use countersign_source::LanguageFamily;
use regex::Regex;
use serde_json::Value;

use crate::pattern::regex;
use crate::tree::Tree;

/// Where a JSON or TOML manifest has its package's name.
const NAME_POINTERS: [&str; 4] = ["/name", "/package/name", "/project/name", "/tool/poetry/name"];

/// The name in a `go.mod`, a `setup.py` or a `setup.cfg`.
static NAME_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?m)(?:^module\s+"?|^name\s*[=:]\s*"?|[(,\s]name\s*=\s*["'])([[:word:]./-]+)"#)
});

/// Whether `folder` has a manifest that makes it a package in `family`.
pub(super) fn is_package(tree: &Tree, folder: &Path, family: LanguageFamily) -> bool {
    package_manifests(family).iter().any(|name| tree.has(&folder.join(name)))
}

/// The nearest folder above `file` that is a package in `family`, unless that is `project` or lies
/// above it.
pub(super) fn enclosing_package(
    tree: &Tree,
    file: &Path,
    family: LanguageFamily,
    project: &Path,
) -> Option<PathBuf> {
    let mut folders = file.ancestors().skip(1).take_while(|folder| !project.starts_with(folder));
    folders.find(|folder| is_package(tree, folder, family)).map(Path::to_owned)
}

/// Whether `file` can name the packages or the folders that a project in `family` uses.
pub(super) fn can_name_dependencies(file: &Path, family: LanguageFamily) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_other_list = match family {
        LanguageFamily::JavaScript => name.starts_with("tsconfig") && name.ends_with(".json"),
        LanguageFamily::Python => {
            ["Pipfile", "tox.ini", "pytest.ini"].contains(&&*name)
                || (name.ends_with(".txt") && file.to_string_lossy().contains("requirements"))
        }
        _ => false,
    };
    is_other_list || package_manifests(family).contains(&&*name)
}

/// The name that a manifest in `folder` gives its package.
pub(super) fn declared_name(
    tree: &Tree,
    folder: &Path,
    family: LanguageFamily,
) -> Result<Option<String>> {
    for file_name in package_manifests(family) {
        let file = folder.join(file_name);
        let text = tree.text(&file)?;
        let name = match parse_manifest(&file, &text) {
            Some(manifest) => NAME_POINTERS
                .iter()
                .find_map(|pointer| Some(manifest.pointer(pointer)?.as_str()?.to_owned())),
            None => NAME_IN_TEXT.captures(&text).map(|captures| captures[1].to_owned()),
        };
        if name.as_ref().is_some_and(|name| !name.is_empty()) {
            return Ok(name);
        }
    }
    Ok(None)
}

/// Whether the manifest `file` has the package `name` among its dependencies. In a file that is
/// not valid JSON or TOML, any mention of the name counts.
pub(super) fn depends_on(file: &Path, text: &str, name: &str) -> bool {
    match parse_manifest(file, text) {
        Some(manifest) => has_dependency(&manifest, name),
        None => words(text).any(|word| is_same_name(word, name)),
    }
}

/// The words of `text`, with each path and each package's name kept whole.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"@./_-".contains(c))
}

/// Whether a list of dependencies, at any depth of `value`, has the package `name`.
fn has_dependency(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(table) => table.iter().any(|(key, value)| {
            // Keys such as `dependencies`, `devDependencies` and `dependency-groups`.
            if key.to_lowercase().contains("dependenc") {
                names_package(value, name)
            } else {
                has_dependency(value, name)
            }
        }),
        Value::Array(items) => items.iter().any(|item| has_dependency(item, name)),
        _ => false,
    }
}

/// Whether a key or a string, at any depth of `dependencies`, names the package `name`.
fn names_package(dependencies: &Value, name: &str) -> bool {
    match dependencies {
        Value::Object(table) => {
            table.iter().any(|(key, value)| is_same_name(key, name) || names_package(value, name))
        }
        Value::Array(items) => items.iter().any(|item| names_package(item, name)),
        // A requirement such as `name>=2`, or the real name of a dependency that has another here.
        Value::String(text) => words(text).any(|word| is_same_name(word, name)),
        _ => false,
    }
}

/// Python's installers ignore case, and take `-`, `_` and `.` for each other. An npm alias has a
/// version after the name, as in `name@2`.
fn is_same_name(word: &str, name: &str) -> bool {
    let normalize = |text: &str| text.to_lowercase().replace(['_', '.'], "-");
    let word = match word.rsplit_once('@') {
        Some((package, _version)) if !package.is_empty() => package,
        _ => word,
    };
    normalize(word) == normalize(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_is_found_in_each_kind_of_manifest() {
        for (file, text, name) in [
            ("package.json", r#"{"devDependencies": {"@shop/prices": "*"}}"#, "@shop/prices"),
            ("package.json", r#"{"dependencies": {"p": "npm:@shop/prices@1"}}"#, "@shop/prices"),
            ("package.json", r#"{"dependencies": {"prices": "*",}}"#, "prices"),
            ("Cargo.toml", "[dependencies]\nprices.workspace = true", "prices"),
            ("Cargo.toml", "[dependencies]\np = { package = 'prices' }", "prices"),
            ("pyproject.toml", "[project]\ndependencies = ['Shop_Prices[all]>=1']", "shop-prices"),
            ("pyproject.toml", "[tool.poetry.dependencies]\nprices = '*'", "prices"),
            ("setup.py", "setup(install_requires=['prices>=1'])", "prices"),
            ("requirements.txt", "flask\r\nprices==1.0\r\n", "prices"),
            ("go.mod", "require example.com/prices v0.0.0", "example.com/prices"),
        ] {
            assert!(depends_on(Path::new(file), text, name), "{text}");
        }
    }

    #[test]
    fn a_description_or_a_longer_name_is_no_dependency() {
        for (file, text) in [
            ("package.json", r#"{"description": "prices", "keywords": ["prices"]}"#),
            ("package.json", r#"{"dependencies": {"@other/prices": "*"}}"#),
            ("requirements.txt", "prices-client==1.0"),
        ] {
            assert!(!depends_on(Path::new(file), text, "prices"), "{text}");
        }
    }
}
