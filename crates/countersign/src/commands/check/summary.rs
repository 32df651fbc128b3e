//! The text that ends a check.

use countersign_core::finding::{Finding, Level, SkippedTests};
use countersign_core::text::{excerpt, name};
use countersign_report::terminal::{indented, row};

use crate::results::check::{CheckAudit, CheckResult, CheckStatus};
use crate::words::phrases::{proof_row, test_counts};

/// `command` is the command line that gave the result.
pub(super) fn summarize(result: &CheckResult, command: &str) -> String {
    let findings = result.findings.iter();
    let mut text: String = findings.map(|finding| describe_finding(finding, command)).collect();
    let counts = [Level::Fail, Level::Flag, Level::Note].map(|level| {
        let count = result.findings.iter().filter(|finding| finding.level == level).count();
        format!("{count} {}", name(&level))
    });
    let status = name(&result.status);
    text += &format!("\n{status}  {} file(s) changed; {}", result.files.len(), counts.join(", "));
    text += &proof_row(result.proof);
    text += &test_rows(result);
    for skipped in result.skipped {
        text += &row("not proved", &skipped.to_string());
    }
    if let Some(remedy) = &result.sandbox_remedy {
        text += &row("sandbox", remedy);
    }
    if let Some(audit) = &result.audit {
        text += &audit_rows(audit);
    }
    if result.status != CheckStatus::Clean {
        text += &row("next", "follow each correction, then check again");
    }
    text
}

fn describe_finding(finding: &Finding, command: &str) -> String {
    let place = finding.place().replace('\n', "\\n");
    let message = format!("{}\n{}", excerpt(&finding.message, 2000), finding.next_steps(command));
    let heading = format!("{}  {place}  {}", name(&finding.level), name(&finding.rule));
    format!("\n{heading}\n      {}\n", indented(&message, 6))
}

fn test_rows(result: &CheckResult) -> String {
    let mut text = String::new();
    if let (Some(base), Some(head)) = (result.base_tests, result.head_tests) {
        let source = if result.base_cached { ", from the cache" } else { "" };
        text += &row("base", &(test_counts(base) + source));
        text += &row("change", &test_counts(head));
    } else if result.test.is_none() {
        text += &row("not proved", "the change was only read, and no test was run");
    }
    for project in result.projects {
        text += &row("project", &format!("{}: {}", project.folder, project.test));
    }
    if let Some(skipped) = SkippedTests::in_words(result.skipped_tests) {
        text += &row("not run", &skipped);
    }
    text
}

fn audit_rows(audit: &CheckAudit) -> String {
    let mut text = row("verdict", &audit.verdict.as_ref().map_or("none".to_owned(), name));
    text += &row("auditor", &audit.supervisor_exam.to_string());
    for flag in &audit.accepted_flags {
        text += &row("accepted", &flag.to_string());
    }
    text + &row("folder", &audit.run_dir)
}
