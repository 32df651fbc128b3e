//! Finds where the other packages of a monorepo use one of its packages.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_source::LanguageFamily;

use crate::detect::manifest_family;
use crate::tree::{Tree, normalized};

const MANIFESTS: [&str; 4] = ["package.json", "Cargo.toml", "pyproject.toml", "go.mod"];

/// The name that the manifest in `folder` gives its package.
pub(super) fn declared_name(tree: &Tree, folder: &Path) -> Result<Option<String>> {
    let json: serde_json::Value =
        serde_json::from_str(&tree.text(&folder.join("package.json"))?).unwrap_or_default();
    let mut name = json["name"].as_str().map(String::from);
    for (file, table) in [("Cargo.toml", "package"), ("pyproject.toml", "project")] {
        let manifest: serde_json::Value =
            toml::from_str(&tree.text(&folder.join(file))?).unwrap_or_default();
        name = name.or(manifest[table]["name"].as_str().map(String::from));
    }
    Ok(name)
}

/// The files outside `package` that use it: manifests that depend on its name, and manifests and
/// code in its language that have a relative path into its folder.
pub(super) fn files_that_use(
    tree: &Tree,
    package: &Path,
    family: LanguageFamily,
) -> Result<Vec<PathBuf>> {
    let Some(folder_name) = package.file_name() else { return Ok(Vec::new()) };
    let name = declared_name(tree, package)?.filter(|name| !name.is_empty());
    let in_path = format!("/{}", folder_name.to_string_lossy());
    let mut words = vec![in_path.as_str()];
    words.extend(name.as_deref());

    let is_manifest = |file: &Path| {
        MANIFESTS.iter().any(|name| file.ends_with(name)) && manifest_family(file) == Some(family)
    };
    let mut files = tree.search(&words)?;
    files.retain(|file| {
        !file.starts_with(package)
            && (is_manifest(file) || LanguageFamily::of(file) == Some(family))
    });
    let mut users = Vec::new();
    for (file, text) in tree.texts(&files)? {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && !"@./_-".contains(c));
        let leads_into_package = words.any(|word| {
            word.starts_with("../") && normalized(&file.with_file_name(word)).starts_with(package)
        });
        let depends = is_manifest(&file) && name.as_ref().is_some_and(|it| depends_on(&text, it));
        if leads_into_package || depends {
            users.push(file);
        }
    }
    Ok(users)
}

/// Whether a table or a list of dependencies in a JSON or TOML manifest has `name`.
fn depends_on(manifest: &str, name: &str) -> bool {
    let parsed = serde_json::from_str(manifest).or_else(|_| toml::from_str(manifest));
    parsed.is_ok_and(|value| has_dependency(&value, name, false))
}

fn has_dependency(value: &serde_json::Value, name: &str, is_in_dependencies: bool) -> bool {
    match value {
        serde_json::Value::Object(table) => table.iter().any(|(key, value)| {
            (is_in_dependencies && key == name)
                || has_dependency(value, name, is_in_dependencies || lists_dependencies(key))
        }),
        serde_json::Value::Array(list) if is_in_dependencies => {
            let requirements = list.iter().filter_map(|it| it.as_str());
            requirements
                .map(|it| it.split(['=', '<', '>', '~', '[', ' ', ';']))
                .any(|mut parts| parts.next() == Some(name))
        }
        _ => false,
    }
}

/// Whether `key` is one such as `dependencies`, `devDependencies` or `dependency-groups`.
fn lists_dependencies(key: &str) -> bool {
    key.contains("dependenc") || key.contains("Dependenc")
}
