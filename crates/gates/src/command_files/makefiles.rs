//! Finds the Makefiles or justfiles that a command reads. Only what its target reaches counts, as
//! another may start the product itself.

use std::collections::BTreeSet;
use std::path::PathBuf;

use countersign_core::Result;
use countersign_runners::{JUSTFILES, MAKEFILES, Makefile};
use countersign_source::program_name;

use super::arguments::option_value;
use super::script_context::ScriptContext;

const FILE_OPTIONS: [&str; 3] = ["-f", "--file", "--justfile"];

/// The rules that `make` or `just` reads when it gets `arguments`, and every path that it may read
/// them from.
pub(super) fn load_makefile(
    program: &str,
    arguments: &[String],
    context: &ScriptContext,
) -> Result<(Makefile, BTreeSet<PathBuf>)> {
    let mut unread = files_in_options(arguments, context);
    if unread.is_empty() {
        let usual_names = if program_name(program) == "just" { JUSTFILES } else { MAKEFILES };
        unread.extend(usual_names.map(|name| context.working_folder().join(name)));
    }
    let mut makefile = Makefile::default();
    let mut files = BTreeSet::new();
    while let Some(file) = unread.pop() {
        if !files.insert(file.clone()) {
            continue;
        }
        let included_names = makefile.add_file(&context.tree.text(&file)?);
        if let Some(target) = context.tree.link_target(&file)? {
            unread.push(target);
        }
        for name in included_names {
            unread.extend(context.files_named(&name));
        }
    }
    Ok((makefile, files))
}

/// The files that `arguments` name as `-f FILE` or `--file=FILE`.
fn files_in_options(arguments: &[String], context: &ScriptContext) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut previous = "";
    for word in arguments {
        let own_option = word.split_once('=').map_or("", |(option, _)| option);
        if FILE_OPTIONS.contains(&previous) || FILE_OPTIONS.contains(&own_option) {
            files.extend(context.files_named(option_value(word)));
        }
        previous = word;
    }
    files
}
