//! A check's findings as the workflow commands that GitHub shows beside a pull request's lines.

use std::path::Path;

use countersign_core::finding::{CHECK_COMMAND, Finding, Level};
use countersign_core::text::{excerpt, name, printable};

use crate::location::repository_path;

/// Writes one command for each finding. `prefix` leads from the top of the repository to the
/// project's folder.
pub fn render(findings: &[Finding], prefix: &Path) -> String {
    findings.iter().map(|finding| command(finding, prefix)).collect()
}

fn command(finding: &Finding, prefix: &Path) -> String {
    let kind = match finding.level {
        Level::Fail => "error",
        Level::Flag => "warning",
        Level::Note => "notice",
    };
    let file = escape_property(&repository_path(prefix, &finding.path).to_string_lossy());
    let place =
        if file.is_empty() { String::new() } else { format!("file={file},line={},", finding.line) };
    let next_steps = finding.next_steps(CHECK_COMMAND);
    let message = escape(&format!("{}\n{next_steps}", excerpt(&finding.message, 3000)));
    format!("::{kind} {place}title=Countersign {}::{message}\n", name(&finding.rule))
}

/// Escapes a message. With no line break left, no text can start a command of its own.
fn escape(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

/// Escapes a property's value, which a colon or a comma would end.
fn escape_property(text: &str) -> String {
    escape(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_start_a_command_or_a_property() {
        assert_eq!(escape("5%\r\n::error::x"), "5%25\\r%0A::error::x");
        assert_eq!(escape_property("a,line=1::b"), "a%2Cline=1%3A%3Ab");
    }
}
