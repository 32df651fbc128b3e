//! The page of a check.

use countersign_core::finding::CHECK_COMMAND;
use countersign_core::text::name;
use countersign_report::{Block, Page, Table, Tone};
use countersign_run::check::CheckedChange;

use super::{proof, test_results};

const MAX_FINDINGS: usize = 50;

pub(crate) fn page(checked: &CheckedChange, status: String) -> Page {
    let integrity = &checked.integrity;
    let mut findings = Table::new(&["Level", "Where", "Rule", "What"]);
    for finding in &integrity.findings {
        let what = format!("{}\n{}", finding.message, finding.next_steps(CHECK_COMMAND));
        let cells = [name(&finding.level), finding.place(), name(&finding.rule), what];
        findings.add(finding.level.into(), cells);
    }
    let mut not_proved: Vec<String> = integrity.skipped.iter().map(ToString::to_string).collect();
    not_proved.extend(checked.sandbox_remedy());
    if checked.test.is_none() && integrity.projects.is_empty() {
        not_proved.push("The change was only read, and no test was run.".to_owned());
    }
    let worst_level = integrity.findings.iter().map(|finding| finding.level).min();
    Page {
        status,
        tone: worst_level.map_or(Tone::Good, Tone::from),
        title: format!("{} file(s) changed", checked.files.len()),
        subject: format!("check against {}", checked.base.short()),
        blocks: vec![
            proof::section(integrity.proof.as_ref()),
            Block::section("Findings", findings.truncated(MAX_FINDINGS, "in the JSON result")),
            Block::section("Not proved", [Block::List(not_proved)]),
            Block::section("Tests", test_results::blocks(integrity)),
        ],
    }
}
