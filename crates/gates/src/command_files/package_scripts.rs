//! Finds the shell commands behind a script of a `package.json` or a `composer.json`, in one
//! package or in every package of an npm, Yarn or pnpm workspace. Only the scripts that are asked
//! for count, as another may start the product itself.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_runners::parse_manifest;
use countersign_source::program_name;
use serde_json::Value;

use super::script_context::ScriptContext;
use crate::tree::Tree;

const FOR_ALL_PACKAGES: [&str; 5] = ["--workspaces", "-ws", "workspaces", "-r", "--recursive"];
/// With one of these options, it is not known here which packages are left.
const FILTERS: [&str; 8] =
    ["--filter", "-F", "--workspace", "-w", "--include", "--exclude", "--since", "--from"];

/// What a package manager runs for one package.
pub(super) struct PackageScript {
    pub(super) manifest: PathBuf,
    /// The commands, as one shell script. Never empty.
    pub(super) code: String,
}

/// What `program` runs for `arguments` in the package of the working folder.
pub(super) fn package_script(
    program: &str,
    arguments: &[String],
    context: &ScriptContext,
) -> Result<Option<PackageScript>> {
    let name = if program_name(program) == "composer" { "composer.json" } else { "package.json" };
    let Some(manifest) = context.files_named(name).into_iter().next() else { return Ok(None) };
    let contents = read_json_manifest(context.tree, &manifest)?;
    Ok(find_script(manifest, &contents, arguments))
}

/// What is run in each package of the workspace, if `arguments` ask for all of them.
pub(super) fn workspace_scripts(
    arguments: &[String],
    context: &ScriptContext,
) -> Result<Vec<PackageScript>> {
    let mut scripts = Vec::new();
    if !has_option(arguments, &FOR_ALL_PACKAGES) || has_option(arguments, &FILTERS) {
        return Ok(scripts);
    }
    let manifests = member_manifests(context.tree, context.working_folder())?;
    for (manifest, text) in context.tree.texts(&manifests)? {
        let contents = parse_manifest(&manifest, &text).unwrap_or_default();
        if let Some(script) = find_script(manifest, &contents, arguments) {
            scripts.push(script);
        }
    }
    Ok(scripts)
}

/// The contents of a JSON manifest, which are null if it is missing or not valid.
pub(super) fn read_json_manifest(tree: &Tree, manifest: &Path) -> Result<Value> {
    Ok(parse_manifest(manifest, &tree.text(manifest)?).unwrap_or_default())
}

/// The scripts that `arguments` name in a manifest, with those that run before and after them.
fn find_script(manifest: PathBuf, contents: &Value, arguments: &[String]) -> Option<PackageScript> {
    let mut code = String::new();
    for argument in arguments {
        let name = if argument == "t" { "test" } else { argument };
        for stage in ["pre", "", "post"] {
            let entry = &contents["scripts"][format!("{stage}{name}")];
            let commands = entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
            for command in commands.iter().filter_map(Value::as_str) {
                code += command;
                code.push('\n');
            }
        }
    }
    if code.is_empty() { None } else { Some(PackageScript { manifest, code }) }
}

/// Whether the package manager itself gets one of `options`. What follows `--` is the script's.
fn has_option(arguments: &[String], options: &[&str]) -> bool {
    let mut own_arguments = arguments.iter().take_while(|word| *word != "--");
    own_arguments.any(|word| options.contains(&word.split('=').next().unwrap_or_default()))
}

/// The manifests of the packages of the workspace in `root`.
fn member_manifests(tree: &Tree, root: &Path) -> Result<Vec<PathBuf>> {
    let mut patterns = pnpm_patterns(&tree.text(&root.join("pnpm-workspace.yaml"))?);
    patterns.extend(npm_patterns(&read_json_manifest(tree, &root.join("package.json"))?));

    let mut manifests = Vec::new();
    for pattern in patterns {
        let path = Path::new(pattern.trim_start_matches('!')).join("package.json");
        // With `./` before it, a pattern such as `*` stands for one level of folders.
        let matched = tree.files_named(&format!("./{}", path.display()), &[root.to_owned()]);
        manifests.retain(|known| !matched.contains(known));
        if !pattern.starts_with('!') {
            manifests.extend(matched);
        }
    }
    Ok(manifests)
}

/// The items of `workspaces` in a `package.json`.
fn npm_patterns(manifest: &Value) -> Vec<String> {
    let workspaces = &manifest["workspaces"];
    let list = workspaces.as_array().or(workspaces["packages"].as_array());
    list.into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}

/// The items of the list `packages` in a `pnpm-workspace.yaml`.
fn pnpm_patterns(text: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    for line in text.lines().skip_while(|line| !line.starts_with("packages:")).skip(1) {
        let line = line.split('#').next().unwrap_or_default().trim();
        match line.strip_prefix('-') {
            Some(item) => patterns.push(item.trim_matches([' ', '"', '\'']).to_owned()),
            None if line.is_empty() => {}
            None => break,
        }
    }
    patterns
}
