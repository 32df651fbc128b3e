//! `hook install` and `hook remove`: they put our hook into an agent's settings and take it out,
//! and leave all else as it is.

use std::path::{Path, PathBuf};

use countersign_core::registry::Registry;
use countersign_core::task::TaskFile;
use countersign_core::text::list;
use countersign_core::{Code, Error, Result};
use countersign_models::{Hooks, Vendors};
use countersign_run::setup::{repository_of, resolve_task_here};
use countersign_session::jobs::own_program;
use jsonc_parser::cst::{CstArray, CstNode};
use jsonc_parser::json;

use super::json_settings::{JsonSettings, array_at, object_at, property};
use super::settings_file::{SettingsFile, agent_folder};
use crate::args::{HookCheckArgs, HookTargetArgs};
use crate::config::KeylessConfig;
use crate::config::paths::absolute_utf8;
use crate::output::CommandOutput;
use crate::results::setup::{HookResult, HookStatus};
use crate::words::phrases::shell_command;

/// Longer than a check may take with the usual limit for each command.
const TIMEOUT_SECS: u64 = 3600;

pub(crate) fn install(
    config: &KeylessConfig,
    target: &HookTargetArgs,
    args: &HookCheckArgs,
) -> Result<CommandOutput> {
    let settings = AgentSettings::load(config, target)?;
    let file = &settings.file;
    let command = hook_command(settings.project.as_deref(), args)?;
    settings.remove_hook();
    if settings.add_hook(&command).is_none() {
        return Err(file.invalid(format!("`hooks` is not as {} writes it", target.agent)));
    }
    let backup = settings.save()?;
    let summary = format!(
        "{}\nWhen {} stops in {}, its change {}. {}\nTo undo this: {}",
        file.describe_saving(backup.as_deref()),
        target.agent,
        settings.scope(),
        describe_check(config, target, args),
        settings.facts.then,
        undo_command(target, &file.path)
    );
    let result = HookResult {
        status: HookStatus::Installed,
        settings: &file.path,
        command: Some(&command),
        backup,
    };
    Ok(CommandOutput::new(&result, summary))
}

pub(crate) fn remove(config: &KeylessConfig, target: &HookTargetArgs) -> Result<CommandOutput> {
    let settings = AgentSettings::load(config, target)?;
    let (status, verb, backup) = if settings.remove_hook() {
        (HookStatus::Removed, "no longer has a", settings.save()?)
    } else {
        (HookStatus::Unchanged, "has no", None)
    };
    let path = &settings.file.path;
    let summary = format!("{} {verb} hook of ours for {}.", path.display(), settings.scope());
    Ok(CommandOutput::new(&HookResult { status, settings: path, command: None, backup }, summary))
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

/// The settings in which an agent keeps its hooks.
struct AgentSettings {
    file: SettingsFile,
    contents: JsonSettings,
    facts: Hooks,
    /// The top of the project that the hook is for, or `None` for every project.
    project: Option<String>,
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
        let path = match &target.settings {
            Some(path) => path.clone(),
            None => agent_folder(&environment.host, &facts.home_variable, &facts.home)?
                .join(&facts.file),
        };
        let file = SettingsFile::read(environment, path)?;
        let contents = JsonSettings::parse(&file, facts.allows_comments)?;
        let mut project = None;
        if !target.everywhere {
            project = Some(repository_of(environment, &config.here)?.display().to_string());
        }
        Ok(Self { file, contents, facts, project })
    }

    /// Removes our hook, and any list that held nothing else. Returns whether there was one.
    fn remove_hook(&self) -> bool {
        let Some(hooks) = property(&self.contents.top, "hooks") else { return false };
        let Some(events) = hooks.object_value() else { return false };
        let mut found = false;
        for event in events.properties() {
            let Some(groups) = event.array_value() else { continue };
            if remove_from_groups(&groups, self.project.as_deref()) {
                found = true;
                if groups.elements().is_empty() {
                    event.remove();
                }
            }
        }
        if found && events.properties().is_empty() {
            hooks.remove();
        }
        found
    }

    /// Adds our hook. Returns `None` if the file's `hooks` have a shape that we do not know.
    fn add_hook(&self, command: &str) -> Option<()> {
        let events = object_at(&self.contents.top, "hooks")?;
        let timeout = TIMEOUT_SECS * self.facts.ticks_per_second;
        for event in [&self.facts.start, &self.facts.stop] {
            let group =
                json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]});
            array_at(&events, event)?.append(group);
        }
        Some(())
    }

    fn save(&self) -> Result<Option<PathBuf>> {
        self.file.save(&self.contents.text())
    }

    fn scope(&self) -> &str {
        self.project.as_deref().unwrap_or("every project")
    }
}

/// Removes our hook from one event's groups of hooks. Returns whether there was one.
fn remove_from_groups(groups: &CstArray, project: Option<&str>) -> bool {
    let mut found = false;
    for group in groups.elements() {
        let hooks = group.as_object().and_then(|group| property(&group, "hooks")?.array_value());
        let Some(hooks) = hooks else { continue };
        let ours: Vec<CstNode> =
            hooks.elements().into_iter().filter(|hook| is_our_hook(hook, project)).collect();
        if ours.is_empty() {
            continue;
        }
        found = true;
        ours.into_iter().for_each(CstNode::remove);
        if hooks.elements().is_empty() {
            group.remove();
        }
    }
    found
}

fn command_of(hook: &CstNode) -> Option<String> {
    property(&hook.as_object()?, "command")?.value()?.as_string_lit()?.decoded_value().ok()
}

fn is_our_hook(hook: &CstNode, project: Option<&str>) -> bool {
    let words = command_of(hook).and_then(|command| shlex::split(&command)).unwrap_or_default();
    let [program, command, subcommand, ..] = words.as_slice() else { return false };
    let its_project = words.iter().find_map(|word| word.strip_prefix("--project="));
    program.contains("countersign")
        && command == "hook"
        && subcommand == "run"
        && its_project == project
}
