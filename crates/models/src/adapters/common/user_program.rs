//! Starts a program of the user's own, for the `command`, `cli` and `acp` adapters.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::adapter::AdapterConfig;
use countersign_core::text::shorten;
use countersign_core::{Error, Result};
use countersign_sandbox::{Host, Policy, Process};

use crate::adapter::{Location, Route};
use crate::adapter_context::{AdapterContext, argv};
use crate::call::{CallDirs, CallRequest};

/// The endings of files that a program is given to read, and not to run.
const DATA_EXTENSIONS: &[&str] = &["md", "txt", "json", "toml", "yaml", "yml"];

/// Programs that look for what they start in their working folder, and the files that they go by.
const PROJECT_LAUNCHERS: [(&[&str], &[&str]); 2] = [
    (
        &["npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun", "deno"],
        &["package.json", "node_modules", ".npmrc", ".yarnrc.yml", "bunfig.toml", "deno.json"],
    ),
    (&["uv", "poetry", "pdm", "pipenv"], &["pyproject.toml", "uv.toml", "Pipfile", ".venv"]),
];

/// The first word of the entry's `argv`.
pub(crate) fn program(config: &AdapterConfig) -> Option<String> {
    argv(config).ok()?.into_iter().next()
}

/// The route through a program, which may call anyone.
pub(crate) fn route(config: &AdapterConfig) -> Route {
    let line = argv(config).unwrap_or_default().join(" ");
    let recipient = format!("the program {}", shorten(&line, 400));
    Route { recipient, location: Location::Unknown, sole_vendor: None }
}

/// The reason why the entry's program cannot be started, if there is one.
pub(crate) fn obstacle(context: &AdapterContext, config: &AdapterConfig) -> Option<String> {
    context.find_program(&program(config)?).err().map(|error| error.message)
}

/// The [`process`] of a program that starts in the copy. A reviewer must not take its own code from there.
pub(crate) fn process_in_copy(
    context: &AdapterContext,
    request: &CallRequest,
    argv: &[String],
    policy: Policy,
) -> Result<Process> {
    let process = process(context, request, argv, policy)?;
    if request.is_work() {
        return Ok(process);
    }
    refuse_candidates_script(&argv[1..], &request.dirs.workdir)?;
    refuse_candidates_packages(argv, request.dirs)?;
    Ok(if may_import_from_workdir(&argv[1..]) {
        process.env("PYTHONSAFEPATH", "1")
    } else {
        process
    })
}

/// The contained process for `argv`, with the entry's API key and what its scripts need to read.
pub(crate) fn process(
    context: &AdapterContext,
    request: &CallRequest,
    argv: &[String],
    mut policy: Policy,
) -> Result<Process> {
    let program = context.find_program(&argv[0])?;
    for file in argv.iter().map(Path::new) {
        if file.is_absolute() && file.is_file() && context.host.hides(file) {
            policy.read.extend(files_beside(context.host, file));
        }
    }
    let key_variable = request.model.adapter.api_key_env.as_deref();
    let key = context.api_key(key_variable)?;
    let mut process =
        context.process(request, &program, policy)?.args(&argv[1..]).idle(request.idle);
    if let Some((name, key)) = key_variable.zip(key) {
        process = process.env(name, key);
    }
    Ok(process)
}

/// The arguments before the program's own script. Those after it are for that script to read.
fn interpreter_args(args: &[String]) -> impl Iterator<Item = &String> {
    args.iter().take_while(|word| !(Path::new(word).is_absolute() && Path::new(word).is_file()))
}

/// Refuses arguments that would run a file of the candidate, which is in `workdir`.
fn refuse_candidates_script(args: &[String], workdir: &Path) -> Result<()> {
    let first_operand = args.iter().find(|word| !word.starts_with('-'));
    let mut scripts = Vec::from_iter(first_operand.map(Path::new));
    for word in interpreter_args(args) {
        let value = Path::new(word.rsplit('=').next().unwrap_or(word));
        let extension = value.extension().unwrap_or_default();
        if !DATA_EXTENSIONS.iter().any(|data| extension == *data) {
            scripts.push(value);
        }
    }
    match scripts.iter().find(|script| script.is_relative() && workdir.join(script).is_file()) {
        Some(script) => Err(Error::invalid(
            format!("it would run the project's {}, which a worker can rewrite", script.display()),
            "Give the script's absolute path in `argv`, or put it beside the registry.",
        )),
        None => Ok(()),
    }
}

/// Refuses a launcher such as `npx`, if the candidate has a file that could decide what it starts.
fn refuse_candidates_packages(argv: &[String], dirs: &CallDirs) -> Result<()> {
    let folders =
        Vec::from_iter(dirs.workdir.ancestors().take_while(|it| it.starts_with(&dirs.tree)));
    // A launcher may come after `env`, or be the first word of a shell's command.
    let words = argv[..1].iter().chain(interpreter_args(&argv[1..]));
    for name in words.filter_map(|word| word.split_whitespace().next()?.rsplit('/').next()) {
        for (_, files) in PROJECT_LAUNCHERS.iter().filter(|(names, _)| names.contains(&name)) {
            if let Some(file) =
                files.iter().find(|file| folders.iter().any(|it| it.join(file).exists()))
            {
                return Err(Error::invalid(
                    format!(
                        "`{name}` would follow the project's {file}, which a worker can rewrite"
                    ),
                    "Install the reviewer's program, and name it in `argv` without a launcher.",
                ));
            }
        }
    }
    Ok(())
}

/// Whether the arguments look like `python -c` or `python -m`, which import from the working folder.
fn may_import_from_workdir(args: &[String]) -> bool {
    // Short options can be joined, as in `-um` or `-mjudge`.
    let is_joined = |word: &String| {
        word.starts_with('-') && !word.starts_with("--") && word.contains(['c', 'm'])
    };
    args.iter().any(|word| word == "-c" || word == "-m") || interpreter_args(args).any(is_joined)
}

/// What a script in the user's checkout may need: its folder, or at the top only files of its kind.
fn files_beside(host: &Host, script: &Path) -> Vec<PathBuf> {
    let Some(folder) = script.parent() else { return Vec::new() };
    if folder.parent().is_some_and(|above| host.hides(above)) {
        return vec![folder.to_owned()];
    }
    let is_of_its_kind =
        |file: &Path| file.extension().is_some() && file.extension() == script.extension();
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file == script || is_of_its_kind(file)).collect()
}
