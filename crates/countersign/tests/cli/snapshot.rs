//! Snapshots of messages, which are the same on every machine and sandbox back end.
//!
//! A snapshot is a file in `tests/cli/snapshots` that is named after its test. After a change of
//! wording, run the tests with `INSTA_UPDATE=always` and review the difference with git.

use std::cell::Cell;

use regex::Regex;

use crate::support::Ran;

/// What differs from one run to the next, each with the text that a snapshot has in its place.
const VOLATILE: &[(&str, &str)] = &[
    (r"bash --norc -c exec 3<>.*?eval .\$script.", "[SCRIPTED MODEL]"),
    (r"127\.0\.0\.1:[0-9]+", "[SERVER]"),
    (r"[0-9]{8}-[0-9]{6}-[0-9a-f]{8}", "[ID]"),
    (r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}(:[0-9]{2})?(\.[0-9]+)?Z?", "[TIME]"),
    (r"[0-9]{8}T[0-9]{6}(\.[0-9]+)?Z", "[TIME]"),
    (r"about [0-9]+ tokens", "about [COUNT] tokens"),
    (r"SHA256:[0-9A-Za-z+/]{43}", "[KEY]"),
    (r"[0-9]+\.[0-9] s\b", "[SECONDS]"),
    (r"\b[0-9a-f]{12,}\b", "[HASH]"),
    (r"\b(bubblewrap|landlock)\b", "[BACK END]"),
    // Only some machines deny namespaces.
    (r"(?m)^ *(warning|sandbox) +User namespaces are denied here.*\n", ""),
    // Each back end leaves other things open, and says each on a line of its own.
    (r"in the sandbox, .*(\n +(not proved +)?in the sandbox, .*)*", "[GAPS OF THE SANDBOX]"),
];

/// A line of progress starts with a label that is aligned to the right in this many columns.
const LABEL_WIDTH: usize = 10;

thread_local! {
    /// How many snapshots the test on this thread has compared.
    static COUNT: Cell<u32> = const { Cell::new(0) };
}

impl Ran {
    /// Compares the warnings and the closing error or summary with the test's next snapshot.
    pub(crate) fn matches_snapshot(self) -> Self {
        let thread = std::thread::current();
        let test = thread.name().expect("a snapshot is taken on the test's own thread");
        let (module, function) = test.rsplit_once("::").unwrap();
        COUNT.set(COUNT.get() + 1);
        let name = format!("{function}-{}", COUNT.get());
        let message = normalized(&without_progress(&self.stderr));

        insta::with_settings!({
            snapshot_path => format!("snapshots/{}", module.replace("::", "/")),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(name, message);
        });
        self
    }
}

/// Leaves out the progress, whose order and timing vary, except for the warnings in it.
fn without_progress(stderr: &str) -> String {
    let continuation = " ".repeat(LABEL_WIDTH + 2);
    let mut kept = Vec::new();
    let mut in_progress = false;
    for line in stderr.lines() {
        if let Some(label) = progress_label(line) {
            in_progress = label != "warning";
        } else if !line.starts_with(&continuation) {
            in_progress = false;
        }
        if !in_progress {
            kept.push(line.trim_end());
        }
    }
    kept.join("\n").trim_matches('\n').to_owned()
}

/// The label of a line of progress, or `None` for any other line.
fn progress_label(line: &str) -> Option<&str> {
    let (column, rest) = line.split_at_checked(LABEL_WIDTH)?;
    let label = column.trim_start();
    let is_word = !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_word && !rest.strip_prefix("  ")?.starts_with(' ') { Some(label) } else { None }
}

/// Replaces paths, ids, digests, times and what depends on the back end.
fn normalized(message: &str) -> String {
    let temp_dir = std::env::temp_dir().canonicalize().unwrap();
    let world = format!(r"{}/\.tmp[0-9A-Za-z]{{6}}", regex::escape(temp_dir.to_str().unwrap()));
    let mut message = message.to_owned();
    for (pattern, replacement) in [(&*world, "[WORLD]")].into_iter().chain(VOLATILE.iter().copied())
    {
        message = Regex::new(pattern).unwrap().replace_all(&message, replacement).into_owned();
    }
    message
}
