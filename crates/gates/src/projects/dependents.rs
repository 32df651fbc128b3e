//! Finds where the other packages of a monorepo use one of its packages.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_files::normalize;
use countersign_source::{FileRole, LanguageFamily, language_family};

use super::manifests::{can_name_dependencies, declared_name, depends_on, words};
use crate::imports::import_lines;
use crate::tree::Tree;

/// The files outside `package` that use it: manifests that depend on its name, code in its
/// language that imports it, and either of these with a relative path into its folder.
pub(super) fn files_that_use(
    tree: &Tree,
    package: &Path,
    family: LanguageFamily,
) -> Result<Vec<PathBuf>> {
    let Some(folder_name) = package.file_name() else { return Ok(Vec::new()) };
    let name = declared_name(tree, package, family)?;
    let import_names = match family {
        LanguageFamily::Go => Vec::from_iter(go_import_path(tree, package)?),
        LanguageFamily::Python => python_import_names(tree, package),
        LanguageFamily::JavaScript => Vec::from_iter(name.clone()),
        // A crate can be imported only where a manifest depends on it.
        _ => Vec::new(),
    };
    let mut files = possible_users(tree, family, &folder_name.to_string_lossy(), &import_names)?;
    if family == LanguageFamily::Go && name.is_none() {
        // A package of a Go module has no part in those in its subfolders.
        files.retain(|file| file.parent() != Some(package));
    } else {
        files.retain(|file| !file.starts_with(package));
    }

    let mut users = Vec::new();
    for (file, text) in tree.texts(&files)? {
        let uses_by_name = if can_name_dependencies(&file, family) {
            name.as_ref().is_some_and(|name| depends_on(&file, &text, name))
        } else {
            import_names.iter().any(|name| imports(&text, name))
        };
        if uses_by_name || has_path_into(package, &file, &text) {
            users.push(file);
        }
    }
    users.sort();
    Ok(users)
}

/// The files that are worth reading: every manifest of `family`, and its code that has one of
/// `import_names`, or a path with `folder_name`.
fn possible_users(
    tree: &Tree,
    family: LanguageFamily,
    folder_name: &str,
    import_names: &[String],
) -> Result<Vec<PathBuf>> {
    let path_part = format!("/{folder_name}");
    let mut searched = vec![path_part.as_str()];
    searched.extend(import_names.iter().map(String::as_str));
    let mut files = tree.search(&searched)?;
    files.retain(|file| {
        language_family(file) == Some(family) && !can_name_dependencies(file, family)
    });
    for file in tree.listing.under(Path::new("")) {
        if can_name_dependencies(file, family) {
            files.push(file.to_owned());
        }
    }
    Ok(files)
}

/// Whether `text`, which is that of `file`, has a relative path that leads into `package`.
fn has_path_into(package: &Path, file: &Path, text: &str) -> bool {
    words(text).any(|word| {
        let is_relative = word.starts_with("../") || word.starts_with("./");
        is_relative
            && !file.starts_with(package)
            && normalize(&file.with_file_name(word)).starts_with(package)
    })
}

/// Whether `code` imports `name`, or a module inside it.
fn imports(code: &str, name: &str) -> bool {
    import_lines(code).flat_map(words).any(|word| {
        word.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
    })
}

/// The path by which Go code imports `package`: its module's, and then the way from there.
fn go_import_path(tree: &Tree, package: &Path) -> Result<Option<String>> {
    for folder in package.ancestors() {
        if let Some(mut path) = declared_name(tree, folder, LanguageFamily::Go)? {
            for part in package.iter().skip(folder.iter().count()) {
                path += &format!("/{}", part.to_string_lossy());
            }
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// The top-level modules of the Python project in `package`. A name that a module outside it has
/// too is left out, since an import of `app` or `utils` then means the importer's own.
fn python_import_names(tree: &Tree, package: &Path) -> Vec<String> {
    let mut names = BTreeSet::new();
    for file in tree.listing.under(package) {
        if language_family(file) != Some(LanguageFamily::Python)
            || FileRole::of(file) != FileRole::Other
        {
            continue;
        }
        let mut parts = file.iter().skip(package.iter().count()).skip_while(|part| *part == "src");
        if let Some(name) = parts.next().and_then(|top| Path::new(top).file_stem()?.to_str()) {
            names.insert(name);
        }
    }
    // The project's folder can be a module itself.
    if names.remove("__init__")
        && let Some(name) = package.file_name().and_then(|name| name.to_str())
    {
        names.insert(name);
    }
    for module in tree.modules_named(&names) {
        let is_python = language_family(&module) == Some(LanguageFamily::Python);
        if is_python && !module.starts_with(package) {
            let own_name = module.with_extension("");
            names.retain(|name| {
                !own_name.ends_with(name) && !own_name.ends_with(Path::new(name).join("__init__"))
            });
        }
    }
    names.into_iter().map(String::from).collect()
}
