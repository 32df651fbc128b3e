//! A check's findings as the workflow commands that GitHub shows beside a pull request's lines.

use std::path::Path;

use countersign_core::finding::{Finding, Level};
use countersign_core::text::{excerpt, name, printable};

use crate::sarif::from_the_top;

/// With no line break left, no text can start a command of its own.
fn escaped(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

/// `prefix` leads from the top of the repository to where the findings' paths start.
pub(crate) fn of(findings: &[Finding], prefix: &Path) -> String {
    let lines = findings.iter().map(|finding| {
        let kind = match finding.level {
            Level::Fail => "error",
            Level::Flag => "warning",
            Level::Note => "notice",
        };
        let file = escaped(&from_the_top(prefix, finding).to_string_lossy())
            .replace(':', "%3A")
            .replace(',', "%2C");
        let place =
            if file.is_empty() { file } else { format!("file={file},line={},", finding.line) };
        let message =
            escaped(&format!("{}\n{}", excerpt(&finding.message, 3000), finding.correction));
        format!("::{kind} {place}title=Countersign {}::{message}\n", name(&finding.rule))
    });
    lines.collect()
}
