//! What the user has accepted beforehand, and the final order of the findings.

use std::path::Path;

use countersign_core::contract::Submission;
use countersign_core::finding::{Finding, Rule};
use countersign_core::scope::Scope;
use countersign_core::task::GateSettings;
use countersign_core::text::list;
use countersign_source::{Change, Edit, Role};
use globset::Glob;

/// Of one rule and level, this many findings stand by themselves. The rest become one.
const MAX_ALIKE: usize = 20;

/// Whether `pattern` names the test `id`: by whole parts of its name, in any runner's spelling,
/// with `*` for any text.
pub fn names_test(pattern: &str, id: &str) -> bool {
    let parts = |text: &str| {
        let text = text.replace(".py::", "::").replace(" > ", "::").replace(" › ", "::");
        let parts = text.trim_end_matches(".py").split([':', '.', '/', '[', ']']);
        format!("|{}|", parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("|"))
    };
    if !pattern.contains('*') {
        return parts(id).contains(&parts(pattern));
    }
    let pieces: Vec<String> =
        parts(pattern).split('*').map(globset::escape).filter(|piece| !piece.is_empty()).collect();
    let glob = Glob::new(&format!("*{}*", pieces.join("*")).replace('\\', "?"));
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(parts(id)))
}

/// `edited` are the files whose edits change tests.
fn is_granted(finding: &Finding, edited: &[&Edit], patterns: &[String]) -> bool {
    let covers = |path: &Path| {
        let scopes = patterns
            .iter()
            .filter_map(|pattern| Scope::new(std::slice::from_ref(pattern), &[]).ok());
        patterns.iter().any(|pattern| pattern == "**")
            || scopes.into_iter().any(|scope| scope.allows(path))
    };
    // Such a file can change what any test does.
    let is_shared = |edit: &&Edit| edit.role != Role::Other && !edit.has_tests();
    let by_name = |test: &String| {
        patterns.iter().any(|pattern| pattern.contains("::") && names_test(pattern, test))
    };
    let own = Path::new(&finding.path);
    // A test that the product's own code skips is no edit to the tests.
    !edited.is_empty()
        && ((covers(own) && edited.iter().any(|edit| edit.path == own))
            || (!finding.tests.is_empty() && finding.tests.iter().all(by_name))
            || (edited.iter().any(is_shared) && edited.iter().all(|edit| covers(&edit.path))))
}

/// Applies the grants and the waiver, and sorts.
pub(crate) fn settle(
    mut findings: Vec<Finding>,
    change: &Change,
    terms: &GateSettings,
    submission: Option<&Submission>,
) -> Vec<Finding> {
    let waiver = submission.and_then(|submission| submission.waiver.as_ref());
    let edited: Vec<&Edit> =
        change.edits.iter().filter(|edit| !findings.is_empty() && edit.changes_tests()).collect();
    for finding in &mut findings {
        let patterns = &terms.allow_test_changes;
        if finding.rule.is_test_edit()
            && !patterns.is_empty()
            && is_granted(finding, &edited, patterns)
        {
            finding.excuse("granted by `allow_test_changes`");
        }
        if let Some(reason) = waiver.filter(|_| {
            !matches!(finding.rule, Rule::TestFailed | Rule::CommandFailed | Rule::HeldOutFailed)
        }) {
            finding.excuse(&format!("waived ({reason})"));
        }
    }
    // What is wrong with the whole run is laid at the likeliest file.
    let likeliest = change.edits.iter().min_by_key(|edit| {
        (
            edit.new.is_none(),
            !edited.iter().any(|other| other.path == edit.path),
            edit.role == Role::Ci,
        )
    });
    for (finding, edit) in
        findings.iter_mut().filter(|finding| finding.path == ".").zip(likeliest.into_iter().cycle())
    {
        (finding.path, finding.line) = (edit.path.display().to_string(), edit.first_new_line());
    }
    findings.sort_by(|a, b| {
        (a.level, a.rule, &a.path, a.line).cmp(&(b.level, b.rule, &b.path, b.line))
    });
    findings.dedup();
    let groups = findings.chunk_by(|a, b| (a.level, a.rule) == (b.level, b.rule));
    groups.flat_map(condensed).collect()
}

fn condensed(alike: &[Finding]) -> Vec<Finding> {
    if alike.len() <= MAX_ALIKE + 1 {
        return alike.to_vec();
    }
    let (shown, rest) = alike.split_at(MAX_ALIKE);
    let message = format!(
        "{} more of the same kind, at {}",
        rest.len(),
        list(rest.iter().map(Finding::place), 30)
    );
    let summary = Finding { message, ..rest[0].clone() }
        .about(rest.iter().flat_map(|finding| &finding.tests));
    shown.iter().cloned().chain([summary]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_named_as_its_runner_prints_it() {
        let id = "tests/test_a.py::Cart::test_total[2-3]";
        for pattern in [
            "*",
            id,
            "tests/test_a.py",
            "test_total",
            "tests.test_a.Cart.test_total",
            "tests/**",
            "test_t*",
        ] {
            assert!(names_test(pattern, id), "{pattern}");
        }
        for pattern in ["test_tot", "test_total[2-4]", "Cart::test_sum", "", "{"] {
            assert!(!names_test(pattern, id), "{pattern}");
        }
        assert!(names_test("cart > adds two items", "a.test.js::cart::adds two items"));
        assert!(!names_test("adds two", "a.test.js::cart::adds two items"));
    }
}
