//! Says what common programs do with the files that they are given.

use std::path::Path;

use countersign_runners::catalog;
use countersign_source::program_name;

/// How a program treats its arguments.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum ProgramKind {
    /// Starts the command that follows, as `env` and `uv run` do.
    Wrapper,
    /// Runs a shell script.
    Shell,
    /// Runs a script in another language.
    Interpreter,
    /// Runs each file as a test, and does not tell us which files those were.
    TestRunner,
    /// Runs the targets of a Makefile or a justfile.
    Make,
    /// Runs the scripts of a `package.json` or a `composer.json`.
    PackageManager,
    /// Runs a file of its own, such as `tox.ini`.
    TaskRunner(&'static [&'static str]),
    /// Takes its patterns or its script from the file after `-f`.
    Filter,
    /// Only looks at files, moves them or compiles them.
    FileTool,
    Other,
}

impl ProgramKind {
    pub(super) fn of(program: &str) -> Self {
        // `program_name` would take the digit for a version.
        if program == "c8" {
            return Self::Wrapper;
        }
        match program_name(program) {
            "env" | "timeout" | "nice" | "nohup" | "exec" | "command" | "time" | "sudo"
            | "xargs" | "stdbuf" | "xvfb-run" | "npx" | "bunx" | "uv" | "uvx" | "poetry"
            | "pipenv" | "pdm" | "hatch" | "bundle" | "cross-env" | "dotenv" | "nyc"
            | "busybox" | "flock" => Self::Wrapper,
            "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash" | "." | "source" | "eval" => Self::Shell,
            "python" | "pypy" | "coverage" | "node" | "deno" | "tsx" | "ts-node" | "ruby"
            | "perl" | "php" | "lua" | "luajit" | "Rscript" | "pwsh" | "powershell" | "tclsh"
            | "julia" | "elixir" | "java" | "runghc" | "expect" | "fish" | "guile" | "groovy" => {
                Self::Interpreter
            }
            "mocha" | "ava" | "tap" | "tape" | "jasmine" | "rspec" | "prove" | "bats"
            | "phpunit" | "pest" | "busted" | "cram" | "shellspec" | "cucumber" | "robot" => {
                Self::TestRunner
            }
            "make" | "gmake" | "just" => Self::Make,
            "npm" | "pnpm" | "yarn" | "bun" | "composer" => Self::PackageManager,
            "tox" => Self::TaskRunner(&["tox.ini", "tox.toml"]),
            "nox" => Self::TaskRunner(&["noxfile.py"]),
            "rake" => Self::TaskRunner(&["Rakefile"]),
            "task" => Self::TaskRunner(&["Taskfile.yml", "Taskfile.yaml"]),
            "invoke" => Self::TaskRunner(&["tasks.py"]),
            "grep" | "egrep" | "fgrep" | "awk" | "gawk" | "sed" | "jq" => Self::Filter,
            "test" | "[" | "cat" | "head" | "tail" | "wc" | "sort" | "cut" | "ls" | "stat"
            | "file" | "cp" | "mv" | "rm" | "ln" | "touch" | "chmod" | "mkdir" | "echo"
            | "printf" | "tee" | "read" | "set" | "shellcheck" | "git" | "dirname" | "cc"
            | "c++" | "gcc" | "g++" | "clang" | "clang++" | "rustc" | "javac" => Self::FileTool,
            _ => Self::Other,
        }
    }
}

/// The options after which a program names its settings, or code that it loads first.
#[rustfmt::skip]
pub(super) const SETTINGS_OPTIONS: &[&str] = &[
    "-c", "--config", "--config-file", "--configuration", "--rcfile", "--settings", "-r",
    "--require", "--import", "--loader", "--bootstrap", "--setupFiles", "--globalSetup", "-P",
];

/// Whether `program` is the shell's own command that reads a script into the running shell.
pub(super) fn is_source_builtin(program: &str) -> bool {
    program == "." || program == "source"
}

/// Whether a word of a command asks for tests to be run: `test`, `test:unit`, `pytest`.
pub(crate) fn is_test_word(word: &str) -> bool {
    let test_drivers = ["tox", "nox", "ctest"];
    let mut parts = word.split(|c: char| !c.is_alphanumeric());
    ProgramKind::of(word) == ProgramKind::TestRunner
        || catalog::is_runner_program(word)
        || test_drivers.contains(&program_name(word))
        || parts.any(|part| ["test", "tests", "spec"].contains(&part))
}

/// Whether the file's name or folder says that it checks something, or holds what is expected.
pub(super) fn has_harness_name(path: &Path) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "test", "tests", "check", "checks", "verify", "oracle", "assert", "expect", "expected",
        "want", "golden", "cases",
    ];
    let text = path.to_string_lossy().to_lowercase();
    let is_document = text.ends_with(".md") || text.ends_with(".rst");
    !is_document && text.split(['/', '.', '_', '-']).any(|part| WORDS.contains(&part))
}
