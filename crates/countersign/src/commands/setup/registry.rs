//! `setup`: adds the installed models to the user's registry, and gives the project a
//! `countersign.toml`, each after asking.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::input::{Limits, parse};
use countersign_core::registry::Registry;
use countersign_core::task::{POLICY_FILE, TaskFile};
use countersign_core::text::{decode, document};
use countersign_core::{Error, IoContext, Result};
use countersign_files::private_dir;
use countersign_models::find_installed;
use countersign_run::setup::resolve_task_here;
use countersign_session::Session;
use countersign_session::input::read_input;

use crate::args::SetupArgs;
use crate::config::Config;
use crate::config::paths::{absolute_utf8, has_extension};
use crate::output::CommandOutput;
use crate::results::setup::{SetupResult, SetupStatus};
use crate::terminal::print::{confirm, say};
use crate::user_files::{save_settings, write_new};

pub(crate) fn setup(config: &Config, args: &SetupArgs) -> Result<CommandOutput> {
    let session = &config.session;
    let limits = &session.environment.limits;
    let file = absolute_utf8(&config.registry_file())?;
    let mut gguf_files = Vec::new();
    for path in &args.gguf {
        fs::metadata(path).at("read", path)?;
        gguf_files.push(absolute_utf8(path)?);
    }
    let installed = find_installed(&session.models(), &gguf_files)?;
    let known: Registry =
        if file.exists() { read_input(&file, limits)?.0 } else { Registry::default() };
    let mut new = Registry { models: installed.models };
    new.models.retain(|model| known.get(&model.id).is_err());
    new.check()?;

    for note in &installed.notes {
        say(note);
    }
    announce(session, &new);
    let question =
        format!("Add these to {}? Runs may then send your code to them.", file.display());
    let status = if new.models.is_empty() {
        if known.models.is_empty() { SetupStatus::NothingFound } else { SetupStatus::Unchanged }
    } else if args.yes || confirm(&question) {
        add_to_registry(&file, &new, limits)?;
        SetupStatus::Written
    } else {
        SetupStatus::NotWritten
    };
    let policy = write_policy(config, args)?;
    let result = SetupResult { status, registry: file, models: new.models, policy };
    let is_success = matches!(status, SetupStatus::Written | SetupStatus::Unchanged);
    Ok(CommandOutput::new(&result, summarize(&result)).succeeds_if(is_success))
}

/// Tells the user who would receive their code through each model.
fn announce(session: &Session, registry: &Registry) {
    let models = session.models();
    for model in &registry.models {
        let problem = models.obstacle(model).map(|why| format!(" ({why})")).unwrap_or_default();
        say(&format!("  {}: {}{problem}", model.id, models.recipient(model)));
    }
}

fn summarize(result: &SetupResult) -> String {
    let registry = result.registry.display();
    let summary = match result.status {
        SetupStatus::NothingFound => format!(
            "No model was found. Install Claude Code, Codex or Ollama, or pass --gguf FILE. \
             An API or a program of your own goes into {registry}."
        ),
        SetupStatus::Unchanged => format!("{registry} has every model that was found."),
        SetupStatus::Written => format!("Wrote {registry}. Next: countersign run \"OBJECTIVE\""),
        SetupStatus::NotWritten => {
            "Nothing was written. Answer yes on a terminal, or pass --yes.".to_owned()
        }
    };
    match &result.policy {
        Some(file) => format!("Wrote {}. Read it, and commit it.\n{summary}", file.display()),
        None => summary,
    }
}

/// Writes `countersign.toml` and returns its path, if this is a project that has none and the user
/// agrees.
fn write_policy(config: &Config, args: &SetupArgs) -> Result<Option<PathBuf>> {
    let environment = &config.session.environment;
    let task = TaskFile { objective: Some("Set up".into()), ..TaskFile::default() };
    let (task, source) =
        match resolve_task_here(environment, task, &config.here, &Registry::default(), &[]) {
            Ok(resolved) => resolved,
            Err(error) => {
                tracing::debug!(code = ?error.code, "no project is here, so it gets no policy");
                return Ok(None);
            }
        };
    let file = source.artifact_root().join(POLICY_FILE);
    let is_project = task.settings.test.is_some() || source.in_git;
    if file.exists() || !is_project {
        return Ok(None);
    }
    if !args.yes && !confirm(&format!("Write {}?", file.display())) {
        return Ok(None);
    }
    let test_line = match task.settings.test {
        Some(test) => format!("test = {}", toml::Value::from(test.to_string())),
        None => "# test = \"make test\"".to_owned(),
    };
    write_new(&file, &include_str!("policy.toml").replace("{test}", &test_line))?;
    Ok(Some(file))
}

/// Adds models to the registry's file. TOML is appended to, so that the user's comments stay.
fn add_to_registry(file: &Path, new: &Registry, limits: &Limits) -> Result<()> {
    let name = file.to_string_lossy();
    // The file is read again, as the user may have edited it while the question was open.
    let old = if file.exists() { Some(fs::read(file).at("read", file)?) } else { None };
    let old_text = old.as_deref().map(decode).transpose().map_err(|error| error.in_file(&name))?;
    let mut expected: Registry = match &old_text {
        Some(text) if !text.trim().is_empty() => parse(&name, text.as_bytes(), limits)?,
        _ => Registry::default(),
    };
    expected.models.extend(new.models.iter().cloned());
    // A registry's file has no traits, so they must not count when it is read back.
    for model in &mut expected.models {
        model.adapter.traits = None;
    }
    let text = if has_extension(file, "json") {
        document(&expected)
    } else {
        let kept = old_text.as_ref().map(|text| format!("{text}\n")).unwrap_or_default();
        kept + &toml::to_string(new).unwrap_or_default()
    };
    if parse(&name, text.as_bytes(), limits) != Ok(expected) {
        let hint = "Write its models as [[models]] tables, or add these by hand.";
        return Err(Error::invalid(format!("{name} cannot be added to as it is written"), hint));
    }
    private_dir(file.parent().unwrap_or(file))?;
    save_settings(file, old.as_deref(), &text)
}
