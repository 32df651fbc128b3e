//! Follows commands through the scripts that they start.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_source::shell::{Invocation, invocations};
use countersign_source::{FileRole, LanguageFamily};

use super::CommandFiles;
use super::programs::{ProgramKind, SETTINGS_OPTIONS, is_named_as_judge, is_test_word};
use crate::tree::Tree;

/// Scripts are followed through at most this many others.
const MAX_DEPTH: usize = 12;

/// Where in the chain of scripts an invocation is.
#[derive(Clone)]
pub(super) struct Caller {
    /// The folders that a relative path may start from, the likeliest first.
    pub(super) folders: Vec<PathBuf>,
    /// How many scripts lie between it and the command.
    pub(super) depth: usize,
    /// It is in a test, which starts the program under test.
    pub(super) is_test: bool,
    /// The shell of the script that comes next was started with `pipefail`.
    pub(super) has_pipefail: bool,
}

impl Caller {
    fn inside(&self, script: &Path) -> Self {
        let mut folders = self.folders.clone();
        folders.extend(script.parent().map(Path::to_owned));
        Self {
            folders,
            depth: self.depth + 1,
            is_test: FileRole::of(script) == FileRole::Test,
            ..*self
        }
    }
}

/// The state of one reading of some commands.
pub(super) struct Scan<'a> {
    pub(super) tree: &'a Tree<'a>,
    pub(super) found: CommandFiles,
    /// The files and the shell scripts that have been read.
    read_files: BTreeSet<PathBuf>,
    read_scripts: BTreeSet<(PathBuf, String)>,
}

pub(super) fn scan<'a>(
    tree: &Tree,
    folder: &Path,
    commands: impl IntoIterator<Item = &'a CommandLine>,
) -> Result<CommandFiles> {
    let mut scan = Scan {
        tree,
        found: CommandFiles::default(),
        read_files: BTreeSet::new(),
        read_scripts: BTreeSet::new(),
    };
    for command in commands {
        let words = command.argv().to_vec();
        let mut caller = Caller {
            folders: vec![folder.to_owned()],
            depth: 0,
            is_test: false,
            has_pipefail: false,
        };
        scan.invocation(&Invocation { words, ..Invocation::default() }, &mut caller)?;
    }
    Ok(scan.found)
}

impl Scan<'_> {
    pub(super) fn files(&self, word: &str, caller: &Caller) -> Vec<PathBuf> {
        self.tree.files_named(word, &caller.folders)
    }

    pub(super) fn script(&mut self, text: &str, caller: &Caller) -> Result<()> {
        let is_new = self.read_scripts.insert((caller.folders[0].clone(), text.to_owned()));
        if !is_new || caller.depth > MAX_DEPTH {
            return Ok(());
        }
        let calls = invocations(text);
        let has_pipefail = self.pipefail_of_calls(text, &calls, caller)?;
        self.note_hiding_pipelines(text, &calls, &has_pipefail, caller);
        self.start_listed_files(&calls, caller)?;
        let mut caller = caller.clone();
        for (invocation, has_pipefail) in calls.into_iter().zip(has_pipefail) {
            // Of the scripts that this one starts, only a sourced one keeps its options.
            caller.has_pipefail =
                has_pipefail && [".", "source"].contains(&invocation.words[0].as_str());
            self.invocation(&invocation, &mut caller)?;
        }
        Ok(())
    }

    pub(super) fn invocation(&mut self, call: &Invocation, caller: &mut Caller) -> Result<()> {
        let Some((program, arguments)) = call.words.split_first() else { return Ok(()) };
        self.note_language_and_folders(call, caller);
        if program.contains('/') {
            self.start(program, call, false, caller)?;
        }
        // Any program may hand `-m package.module` on to Python.
        for pair in arguments.windows(2) {
            if pair[0] == "-m" && pair[1].contains('.') {
                self.start_module(&pair[1], call, caller)?;
            }
        }
        match ProgramKind::of(program) {
            ProgramKind::Wrapper => self.wrapped(call, arguments, caller),
            ProgramKind::Shell => self.interpreted(call, true, caller),
            ProgramKind::Interpreter => self.interpreted(call, false, caller),
            ProgramKind::Make => self.make(program, arguments, caller),
            ProgramKind::PackageManager => {
                self.package_scripts(program, arguments, caller)?;
                self.workspace_scripts(arguments, caller)?;
                self.wrapped(call, arguments, caller)
            }
            ProgramKind::TaskRunner(files) => {
                for file in files {
                    self.start(file, call, false, caller)?;
                }
                self.arguments(call, arguments, caller)
            }
            _ if program == "go" && arguments.first().is_some_and(|it| it == "run") => {
                self.interpreted(call, false, caller)
            }
            _ => self.arguments(call, arguments, caller),
        }
    }

    fn note_language_and_folders(&mut self, call: &Invocation, caller: &mut Caller) {
        let program = call.words[0].as_str();
        if let Some(family) = LanguageFamily::of_program(program) {
            self.found.started_families.insert(family);
            if call.words.iter().any(|word| is_test_word(word)) {
                self.found.tested_families.insert(family);
            }
        }
        for pair in call.words.windows(2) {
            let (before, word) = (pair[0].as_str(), option_value(&pair[1]));
            let word = word.trim_end_matches("/Cargo.toml").trim_end_matches("/...");
            let Some(folder) = self.tree.folder_named(word, &caller.folders) else { continue };
            if ["cd", "pushd", "-C", "--prefix", "--dir", "--cwd"].contains(&before) {
                caller.folders.insert(0, folder.clone());
            }
            self.found.folders.insert(folder);
        }
    }

    /// Records that the files that `word` names are run. Returns whether there are any.
    pub(super) fn start(
        &mut self,
        word: &str,
        call: &Invocation,
        is_shell: bool,
        caller: &Caller,
    ) -> Result<bool> {
        let files = self.files(word, caller);
        for file in &files {
            self.start_file(file, call, is_shell, caller)?;
        }
        Ok(!files.is_empty())
    }

    pub(super) fn start_file(
        &mut self,
        file: &Path,
        call: &Invocation,
        is_shell: bool,
        caller: &Caller,
    ) -> Result<()> {
        if caller.depth == 0 {
            self.found.named_programs.insert(file.to_owned());
        }
        if (call.output_is_examined || caller.is_test) && !self.is_named_as_judge(file) {
            self.found.under_test.insert(file.to_owned());
            return Ok(());
        }
        self.judge(file, is_shell, caller)
    }

    pub(super) fn is_named_as_judge(&self, file: &Path) -> bool {
        is_named_as_judge(&self.tree.store.relative(file))
    }

    pub(super) fn settings(&mut self, word: &str, caller: &Caller) -> Result<()> {
        for file in self.files(word, caller) {
            self.judge(&file, false, caller)?;
        }
        Ok(())
    }

    /// Records a judge, and follows what it starts in its turn.
    pub(super) fn judge(&mut self, file: &Path, is_shell: bool, caller: &Caller) -> Result<()> {
        self.found.judges.insert(file.to_owned());
        if !self.read_files.insert(file.to_owned()) {
            return Ok(());
        }
        if let Some(target) = self.tree.link_target(file)? {
            return self.judge(&target, is_shell, caller);
        }
        let text = self.tree.text(file)?;
        let first_line = text.lines().next().unwrap_or_default();
        let is_shell = is_shell
            || match first_line.strip_prefix("#!") {
                Some(line) => line.split(' ').any(|it| ProgramKind::of(it) == ProgramKind::Shell),
                None => LanguageFamily::of(file) == Some(LanguageFamily::Shell),
            };
        let caller = caller.inside(file);
        if is_shell {
            return self.script(&text, &caller);
        }
        self.found.started_families.extend(LanguageFamily::of(file));
        if caller.is_test {
            return Ok(());
        }
        self.imported_helpers(file, &text, &caller)?;
        self.mentions(&text, &caller)
    }

    /// Sorts the files that a program is given, other than its script.
    pub(super) fn arguments(
        &mut self,
        call: &Invocation,
        arguments: &[String],
        caller: &Caller,
    ) -> Result<()> {
        let kind = ProgramKind::of(&call.words[0]);
        let mut option = "";
        for argument in arguments.iter().chain(&call.input) {
            if let Some((name, _)) = argument.split_once('=') {
                option = name;
            }
            let is_settings = match kind {
                ProgramKind::Filter => option == "-f" || option == "--file",
                ProgramKind::FileTool => false,
                ProgramKind::TestRunner => true,
                _ => SETTINGS_OPTIONS.contains(&option),
            };
            let is_only_read = matches!(kind, ProgramKind::Filter | ProgramKind::FileTool);
            let mut name = option_value(argument).to_owned();
            if is_settings {
                name = self.completed_name(&call.words[0], &name, caller)?;
            }
            for file in self.files(&name, caller) {
                let is_code = LanguageFamily::of(&file).is_some();
                let is_searched = kind == ProgramKind::Filter || argument.contains('*');
                if is_settings || (!is_searched && self.is_named_as_judge(&file)) {
                    self.judge(&file, false, caller)?;
                } else if is_code {
                    if caller.depth == 0 && !is_only_read && !argument.contains('*') {
                        self.found.named_programs.insert(file.clone());
                    }
                    self.found.under_test.insert(file);
                } else if !is_only_read {
                    self.found.inputs.insert(file);
                }
            }
            option = argument;
        }
        Ok(())
    }
}

/// `VALUE` of `--option=VALUE`, and any other word as it is.
pub(super) fn option_value(word: &str) -> &str {
    match word.split_once('=') {
        Some((option, value)) if option.starts_with('-') => value,
        _ => word,
    }
}
