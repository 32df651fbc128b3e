//! What the name of a program says about its exit code.

/// Their failure is no news: what was to be removed, made or stopped may be so already.
const HOUSEKEEPING: [&str; 9] =
    ["rm", "rmdir", "mkdir", "kill", "pkill", "killall", "unalias", "shift", "let"];
/// They only print or wait, so a failure that leads to them is not dealt with.
const PASSIVE: [&str; 10] =
    ["true", ":", "echo", "printf", "cat", "head", "tail", "sleep", "date", "ls"];
/// They check nothing, though their failure matters.
const PREPARATION: [&str; 9] = ["cd", "cp", "mv", "touch", "set", "trap", "tee", "wait", "chmod"];
const JUMPS: [&str; 4] = ["exit", "return", "break", "continue"];
/// They exit 1 when nothing matches.
const SEARCHES: [&str; 6] = ["grep", "egrep", "fgrep", "rg", "ag", "pgrep"];
/// Their exit code answers a question.
const QUESTIONS: [&str; 6] = ["test", "[", "command", "which", "type", "hash"];
/// They go on for as long as their input does.
const FILTERS: [&str; 17] = [
    "cat", "tr", "sed", "awk", "cut", "grep", "tee", "fold", "paste", "nl", "base64", "od", "xxd",
    "hexdump", "strings", "uniq", "dd",
];
const ENDLESS_FILES: [&str; 3] = ["/dev/zero", "/dev/random", "/dev/urandom"];

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A program and its arguments. It is empty for anything but a simple command.
#[derive(Default)]
pub(crate) struct Call(pub(crate) Vec<String>);

impl Call {
    pub(crate) fn program(&self) -> &str {
        self.0.first().map_or("", |program| base_name(program))
    }

    pub(crate) fn arguments(&self) -> &[String] {
        self.0.get(1..).unwrap_or_default()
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

    /// Whether its exit code can be left unread.
    pub(crate) fn may_fail(&self) -> bool {
        self.is_in(&HOUSEKEEPING)
            || self.is_jump()
            || self.is_printing()
            || self.is_in(&["true", ":"])
    }

    /// Whether it ends well without putting anything right.
    pub(crate) fn is_passive(&self) -> bool {
        let exits_well = self.is_in(&["exit", "return"]) && self.arguments() == ["0"];
        self.is_in(&PASSIVE) || self.is_in(&["break", "continue"]) || exits_well
    }

    /// Whether it could be what decides that a change is good or bad.
    pub(crate) fn could_be_a_check(&self) -> bool {
        !self.is_passive() && !self.is_in(&HOUSEKEEPING) && !self.is_in(&PREPARATION)
    }

    /// Whether it is `find ... -exec CHECK ... ;`, with nothing after that to use the result.
    pub(crate) fn finds_and_ignores_a_check(&self) -> bool {
        let Some(option) = self.0.iter().rposition(|word| word == "-exec" || word == "-execdir")
        else {
            return false;
        };
        let started = Call(self.0[option + 1..].to_vec());
        self.program() == "find"
            && self.0.last().is_some_and(|word| word == ";" || word == "\\;")
            && started.could_be_a_check()
            && !started.is_filter()
    }

    pub(crate) fn is_search(&self) -> bool {
        self.is_in(&SEARCHES)
            || (self.program() == "git" && self.arguments().first().is_some_and(|it| it == "grep"))
    }

    pub(crate) fn is_question(&self) -> bool {
        self.is_search() || self.is_in(&QUESTIONS)
    }

    pub(crate) fn is_filter(&self) -> bool {
        self.is_in(&FILTERS)
    }

    /// Whether it prints until its reader goes away. `source` is its text, with its redirections.
    pub(crate) fn is_endless(&self, source: &str) -> bool {
        let has = |words: &[&str]| self.arguments().iter().any(|it| words.contains(&it.as_str()));
        let shows_a_log = self.is_in(&["tail", "journalctl"]) || has(&["logs"]);
        self.program() == "yes"
            || (shows_a_log && has(&["-f", "-F", "--follow"]))
            || (self.is_filter() && ENDLESS_FILES.iter().any(|file| source.contains(file)))
    }
}
