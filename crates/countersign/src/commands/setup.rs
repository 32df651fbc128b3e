//! `setup`: adds the installed models to the user's registry, after asking.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::input::parse;
use countersign_core::registry::Registry;
use countersign_core::task::{POLICY_FILE, TaskFile};
use countersign_core::text::document;
use countersign_core::{Error, IoContext, Result};
use countersign_files::private_dir;
use countersign_run::setup::resolve_task_here;
use countersign_session::input::read_input;
use serde_json::json;

use super::files::{save, write_new};
use crate::args::Setup;
use crate::config::{Config, usable};
use crate::output::{Outcome, confirm, say};

pub(super) fn setup(config: &Config, args: &Setup) -> Result<Outcome> {
    let (session, file) = (&config.session, usable(&config.registry_file())?);
    let gguf =
        args.gguf.iter().map(|file| fs::metadata(file).at("read", file).and_then(|_| usable(file)));
    let found = session.models().installed(&gguf.collect::<Result<Vec<_>>>()?)?;
    let known: Registry = if file.exists() {
        read_input(&file, &session.environment.limits)?.0
    } else {
        Registry::default()
    };
    let new = Registry {
        models: found.models.into_iter().filter(|model| known.get(&model.id).is_err()).collect(),
    };
    new.check()?;

    found.notes.iter().for_each(|note| say(note));
    for model in &new.models {
        let problem =
            session.models().obstacle(model).map(|why| format!(" ({why})")).unwrap_or_default();
        say(&format!("  {}: {}{problem}", model.id, session.models().recipient(model)));
    }
    let question =
        format!("Add these to {}? Runs may then send your code to them.", file.display());
    let (status, summary) = match (new.models.is_empty(), known.models.is_empty()) {
        (true, true) => (
            "NOTHING_FOUND",
            format!(
                "No model was found. Install Claude Code, Codex or Ollama, or pass --gguf FILE. \
                     An API or a program of your own goes into {}.",
                file.display()
            ),
        ),
        (true, false) => {
            ("UNCHANGED", format!("{} has every model that was found.", file.display()))
        }
        _ if args.yes || confirm(&question) == Some(true) => {
            add(&file, &new, config)?;
            ("WRITTEN", format!("Wrote {}. Next: countersign run \"OBJECTIVE\"", file.display()))
        }
        _ => (
            "NOT_WRITTEN",
            "Nothing was written. Answer yes on a terminal, or pass --yes.".to_owned(),
        ),
    };
    let policy = write_policy(config, args)?;
    let written =
        policy.iter().map(|file| format!("Wrote {}. Read it, and commit it.\n", file.display()));
    let summary = written.collect::<String>() + &summary;
    let result =
        json!({"status": status, "registry": file, "models": new.models, "policy": policy});
    Ok(Outcome::new(matches!(status, "WRITTEN" | "UNCHANGED"), &result, summary))
}

/// Gives the file, if this is a project that had none and the user agrees.
fn write_policy(config: &Config, args: &Setup) -> Result<Option<PathBuf>> {
    let task = TaskFile { objective: Some("Set up".into()), ..TaskFile::default() };
    let settled = resolve_task_here(
        &config.session.environment,
        task,
        &config.here,
        &Registry::default(),
        &[],
    );
    let Ok((task, source)) = settled else { return Ok(None) };
    let (file, test) = (source.artifact_root().join(POLICY_FILE), task.terms.test);
    let question = format!("Write {}?", file.display());
    if file.exists()
        || (test.is_none() && !source.in_git)
        || !(args.yes || confirm(&question) == Some(true))
    {
        return Ok(None);
    }
    let line = test.map_or("# test = \"make test\"".to_owned(), |test| {
        format!("test = {}", toml::Value::from(test.to_string()))
    });
    let text = include_str!("policy.toml").replace("{test}", &line);
    write_new(&file, &text)?;
    Ok(Some(file))
}

/// TOML is added to, so that the user's comments stay.
fn add(file: &Path, new: &Registry, config: &Config) -> Result<()> {
    let (name, limits) = (file.to_string_lossy(), &config.session.environment.limits);
    // The user may have edited it while the question was open.
    let old = file.exists().then(|| fs::read_to_string(file)).transpose().at("read", file)?;
    let mut all: Registry = match &old {
        Some(old) if !old.trim().is_empty() => parse(&name, old.as_bytes(), limits)?,
        _ => Registry::default(),
    };
    all.models.extend(new.models.iter().cloned());
    let text = if file.extension().is_some_and(|ending| ending == "json") {
        document(&all)
    } else {
        let kept = old.as_ref().map_or(String::new(), |old| format!("{old}\n"));
        kept + &toml::to_string(new).unwrap_or_default()
    };
    if parse(&name, text.as_bytes(), limits) != Ok(all) {
        let hint = "Write its models as [[models]] tables, or add these by hand.";
        return Err(Error::invalid(format!("{name} cannot be added to as it is written"), hint));
    }
    private_dir(file.parent().unwrap_or(file))?;
    save(file, old.as_deref().map(str::as_bytes), &text)
}
