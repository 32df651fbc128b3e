//! Follows a program that runs another: a wrapper, a shell, an interpreter or a task runner.

use std::collections::BTreeSet;
use std::path::PathBuf;

use countersign_core::Result;
use countersign_files::normalize;
use countersign_source::shell::Invocation;
use countersign_source::{LanguageFamily, program_name};

use super::programs::{ProgramKind, SETTINGS_OPTIONS};
use super::scan::{Caller, Scan, option_value};
use super::task_files::{Makefile, package_script};

/// Make reads the first of these that exists, so a new one could take the place of another.
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];

impl Scan<'_> {
    /// Follows the command that a wrapper such as `env` or `uv run` starts.
    pub(super) fn wrapped(
        &mut self,
        call: &Invocation,
        arguments: &[String],
        caller: &mut Caller,
    ) -> Result<()> {
        let mut before = call.words[0].as_str();
        for (index, word) in arguments.iter().enumerate() {
            let mut words = arguments[index..].to_vec();
            let is_file = !self.files(word, caller).is_empty();
            // After any other word, a file is the argument of a program that is not known here.
            let may_be_program = index == 0
                || ["run", "exec", "--"].contains(&before)
                || before.contains('=')
                || before.starts_with(|c: char| c.is_ascii_digit());
            let is_known =
                !matches!(ProgramKind::of(word), ProgramKind::Other | ProgramKind::FileTool)
                    || LanguageFamily::of_program(word).is_some();
            if is_file && may_be_program {
                words[0] = format!("./{word}");
            }
            if (is_file && may_be_program) || is_known {
                return self.invocation(&Invocation { words, ..call.clone() }, caller);
            }
            before = word;
        }
        self.arguments(call, arguments, caller)
    }

    /// Follows the script that a shell or an interpreter runs.
    pub(super) fn interpreted(
        &mut self,
        call: &Invocation,
        is_shell: bool,
        caller: &mut Caller,
    ) -> Result<()> {
        let is_sourced = [".", "source"].contains(&call.words[0].as_str());
        caller.has_pipefail |= is_shell && call.words.iter().any(|word| word == "pipefail");
        let mut rest = &call.words[1..];
        while let Some((word, after)) = rest.split_first() {
            let next = after.first().map_or("", String::as_str);
            let is_short_option = word.starts_with('-') && !word.starts_with("--");
            let only_checks_syntax =
                if is_shell { word == "-n" } else { word == "--check" || word == "-l" };
            if only_checks_syntax {
                return Ok(());
            } else if is_shell && is_short_option && word.contains('c') {
                return self.script(next, caller);
            } else if !is_shell && ["-c", "-e", "--eval"].contains(&word.as_str()) {
                return self.mentions(next, caller);
            } else if !is_shell && word == "-m" && !after.is_empty() {
                return self.module(call, after, caller);
            } else if !is_shell && SETTINGS_OPTIONS.contains(&word.as_str()) {
                let name = self.completed_name(&call.words[0], next, caller)?;
                self.settings(&name, caller)?;
                rest = after.get(1..).unwrap_or_default();
            } else if self.start_script(word, call, is_shell, is_sourced, caller)? {
                return self.arguments(call, after, caller);
            } else {
                rest = after;
            }
        }
        if let Some(input) = &call.input {
            self.start(input, call, is_shell, caller)?;
        }
        Ok(())
    }

    /// Returns whether `word` is the script that the interpreter runs.
    fn start_script(
        &mut self,
        word: &str,
        call: &Invocation,
        is_shell: bool,
        is_sourced: bool,
        caller: &Caller,
    ) -> Result<bool> {
        if word.starts_with('-') {
            let name = self.completed_name(&call.words[0], option_value(word), caller)?;
            self.settings(&name, caller)?;
            return Ok(false);
        }
        if !is_sourced {
            let name = self.completed_name(&call.words[0], word, caller)?;
            return self.start(&name, call, is_shell, caller);
        }
        // A sourced file is a part of its caller, also if the change is the first to bring it.
        let files = self.files(word, caller);
        if files.is_empty() && !word.contains('*') {
            self.found.judges.insert(normalize(&caller.folders[0].join(word)));
        }
        for file in files {
            self.judge(&file, true, caller)?;
        }
        Ok(true)
    }

    /// Follows `python -m NAME`. `words` begin with that name.
    fn module(&mut self, call: &Invocation, words: &[String], caller: &mut Caller) -> Result<()> {
        self.start_module(&words[0], call, caller)?;
        self.invocation(&Invocation { words: words.to_vec(), ..call.clone() }, caller)
    }

    pub(super) fn start_module(
        &mut self,
        name: &str,
        call: &Invocation,
        caller: &Caller,
    ) -> Result<()> {
        let path = name.replace('.', "/");
        for root in ["", "src/"] {
            self.start(&format!("{root}{path}.py"), call, false, caller)?;
            self.start(&format!("{root}{path}/__main__.py"), call, false, caller)?;
        }
        Ok(())
    }

    /// Follows the targets that `make` or `just` is asked for.
    pub(super) fn make(
        &mut self,
        program: &str,
        arguments: &[String],
        caller: &Caller,
    ) -> Result<()> {
        let is_file_option = |word: &str| ["-f", "--file", "--justfile"].contains(&word);
        let mut waiting: Vec<PathBuf> = Vec::new();
        for (before, word) in std::iter::once(&String::new()).chain(arguments).zip(arguments) {
            if is_file_option(before) || word.split_once('=').is_some_and(|it| is_file_option(it.0))
            {
                waiting.extend(self.files(option_value(word), caller));
            }
        }
        if waiting.is_empty() {
            let usual = if program_name(program) == "just" { JUSTFILES } else { MAKEFILES };
            waiting.extend(usual.map(|name| caller.folders[0].join(name)));
        }
        let mut makefile = Makefile::default();
        let mut added = BTreeSet::new();
        while let Some(file) = waiting.pop() {
            if added.insert(file.clone()) {
                makefile.add(&self.tree.text(&file)?);
                waiting.extend(self.tree.link_target(&file)?);
                for name in std::mem::take(&mut makefile.includes) {
                    waiting.extend(self.files(&name, caller));
                }
            }
        }
        self.found.judges.extend(added);
        self.script(
            &makefile.script(arguments),
            &Caller { depth: caller.depth + 1, has_pipefail: false, ..caller.clone() },
        )
    }

    /// Follows the scripts that npm, Composer or the like is asked for.
    pub(super) fn package_scripts(
        &mut self,
        program: &str,
        arguments: &[String],
        caller: &Caller,
    ) -> Result<()> {
        let name =
            if program_name(program) == "composer" { "composer.json" } else { "package.json" };
        let Some(manifest) = self.files(name, caller).into_iter().next() else { return Ok(()) };
        let script = package_script(&self.tree.text(&manifest)?, arguments);
        if !script.is_empty() {
            self.found.manifests.insert(manifest);
        }
        self.script(&script, &Caller { depth: caller.depth + 1, ..caller.clone() })
    }
}
