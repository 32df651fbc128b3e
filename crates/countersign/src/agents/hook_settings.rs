//! `hook install` and `hook remove`: they put our hook into an agent's settings and take it out,
//! and leave all else as it is.

use std::path::{Path, PathBuf};

use countersign_core::registry::Registry;
use countersign_core::task::TaskFile;
use countersign_core::text::{decode, document, list};
use countersign_core::{Code, Error, Result};
use countersign_files::private_dir;
use countersign_models::{Hooks, Vendors};
use countersign_run::setup::{repository_of, resolve_task_here};
use countersign_sandbox::Host;
use countersign_session::input::read_bounded;
use countersign_session::jobs::own_program;
use serde_json::{Map, Value, json};

use crate::args::{HookCheckArgs, HookTargetArgs};
use crate::config::KeylessConfig;
use crate::config::paths::absolute_utf8;
use crate::output::CommandOutput;
use crate::results::setup::{HookResult, HookStatus};
use crate::user_files::save_settings;
use crate::words::phrases::shell_command;

/// Longer than a check may take with the usual limit for each command.
const TIMEOUT_SECS: u64 = 3600;

pub(crate) fn install(
    config: &KeylessConfig,
    target: &HookTargetArgs,
    args: &HookCheckArgs,
) -> Result<CommandOutput> {
    let mut settings = AgentSettings::load(config, target)?;
    let command = hook_command(settings.project.as_deref(), args)?;
    settings.remove_hook();
    if settings.add_hook(&command).is_none() {
        let message =
            format!("`hooks` in {} is not as {} writes it", settings.file.display(), target.agent);
        return Err(Error::invalid(message, "Correct it, then try again."));
    }
    settings.save()?;
    let summary = format!(
        "Wrote {}.\nWhen {} stops in {}, its change {}. {}\nTo undo this: {}",
        settings.file.display(),
        target.agent,
        settings.scope(),
        describe_check(config, target, args),
        settings.facts.then,
        undo_command(target, &settings.file)
    );
    let result = HookResult {
        status: HookStatus::Installed,
        settings: &settings.file,
        command: Some(&command),
    };
    Ok(CommandOutput::new(&result, summary))
}

pub(crate) fn remove(config: &KeylessConfig, target: &HookTargetArgs) -> Result<CommandOutput> {
    let mut settings = AgentSettings::load(config, target)?;
    let (status, verb) = if settings.remove_hook() {
        settings.save()?;
        (HookStatus::Removed, "no longer has a")
    } else {
        (HookStatus::Unchanged, "has no")
    };
    let summary =
        format!("{} {verb} hook of ours for {}.", settings.file.display(), settings.scope());
    Ok(CommandOutput::new(&HookResult { status, settings: &settings.file, command: None }, summary))
}

/// The command line that the agent is to call.
fn hook_command(project: Option<&str>, args: &HookCheckArgs) -> Result<String> {
    let program = absolute_utf8(&own_program()?)?.display().to_string();
    let mut words = vec![program, "hook".into(), "run".into()];
    if let Some(root) = project {
        words.push(format!("--project={root}"));
    }
    if let Some(test) = &args.test {
        words.push(format!("--test={test}"));
    }
    if args.only_static {
        words.push("--static".into());
    }
    words.push(format!("--max-revisions={}", args.max_revisions));
    Ok(shell_command(&words))
}

fn undo_command(target: &HookTargetArgs, file: &Path) -> String {
    let file = file.to_string_lossy();
    let mut words = vec!["countersign", "hook", "remove", &target.agent];
    if target.everywhere {
        words.push("--everywhere");
    }
    if target.settings.is_some() {
        words.extend(["--settings", &file]);
    }
    shell_command(&words)
}

/// Completes the sentence "its change ..." with how the hook will check it.
fn describe_check(config: &KeylessConfig, target: &HookTargetArgs, args: &HookCheckArgs) -> String {
    if target.everywhere {
        return "is checked".to_owned();
    }
    if args.only_static {
        return "is read, and no test is run".to_owned();
    }
    let task = TaskFile {
        objective: Some("Install a hook".into()),
        test: args.test.clone(),
        ..TaskFile::default()
    };
    let resolved =
        resolve_task_here(&config.environment, task, &config.here, &Registry::default(), &[]);
    match resolved.ok().and_then(|(task, _)| task.settings.test) {
        Some(test) => format!("is checked with `{test}`"),
        None => "is checked with the tests of each project that it touches, if any".to_owned(),
    }
}

/// An agent's settings file. It is kept as loose JSON, so that what we do not know of stays.
struct AgentSettings {
    file: PathBuf,
    /// What the file held when it was read, if it existed.
    original: Option<Vec<u8>>,
    facts: Hooks,
    /// The top of the project that the hook is for, or `None` for every project.
    project: Option<String>,
    contents: Map<String, Value>,
}

impl AgentSettings {
    fn load(config: &KeylessConfig, target: &HookTargetArgs) -> Result<Self> {
        let environment = &config.environment;
        let agents = Vendors::with(&config.vendors)?.hooks;
        let Some(facts) = agents.get(&target.agent).cloned() else {
            let message = format!("there is no hook for `{}`", target.agent);
            let hint = format!("There are for: {}.", list(agents.keys(), 9));
            return Err(Error::new(Code::Usage, message, hint));
        };
        let file = match &target.settings {
            Some(file) => file.clone(),
            None => usual_settings_file(&environment.host, &facts)?,
        };
        // Links are followed, so that a file among the user's dotfiles stays one.
        let file = absolute_utf8(&file)?;
        let original =
            if file.exists() { Some(read_bounded(&file, &environment.limits)?) } else { None };
        let contents = parse_settings(&file, original.as_deref().unwrap_or_default())?;
        let mut project = None;
        if !target.everywhere {
            project = Some(repository_of(environment, &config.here)?.display().to_string());
        }
        Ok(Self { file, original, facts, project, contents })
    }

    /// Removes our hook, and any list that held nothing else. Returns whether there was one.
    fn remove_hook(&mut self) -> bool {
        let Some(Value::Object(events)) = self.contents.get_mut("hooks") else { return false };
        let mut found = false;
        events.retain(|_, groups| {
            let Value::Array(groups) = groups else { return true };
            let had_hook = remove_from_groups(groups, self.project.as_deref());
            found |= had_hook;
            !(had_hook && groups.is_empty())
        });
        if found && events.is_empty() {
            self.contents.shift_remove("hooks");
        }
        found
    }

    /// Adds our hook. Returns `None` if the file's `hooks` have a shape that we do not know.
    fn add_hook(&mut self, command: &str) -> Option<()> {
        let events = self.contents.entry("hooks").or_insert(json!({})).as_object_mut()?;
        let timeout = TIMEOUT_SECS * self.facts.ticks_per_second;
        let group = json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]});
        for event in [&self.facts.start, &self.facts.stop] {
            events.entry(event).or_insert(json!([])).as_array_mut()?.push(group.clone());
        }
        Some(())
    }

    fn save(&self) -> Result<()> {
        private_dir(self.file.parent().unwrap_or(Path::new("/")))?;
        save_settings(&self.file, self.original.as_deref(), &document(&self.contents))
    }

    fn scope(&self) -> &str {
        self.project.as_deref().unwrap_or("every project")
    }
}

fn usual_settings_file(host: &Host, facts: &Hooks) -> Result<PathBuf> {
    let moved_folder = host.path(&facts.home_variable);
    match moved_folder.or(host.home().map(|home| home.join(&facts.home))) {
        Some(folder) => Ok(folder.join(&facts.file)),
        None => Err(Error::invalid("there is no home folder", "Set HOME, or pass --settings.")),
    }
}

fn parse_settings(file: &Path, bytes: &[u8]) -> Result<Map<String, Value>> {
    let text = decode(bytes).map_err(|error| error.in_file(file.display()))?;
    if text.trim_ascii().is_empty() {
        return Ok(Map::new());
    }
    let hint = "Nothing was written. Make it plain JSON, without comments, then try again.";
    serde_json::from_str(&text)
        .map_err(|error| Error::invalid(format!("{}: {error}", file.display()), hint))
}

/// Removes our hook from one event's groups of hooks. Returns whether there was one.
fn remove_from_groups(groups: &mut Vec<Value>, project: Option<&str>) -> bool {
    let mut found = false;
    groups.retain_mut(|group| {
        let Some(Value::Array(hooks)) = group.get_mut("hooks") else { return true };
        let count_before = hooks.len();
        hooks.retain(|hook| !is_our_hook(hook, project));
        let had_hook = hooks.len() < count_before;
        found |= had_hook;
        !(had_hook && hooks.is_empty())
    });
    found
}

fn is_our_hook(hook: &Value, project: Option<&str>) -> bool {
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let [program, command, subcommand, ..] = words.as_slice() else { return false };
    let its_project = words.iter().find_map(|word| word.strip_prefix("--project="));
    program.contains("countersign")
        && command == "hook"
        && subcommand == "run"
        && its_project == project
}
