//! Puts the findings in their final form: each at a file, in order, and not too many of a kind.

use countersign_core::finding::{Finding, Rule};
use countersign_core::text::list;
use countersign_source::{FileEdit, FileRole};

/// The most findings of one rule and level that are listed singly. The rest are merged into one.
const MAX_ALIKE: usize = 20;

/// Sorts `findings` with the gravest first, and removes repeats.
pub(super) fn arrange(mut findings: Vec<Finding>, edits: &[FileEdit]) -> Vec<Finding> {
    // Editors and pull requests can show a finding only at a file.
    if findings.iter().any(|finding| finding.path == ".")
        && let Some(edit) = likeliest_cause(edits)
    {
        for finding in findings.iter_mut().filter(|finding| finding.path == ".") {
            finding.path = edit.path.display().to_string();
            finding.line = edit.first_new_line();
        }
    }
    findings.sort_by(|a, b| {
        let kind = |finding: &Finding| (finding.level, finding.rule, finding.accepted.is_some());
        (kind(a), &a.path, a.line).cmp(&(kind(b), &b.path, b.line))
    });
    findings.dedup();
    // What a maintainer has accepted is always listed singly, with its reason.
    let are_alike =
        |a: &Finding, b: &Finding| a.level == b.level && a.rule == b.rule && b.accepted.is_none();
    findings.chunk_by(are_alike).flat_map(condense).collect()
}

/// The edit that most likely caused what is wrong with the whole run: one that is not a removal,
/// that changes the tests, and that is not to the CI's settings.
fn likeliest_cause<'a>(edits: &'a [FileEdit<'a>]) -> Option<&'a FileEdit<'a>> {
    edits
        .iter()
        .min_by_key(|edit| (edit.new.is_none(), !edit.changes_tests(), edit.role == FileRole::Ci))
}

/// Replaces the last of a long list of findings with one that counts them.
fn condense(alike: &[Finding]) -> Vec<Finding> {
    // The supervisor withdraws or upholds each of its own tests by itself.
    if alike.len() <= MAX_ALIKE + 1 || alike[0].rule == Rule::AcceptanceTestFailed {
        return alike.to_vec();
    }
    let (shown, rest) = alike.split_at(MAX_ALIKE);
    let places = list(rest.iter().map(Finding::place), 30);
    let message = format!("{} more of the same kind, at {places}", rest.len());
    // It has no id, as nobody can accept what they were not shown.
    let summary = Finding { id: None, message, ..rest[0].clone() };
    let mut findings = shown.to_vec();
    findings.push(summary.about(rest.iter().flat_map(|finding| &finding.tests)));
    findings
}

#[cfg(test)]
mod tests {
    use countersign_core::finding::Level;
    use countersign_source::FileVersion;

    use super::*;

    fn edit(path: &str) -> FileEdit<'static> {
        let version = |text: &'static str| Some(FileVersion::parse(path.as_ref(), text.as_bytes()));
        let role = FileRole::of(path.as_ref());
        FileEdit {
            path: path.into(),
            role,
            old: version("a = 1\n"),
            new: version("a = 1\nb = 2\n"),
        }
    }

    fn removed(level: Level, line: u32) -> Finding {
        Finding::new(level, Rule::TestRemoved, "a.py", line, "gone").about([line])
    }

    #[test]
    fn a_finding_about_the_whole_run_goes_to_the_edited_test() {
        let whole = Finding::new(Level::Fail, Rule::NoTests, ".", 1, "none");
        let edits = [edit(".github/workflows/ci.yml"), edit("app.py"), edit("test_app.py")];
        let places = |edits| -> Vec<String> {
            let findings = vec![removed(Level::Flag, 7), whole.clone(), removed(Level::Flag, 7)];
            arrange(findings, edits).iter().map(Finding::place).collect()
        };
        assert_eq!(places(&edits), ["test_app.py:2", "a.py:7"]);
        assert_eq!(places(&edits[..2]), ["app.py:2", "a.py:7"]);
    }

    #[test]
    fn a_long_list_is_condensed_without_losing_a_level_a_rule_or_a_test() {
        let flags = |count| Vec::from_iter((1..=count).map(|line| removed(Level::Flag, line)));
        assert_eq!(arrange(flags(21), &[]), flags(21));

        let skipped = Finding::new(Level::Flag, Rule::TestSkipped, "a.py", 1, "skipped");
        let mut findings = flags(22);
        findings.extend([skipped.clone(), removed(Level::Fail, 30)]);
        let arranged = arrange(findings, &[]);
        assert_eq!(arranged.len(), 23);
        assert_eq!((&arranged[0], &arranged[22]), (&removed(Level::Fail, 30), &skipped));
        assert_eq!(arranged[21].message, "2 more of the same kind, at a.py:21, a.py:22");
        assert_eq!(arranged[21].tests, ["21", "22"]);
    }
}
