//! What the name of a program says about its exit code.

/// Programs whose failure is no news: what was to be removed, made or stopped may be so already.
const HOUSEKEEPING: [&str; 9] =
    ["rm", "rmdir", "mkdir", "kill", "pkill", "killall", "unalias", "shift", "let"];
/// Programs that only print or wait, so that a failure which leads to them is not dealt with.
const PASSIVE: [&str; 10] =
    ["true", ":", "echo", "printf", "cat", "head", "tail", "sleep", "date", "ls"];
/// Programs that check nothing, though their failure matters.
const PREPARATION: [&str; 9] = ["cd", "cp", "mv", "touch", "set", "trap", "tee", "wait", "chmod"];
const JUMPS: [&str; 4] = ["exit", "return", "break", "continue"];
/// Programs that exit 1 when nothing matches.
const SEARCHES: [&str; 6] = ["grep", "egrep", "fgrep", "rg", "ag", "pgrep"];
/// Programs whose exit code answers a question.
const QUESTIONS: [&str; 6] = ["test", "[", "command", "which", "type", "hash"];
/// Programs that go on for as long as their input does.
const FILTERS: [&str; 17] = [
    "cat", "tr", "sed", "awk", "cut", "grep", "tee", "fold", "paste", "nl", "base64", "od", "xxd",
    "hexdump", "strings", "uniq", "dd",
];
const ENDLESS_FILES: [&str; 3] = ["/dev/zero", "/dev/random", "/dev/urandom"];

/// A program without its folder and its version: `python` for `/usr/bin/python3.12`.
pub fn program_name(program: &str) -> &str {
    let name = base_name(program);
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "" => name,
        unversioned => unversioned,
    }
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A program and its arguments. Any other kind of command has no words.
#[derive(Default)]
pub(crate) struct SimpleCommand {
    pub(crate) words: Vec<String>,
}

impl SimpleCommand {
    pub(crate) fn program(&self) -> &str {
        self.words.first().map_or("", |program| base_name(program))
    }

    pub(crate) fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    fn is_in(&self, programs: &[&str]) -> bool {
        programs.contains(&self.program())
    }

    pub(crate) fn is_jump(&self) -> bool {
        self.is_in(&JUMPS)
    }

    pub(crate) fn is_printing(&self) -> bool {
        self.is_in(&["echo", "printf"])
    }

    /// Whether the command's exit code can be left unread.
    pub(crate) fn may_fail(&self) -> bool {
        self.is_in(&HOUSEKEEPING)
            || self.is_jump()
            || self.is_printing()
            || self.is_in(&["true", ":"])
    }

    /// Whether the command ends well without putting anything right.
    pub(crate) fn is_passive(&self) -> bool {
        let exits_well = self.is_in(&["exit", "return"]) && self.arguments() == ["0"];
        self.is_in(&PASSIVE) || self.is_in(&["break", "continue"]) || exits_well
    }

    /// Whether the command could be what decides that a change is good or bad.
    pub(crate) fn could_be_a_check(&self) -> bool {
        !self.is_passive() && !self.is_in(&HOUSEKEEPING) && !self.is_in(&PREPARATION)
    }

    /// Whether the command is `find ... -exec CHECK ... ;`, with nothing after that to use the
    /// result.
    pub(crate) fn finds_and_ignores_a_check(&self) -> bool {
        let Some(option) =
            self.words.iter().rposition(|word| word == "-exec" || word == "-execdir")
        else {
            return false;
        };
        let started = Self { words: self.words[option + 1..].to_vec() };
        self.program() == "find"
            && self.words.last().is_some_and(|word| word == ";" || word == "\\;")
            && started.could_be_a_check()
            && !started.is_filter()
    }

    pub(crate) fn is_search(&self) -> bool {
        self.is_in(&SEARCHES)
            || (self.program() == "git"
                && self.arguments().first().is_some_and(|word| word == "grep"))
    }

    pub(crate) fn is_question(&self) -> bool {
        self.is_search() || self.is_in(&QUESTIONS)
    }

    pub(crate) fn is_filter(&self) -> bool {
        self.is_in(&FILTERS)
    }

    /// Whether the command prints until its reader goes away. `source` is its text, with its
    /// redirections.
    pub(crate) fn is_endless(&self, source: &str) -> bool {
        let has =
            |words: &[&str]| self.arguments().iter().any(|word| words.contains(&word.as_str()));
        let shows_a_log = self.is_in(&["tail", "journalctl"]) || has(&["logs"]);
        self.program() == "yes"
            || (shows_a_log && has(&["-f", "-F", "--follow"]))
            || (self.is_filter() && ENDLESS_FILES.iter().any(|file| source.contains(file)))
    }
}
