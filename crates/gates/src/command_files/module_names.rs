//! Finds the file behind a name that an interpreter completes, as in `node verify`.

use countersign_core::Result;
use countersign_files::normalize;
use countersign_source::program_name;

use super::file_uses::FileUse;
use super::package_scripts::read_json_manifest;
use super::script_context::ScriptContext;

/// What Node.js and its TypeScript loaders add to a name, in the order in which they try it.
const NODE_ENDINGS: [&str; 4] = [".js", ".cjs", ".mjs", ".ts"];

/// The name of the file that `program` loads for `word`. That is `word` itself if a file has this
/// name, or if none is found. The paths that the program tries first are returned as reserved,
/// since a new file at one of them would be loaded instead.
pub(super) fn complete_name(
    program: &str,
    word: &str,
    context: &ScriptContext,
) -> Result<(String, Vec<FileUse>)> {
    if word.starts_with('-') || word.contains('*') || context.names_a_file(word) {
        return Ok((word.to_owned(), Vec::new()));
    }
    let mut names = vec![word.to_owned()];
    names.extend(completions(program, word.trim_end_matches('/'), context)?);
    let mut reserved = Vec::new();
    for name in names {
        if context.names_a_file(&name) {
            return Ok((name, reserved));
        }
        let path = normalize(&context.working_folder().join(name));
        if path.file_name().is_some() {
            reserved.push(FileUse::Reserved(path));
        }
    }
    Ok((word.to_owned(), Vec::new()))
}

/// The names that `program` tries for `word`, in their order.
fn completions(program: &str, word: &str, context: &ScriptContext) -> Result<Vec<String>> {
    match program_name(program) {
        "python" | "pypy" => Ok(vec![format!("{word}/__main__.py")]),
        "ruby" | "rspec" => Ok(vec![format!("{word}.rb")]),
        "node" | "tsx" | "ts-node" | "mocha" | "ava" | "tap" | "tape" | "jasmine" => {
            node_completions(word, context)
        }
        _ => Ok(Vec::new()),
    }
}

/// Node.js tries a file, then the `main` of a package, and then a folder's index.
fn node_completions(word: &str, context: &ScriptContext) -> Result<Vec<String>> {
    let mut names = Vec::from(NODE_ENDINGS.map(|ending| format!("{word}{ending}")));
    for manifest in context.files_named(&format!("{word}/package.json")) {
        if let Some(main) = read_json_manifest(context.tree, &manifest)?["main"].as_str() {
            names.push(format!("{word}/{main}"));
        }
    }
    names.extend(NODE_ENDINGS.map(|ending| format!("{word}/index{ending}")));
    Ok(names)
}
