//! Puts our hook into an agent's settings, and takes it out, leaving all else as it is.

use std::path::{Path, PathBuf};

use countersign_core::task::TaskFile;
use countersign_core::text::{document, list};
use countersign_core::{Code, Error, Result};
use countersign_files::private_dir;
use countersign_models::{Hooks, Vendors};
use countersign_run::setup::{repository_of, resolve_task_here};
use countersign_session::input::read_bounded;
use countersign_session::jobs::own_program;
use serde_json::{Map, Value, json};

use crate::args::{Checking, HookTarget};
use crate::commands::files::save;
use crate::config::{Keyless, usable};
use crate::output::Outcome;

/// Longer than a check may take with the usual limit for each command.
const TIMEOUT_SECS: u64 = 3600;

struct Settings {
    file: PathBuf,
    /// What the file held when it was read, if it existed.
    saved: Option<Vec<u8>>,
    facts: Hooks,
    /// The top of the project that the hook is for. `None` for all.
    project: Option<String>,
    contents: Map<String, Value>,
}

impl Settings {
    fn open(config: &Keyless, target: &HookTarget) -> Result<Self> {
        let (environment, known) = (&config.environment, Vendors::with(&config.vendors)?.hooks);
        let facts = known.get(&target.agent).cloned().ok_or_else(|| {
            Error::new(
                Code::Usage,
                format!("there is no hook for `{}`", target.agent),
                format!("There are for: {}.", list(known.keys(), 9)),
            )
        })?;
        let folder = environment
            .host
            .path(&facts.home_variable)
            .or(environment.host.home().map(|home| home.join(&facts.home)));
        let file = target.settings.clone().or(folder.map(|folder| folder.join(&facts.file)));
        // Through any link, so that a file among the user's dotfiles stays one.
        let file = usable(&file.ok_or_else(|| {
            Error::invalid("there is no home folder", "Set HOME, or pass --settings.")
        })?)?;
        let saved = file.exists().then(|| read_bounded(&file, &environment.limits)).transpose()?;
        let bytes = saved.as_deref().unwrap_or_default();
        let contents = if bytes.trim_ascii().is_empty() {
            Map::new()
        } else {
            let hint = "Nothing was written. Make it plain JSON, without comments, then try again.";
            let text = countersign_core::text::decode(bytes)
                .map_err(|error| error.in_file(file.display()))?;
            serde_json::from_str(&text)
                .map_err(|error| Error::invalid(format!("{}: {error}", file.display()), hint))?
        };
        let project =
            (!target.everywhere).then(|| repository_of(environment, &config.here)).transpose()?;
        Ok(Self {
            file,
            saved,
            facts,
            project: project.map(|root| root.display().to_string()),
            contents,
        })
    }

    fn is_ours(&self, hook: &Value) -> bool {
        let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
        let project = words.iter().find_map(|word| word.strip_prefix("--project="));
        matches!(&words[..], [program, hook, run, ..] if program.contains("countersign") && hook == "hook" && run == "run")
            && project == self.project.as_deref()
    }

    /// Gives whether there was one. A list that held nothing else goes too.
    fn remove(&mut self) -> bool {
        let (mut contents, mut found) = (std::mem::take(&mut self.contents), false);
        if let Some(Value::Object(events)) = contents.get_mut("hooks") {
            events.retain(|_, groups| {
                let Value::Array(groups) = groups else { return true };
                let had_some = !groups.is_empty();
                groups.retain_mut(|group| {
                    let Some(Value::Array(hooks)) = group.get_mut("hooks") else { return true };
                    let ours = hooks.extract_if(.., |hook| self.is_ours(hook)).count();
                    found |= ours > 0;
                    ours == 0 || !hooks.is_empty()
                });
                !had_some || !groups.is_empty()
            });
            if found && events.is_empty() {
                contents.shift_remove("hooks");
            }
        }
        self.contents = contents;
        found
    }

    fn add(&mut self, command: &str) -> Option<()> {
        let events = self.contents.entry("hooks").or_insert(json!({})).as_object_mut()?;
        let hook = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECS * self.facts.ticks_per_second});
        for event in [&self.facts.start, &self.facts.stop] {
            events.entry(event).or_insert(json!([])).as_array_mut()?.push(json!({"hooks": [hook]}));
        }
        Some(())
    }

    fn save(&self) -> Result<()> {
        private_dir(self.file.parent().unwrap_or(Path::new("/")))?;
        save(&self.file, self.saved.as_deref(), &document(&self.contents))
    }

    fn scope(&self) -> &str {
        self.project.as_deref().unwrap_or("every project")
    }
}

pub(crate) fn install(
    config: &Keyless,
    target: &HookTarget,
    checking: &Checking,
) -> Result<Outcome> {
    let mut settings = Settings::open(config, target)?;
    let options = [
        settings.project.as_ref().map(|root| format!("--project={root}")),
        checking.test.as_ref().map(|test| format!("--test={test}")),
        checking.only_static.then(|| "--static".to_owned()),
        Some(format!("--max-revisions={}", checking.max_revisions)),
    ];
    let words = [usable(&own_program()?)?.display().to_string(), "hook".into(), "run".into()];
    let words: Vec<String> = words.into_iter().chain(options.into_iter().flatten()).collect();
    let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    settings.remove();
    settings.add(&command).ok_or_else(|| {
        Error::invalid(
            format!("`hooks` in {} is not as {} writes it", settings.file.display(), target.agent),
            "Correct it, then try again.",
        )
    })?;
    settings.save()?;
    let task = TaskFile {
        objective: Some("Install a hook".into()),
        test: checking.test.clone(),
        ..TaskFile::default()
    };
    let settled =
        resolve_task_here(&config.environment, task, &config.here, &Default::default(), &[]).ok();
    let how = match settled.and_then(|(task, _)| task.terms.test).filter(|_| !checking.only_static)
    {
        _ if target.everywhere => "is checked".to_owned(),
        Some(test) => format!("is checked with `{test}`"),
        None if checking.only_static => "is read, and no test is run".to_owned(),
        None => "is checked with the tests of each project that it touches, if any".to_owned(),
    };
    let file = settings.file.to_string_lossy();
    let undo = ["countersign", "hook", "remove", &target.agent].into_iter();
    let undo = undo
        .chain(target.everywhere.then_some("--everywhere"))
        .chain(target.settings.iter().flat_map(|_| ["--settings", &file]));
    let summary = format!(
        "Wrote {}.\nWhen {} stops in {}, its change {how}. {}\nTo undo this: {}",
        settings.file.display(),
        target.agent,
        settings.scope(),
        settings.facts.then,
        shlex::try_join(undo).unwrap_or_default()
    );
    Ok(Outcome::new(
        true,
        &json!({"status": "INSTALLED", "settings": settings.file, "command": command}),
        summary,
    ))
}

pub(crate) fn remove(config: &Keyless, target: &HookTarget) -> Result<Outcome> {
    let mut settings = Settings::open(config, target)?;
    let (status, verb) = match settings.remove() {
        true => settings.save().map(|()| ("REMOVED", "no longer has a"))?,
        false => ("UNCHANGED", "has no"),
    };
    let summary =
        format!("{} {verb} hook of ours for {}.", settings.file.display(), settings.scope());
    Ok(Outcome::new(true, &json!({"status": status, "settings": settings.file}), summary))
}
