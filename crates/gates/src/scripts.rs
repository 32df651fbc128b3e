//! Finds the project's own programs that a command names, so that they can be protected.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::task::Terms;
use countersign_core::{Oid, Result};
use countersign_source::Language;
use countersign_workspace::{Mode, Store};

use crate::files::plain;

const MOST_LINKS: usize = 40;
const SCRIPT_ENDINGS: [&str; 7] = ["sh", "bash", "zsh", "rb", "pl", "php", "mk"];

/// The programs of `base` that the action's commands name, unless `allow` names them too. A
/// worker who could edit one would choose what the dry run says, and who gets the credentials.
pub fn action_scripts(store: &Store, base: &Oid, terms: &Terms) -> Result<Vec<PathBuf>> {
    let mut scripts = scripts_of(
        store,
        base,
        terms.action.iter().flat_map(|action| [&action.dry_run, &action.command]),
    )?;
    scripts.retain(|path| !terms.allow.iter().any(|pattern| plain(Path::new(pattern)) == *path));
    Ok(scripts)
}

/// The programs of `base` that `commands` name.
pub fn scripts_of<'a>(
    store: &Store,
    base: &Oid,
    commands: impl Iterator<Item = &'a CommandLine>,
) -> Result<Vec<PathBuf>> {
    let words = commands.flat_map(|command| command.argv());
    let words = words.flat_map(|word| {
        [word.as_str()]
            .into_iter()
            .chain(word.split(|c: char| c.is_whitespace() || "\"';&|()".contains(c)))
    });
    let words: Vec<&str> = words.collect();
    // Make takes the first of these that exists.
    let makefiles =
        ["GNUmakefile", "makefile", "Makefile"].into_iter().filter(|_| words.contains(&"make"));
    let mut scripts: Vec<PathBuf> = makefiles.clone().map(PathBuf::from).collect();
    // By name alone, as the command may change its folder or build the path.
    let mut names: Vec<String> = words
        .iter()
        .filter_map(|word| word.rsplit('/').next())
        .chain(makefiles)
        .map(String::from)
        .collect();
    let modules =
        words.iter().skip_while(|word| **word != "-m").find(|word| !matches!(**word, "-m" | ""));
    let module = modules.and_then(|module| module.rsplit('.').next());
    names.extend(module.map(|module| format!("{module}.py")));
    let package = module.map(|module| format!("/{module}/__main__.py"));
    let is_named = |path: &[u8], _| {
        names.iter().any(|name| path.rsplit(|byte| *byte == b'/').next() == Some(name.as_bytes()))
            || package.as_ref().is_some_and(|it| [b"/", path].concat().ends_with(it.as_bytes()))
    };
    let listing = store.listing(base)?;
    let (mut named, mut links) = (listing.select(is_named), 0);
    while let Some((full_path, entry)) = named.pop() {
        if entry.mode == Mode::Link && links < MOST_LINKS {
            links += 1;
            scripts.extend(Some(store.relative(&full_path)).filter(|it| !it.starts_with("..")));
            for (_, target) in store.read(vec![(full_path.clone(), entry.clone())])? {
                let name = target.rsplit(|byte| *byte == b'/').next();
                named.extend(
                    listing.select(|path, _| path.rsplit(|byte| *byte == b'/').next() == name),
                );
            }
            continue;
        }
        let path = store.relative(&full_path);
        if path.starts_with("..") {
            continue;
        }
        let ending = path.extension().unwrap_or_default().to_string_lossy();
        let is_program = entry.mode == Mode::Executable
            || path.ends_with("Makefile")
            || Language::of(&path).is_some()
            || SCRIPT_ENDINGS.contains(&&*ending)
            || store.contents_of(base, &path)?.is_some_and(|bytes| bytes.starts_with(b"#!"));
        if is_program && !scripts.contains(&path) {
            scripts.push(path);
        }
    }
    Ok(scripts)
}
