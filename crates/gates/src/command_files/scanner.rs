//! Follows commands through the scripts that they start, and records the files that they use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_source::shell::{Invocation, invocations};
use countersign_source::{LanguageFamily, language_family, program_family};

use super::arguments::{argument_uses, option_value};
use super::file_uses::{CommandFiles, FileUse};
use super::launchers::{InterpreterTarget, StartedBy, parse_interpreter_call, wrapped_command};
use super::listed_files::listed_scripts;
use super::makefiles::load_makefile;
use super::other_languages::{imported_helpers, mentioned_files};
use super::package_scripts::{package_script, workspace_scripts};
use super::pipelines::{find_hiding_pipelines, pipefail_of_calls};
use super::programs::{ProgramKind, is_source_builtin, is_test_word};
use super::script_context::ScriptContext;
use crate::tree::Tree;

/// Scripts are followed through at most this many others.
const MAX_DEPTH: usize = 12;
/// The word after one of these becomes the working folder.
const FOLDER_CHANGERS: [&str; 6] = ["cd", "pushd", "-C", "--prefix", "--dir", "--cwd"];

/// Finds what `commands`, which run in the artifact root of `tree`, use of that tree.
pub(crate) fn scan_commands<'a>(
    tree: &Tree,
    commands: impl IntoIterator<Item = &'a CommandLine>,
) -> Result<CommandFiles> {
    let mut scanner = CommandScanner::default();
    for command in commands {
        let call = Invocation { words: command.argv().to_vec(), ..Invocation::default() };
        scanner.scan_call(&call, &mut ScriptContext::of_command(tree))?;
    }
    Ok(scanner.found)
}

/// The state of one reading of some commands.
#[derive(Default)]
struct CommandScanner {
    found: CommandFiles,
    /// Each file is read once, as scripts can start each other.
    scanned_files: BTreeSet<PathBuf>,
    /// The shell code that has been read, with the folder that it runs in.
    scanned_code: BTreeSet<(PathBuf, String)>,
}

impl CommandScanner {
    fn scan_shell_code(&mut self, code: &str, context: &ScriptContext) -> Result<()> {
        if !self.scanned_code.insert((context.working_folder().to_owned(), code.to_owned())) {
            return Ok(());
        }
        if context.depth > MAX_DEPTH {
            tracing::debug!(MAX_DEPTH, "a script is nested too deeply to be followed");
            return Ok(());
        }
        let calls = invocations(code);
        let pipefail = pipefail_of_calls(code, &calls, context)?;
        self.found.hiding_pipelines.extend(find_hiding_pipelines(code, &calls, &pipefail, context));
        for script in listed_scripts(&calls, context) {
            self.start_file(&script.file, script.call, script.launcher, context)?;
        }
        let mut context = context.clone();
        for (call, has_pipefail) in calls.iter().zip(pipefail) {
            // Of the scripts that this one starts, only a sourced one keeps its options.
            context.has_pipefail = has_pipefail && is_source_builtin(&call.words[0]);
            self.scan_call(call, &mut context)?;
        }
        Ok(())
    }

    /// Reads one start of a program. A change of folder stays in `context` for the calls after it.
    fn scan_call(&mut self, call: &Invocation, context: &mut ScriptContext) -> Result<()> {
        let Some((program, arguments)) = call.words.split_first() else { return Ok(()) };
        self.record_language(call);
        self.record_folders(call, context);
        if program.contains('/') {
            self.start_named(program, call, StartedBy::Other, context)?;
        }
        // Any program may hand `-m package.module` on to Python.
        for pair in arguments.windows(2) {
            if pair[0] == "-m" && pair[1].contains('.') {
                self.start_python_module(&pair[1], call, context)?;
            }
        }
        match ProgramKind::of(program) {
            ProgramKind::Wrapper => self.scan_wrapper(call, context),
            ProgramKind::Shell => self.scan_interpreter(call, StartedBy::Shell, context),
            ProgramKind::Interpreter => self.scan_interpreter(call, StartedBy::Other, context),
            ProgramKind::Make => self.scan_make(program, arguments, context),
            ProgramKind::PackageManager => {
                self.scan_package_scripts(program, arguments, context)?;
                self.scan_wrapper(call, context)
            }
            ProgramKind::TaskRunner(task_files) => {
                for name in task_files {
                    self.start_named(name, call, StartedBy::Other, context)?;
                }
                self.scan_arguments(call, arguments, context)
            }
            _ if program == "go" && arguments.first().is_some_and(|word| word == "run") => {
                self.scan_interpreter(call, StartedBy::Other, context)
            }
            _ => self.scan_arguments(call, arguments, context),
        }
    }

    fn record_language(&mut self, call: &Invocation) {
        let Some(family) = program_family(&call.words[0]) else { return };
        self.found.started_families.insert(family);
        if call.words.iter().any(|word| is_test_word(word)) {
            self.found.tested_families.insert(family);
        }
    }

    fn record_folders(&mut self, call: &Invocation, context: &mut ScriptContext) {
        for pair in call.words.windows(2) {
            let word = option_value(&pair[1]);
            let word = word.trim_end_matches("/Cargo.toml").trim_end_matches("/...");
            let Some(folder) = context.tree.folder_named(word, &context.folders) else { continue };
            if FOLDER_CHANGERS.contains(&pair[0].as_str()) {
                context.folders.insert(0, folder.clone());
            }
            self.found.folders.insert(folder);
        }
    }

    fn scan_wrapper(&mut self, call: &Invocation, context: &mut ScriptContext) -> Result<()> {
        match wrapped_command(call, context) {
            Some(inner) => self.scan_call(&inner, context),
            None => self.scan_arguments(call, &call.words[1..], context),
        }
    }

    fn scan_interpreter(
        &mut self,
        call: &Invocation,
        launcher: StartedBy,
        context: &mut ScriptContext,
    ) -> Result<()> {
        if launcher == StartedBy::Shell && call.words.iter().any(|word| word == "pipefail") {
            context.has_pipefail = true;
        }
        let (uses, target) = parse_interpreter_call(call, launcher, context)?;
        self.record_uses(uses, context)?;
        match target {
            InterpreterTarget::Nothing => Ok(()),
            InterpreterTarget::ShellCode(code) => self.scan_shell_code(code, context),
            InterpreterTarget::OtherCode(code) => {
                self.record_uses(mentioned_files(code, context), context)
            }
            InterpreterTarget::Module(words) => {
                self.start_python_module(&words[0], call, context)?;
                self.scan_call(&Invocation { words: words.to_vec(), ..call.clone() }, context)
            }
            InterpreterTarget::Script { name, arguments } => {
                self.start_named(&name, call, launcher, context)?;
                self.scan_arguments(call, arguments, context)
            }
            InterpreterTarget::Sourced { files, arguments } => {
                for file in files {
                    self.add_harness_file(&file, StartedBy::Shell, "it is sourced", context)?;
                }
                self.scan_arguments(call, arguments, context)
            }
            InterpreterTarget::StandardInput(name) => {
                self.start_named(name, call, launcher, context)
            }
        }
    }

    fn scan_make(
        &mut self,
        program: &str,
        arguments: &[String],
        context: &ScriptContext,
    ) -> Result<()> {
        let (makefile, files) = load_makefile(program, arguments, context)?;
        tracing::debug!(?files, "these belong to the harness, as they can hold its targets");
        self.found.harness.extend(files);
        let context = ScriptContext { has_pipefail: false, ..context.one_level_down() };
        self.scan_shell_code(&makefile.script(arguments), &context)
    }

    fn scan_package_scripts(
        &mut self,
        program: &str,
        arguments: &[String],
        context: &ScriptContext,
    ) -> Result<()> {
        if let Some(script) = package_script(program, arguments, context)? {
            self.scan_shell_code(&script.code, &context.one_level_down())?;
            self.found.manifests.insert(script.manifest);
        }
        for script in workspace_scripts(arguments, context)? {
            let Some(folder) = script.manifest.parent() else { continue };
            if arguments.iter().any(|word| is_test_word(word)) {
                self.found.folders.insert(folder.to_owned());
            }
            let folders = vec![folder.to_owned()];
            let in_package = ScriptContext { folders, ..context.one_level_down() };
            self.scan_shell_code(&script.code, &in_package)?;
            self.found.manifests.insert(script.manifest);
        }
        Ok(())
    }

    fn scan_arguments(
        &mut self,
        call: &Invocation,
        arguments: &[String],
        context: &ScriptContext,
    ) -> Result<()> {
        self.record_uses(argument_uses(call, arguments, context)?, context)
    }

    fn start_python_module(
        &mut self,
        module: &str,
        call: &Invocation,
        context: &ScriptContext,
    ) -> Result<()> {
        let path = module.replace('.', "/");
        for root in ["", "src/"] {
            for name in [format!("{root}{path}.py"), format!("{root}{path}/__main__.py")] {
                self.start_named(&name, call, StartedBy::Other, context)?;
            }
        }
        Ok(())
    }

    /// Records that `call` runs the files that `word` names.
    fn start_named(
        &mut self,
        word: &str,
        call: &Invocation,
        launcher: StartedBy,
        context: &ScriptContext,
    ) -> Result<()> {
        for file in context.files_named(word) {
            self.start_file(&file, call, launcher, context)?;
        }
        Ok(())
    }

    /// Records that `call` runs `file`, as the program under test or as a part of the harness.
    fn start_file(
        &mut self,
        file: &Path,
        call: &Invocation,
        launcher: StartedBy,
        context: &ScriptContext,
    ) -> Result<()> {
        if context.depth == 0 {
            self.found.named_programs.insert(file.to_owned());
        }
        if (call.output_is_examined || context.is_in_test) && !context.has_harness_name(file) {
            tracing::debug!(?file, "it is under test: a test starts it, or its output is examined");
            self.found.under_test.insert(file.to_owned());
            return Ok(());
        }
        self.add_harness_file(file, launcher, "it is started for its exit code", context)
    }

    fn record_uses(&mut self, uses: Vec<FileUse>, context: &ScriptContext) -> Result<()> {
        for file_use in uses {
            let (set, file) = match file_use {
                FileUse::Harness { file, reason } => {
                    self.add_harness_file(&file, StartedBy::Other, reason, context)?;
                    continue;
                }
                FileUse::Reserved(file) => (&mut self.found.harness, file),
                FileUse::UnderTest(file) => (&mut self.found.under_test, file),
                FileUse::NamedProgram(file) => (&mut self.found.named_programs, file),
                FileUse::Input(file) => (&mut self.found.inputs, file),
            };
            set.insert(file);
        }
        Ok(())
    }

    /// Adds `file` to the harness, and follows what it starts in its turn.
    fn add_harness_file(
        &mut self,
        file: &Path,
        launcher: StartedBy,
        reason: &str,
        context: &ScriptContext,
    ) -> Result<()> {
        self.found.harness.insert(file.to_owned());
        if !self.scanned_files.insert(file.to_owned()) {
            return Ok(());
        }
        tracing::debug!(?file, reason, "a file belongs to the command's harness");
        if let Some(target) = context.tree.link_target(file)? {
            return self.add_harness_file(&target, launcher, "a link leads to it", context);
        }
        let text = context.tree.text(file)?;
        let context = &context.inside_script(file);
        if launcher == StartedBy::Shell || is_shell_script(file, &text) {
            return self.scan_shell_code(&text, context);
        }
        if let Some(family) = language_family(file) {
            self.found.started_families.insert(family);
        }
        if context.is_in_test {
            return Ok(());
        }
        self.record_uses(imported_helpers(file, &text, context), context)?;
        self.record_uses(mentioned_files(&text, context), context)
    }
}

/// Whether `file` is a shell script, by its `#!` line or else by its ending.
fn is_shell_script(file: &Path, text: &str) -> bool {
    match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        Some(line) => line.split(' ').any(|word| ProgramKind::of(word) == ProgramKind::Shell),
        None => language_family(file) == Some(LanguageFamily::Shell),
    }
}
