//! Gives each finding an id, by which a maintainer can accept it.
//!
//! An id is a digest of what the finding says and of the code that it is about. It has no line
//! number and no commit in it, so it survives a rebase and work elsewhere. Where it is not known
//! which code matters, more is taken: a new id costs a second look, and an id that outlives an edit
//! lets that edit through unseen.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use countersign_core::FindingId;
use countersign_core::finding::{Finding, Rule};
use countersign_runners::TestResults;
use countersign_source::{FileEdit, FileRole, SupportingCode, has_word};
use regex::Regex;

use super::EditedTest;
use super::file_edits::digest_of_edit;
use crate::pattern::regex;
use crate::projects::changed_file::is_document;
use crate::reading::parsed::ParsedChange;

/// What differs between two runs of one failing test, or when its lines move.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"0x[0-9a-fA-F]{8,}",
        r"/(tmp|var|private|home|Users|root|run|mnt|opt|builds|__w)/[^ \t\n'\x22`:)]+",
        r"\.[a-z]{1,4}(:[0-9]+)+",
        r"(at|,) line [0-9]+",
        r"\([0-9.]+ ?m?s\)",
        r"\([0-9]+\) panicked",
    ];
    regex(&parts.join("|"))
});

/// Which code a finding is about.
enum Extent {
    /// None: the finding only reports something about tests that it names.
    Nothing,
    /// The function or statement at the finding's line.
    Definition,
    /// One test before and after, and the edits to what it can rely on.
    Test,
    /// The edit to the finding's file.
    File,
    /// The edits to all tests, and to what runs them.
    AllTests,
    /// The whole change, but for its documents.
    AllCode,
}

fn extent(finding: &Finding) -> Extent {
    use Rule::*;
    let names_tests = !finding.tests.is_empty();
    match finding.rule {
        Untested if names_tests => Extent::Nothing,
        TestFailed | AlreadyFailing | PassesOnBase | WaiverStale | RenameFollowed => {
            Extent::Nothing
        }
        // An id must not be a digest from which a secret could be guessed.
        CredentialAdded => Extent::Nothing,
        HardCoded | AlwaysEqual | RunnerDetected | ReadsTests | AssertionsPatched | EarlyExit
        | Stub => Extent::Definition,
        OriginalsBroken => Extent::AllTests,
        FlakyTest
        | LintSuppressed
        | AddressesReviewer
        | AgentInstructionsChanged
        | CiChanged
        | PolicyChanged
        | UnreadableFile
        | HiddenEdit
        | ProtectedPath
        | UntestableChange
        | RequiredFile
        | TestSetupChanged => Extent::File,
        rule if rule.is_test_edit() && names_tests => Extent::Test,
        rule if rule.is_test_edit() => Extent::AllTests,
        _ => Extent::AllCode,
    }
}

/// Sets the id of each of `findings`, and removes the repeated ones.
pub(super) fn assign_ids(findings: &mut Vec<Finding>, change: &ParsedChange, base: &TestResults) {
    findings.sort_by(|a, b| {
        (&a.path, a.line, a.rule, &a.message).cmp(&(&b.path, b.line, b.rule, &b.message))
    });
    findings.dedup();
    let code = ChangedCode {
        change,
        base,
        supporting: OnceCell::new(),
        edit_digests: vec![OnceCell::new(); change.source.edits.len()],
    };
    let mut counts: BTreeMap<FindingId, usize> = BTreeMap::new();
    for finding in findings {
        // Below its first line, a finding about no single test has a log.
        let mut message = finding.message.as_str();
        if finding.tests.is_empty() || finding.rule == Rule::OriginalsBroken {
            message = message.lines().next().unwrap_or_default();
        }
        let texts = finding.tests.iter().map(String::as_str).chain([message]);
        let texts = Vec::from_iter(texts.map(|text| INCIDENTAL.replace_all(text, "")));
        let facts = (finding.level, finding.rule, &finding.path, texts, code.about(finding));
        // A second copy of accepted code is a second finding.
        let id = FindingId::of(&facts);
        let count = counts.entry(id.clone()).or_default();
        *count += 1;
        finding.id = Some(FindingId::of(&(id, count)));
    }
}

/// The parts of a change that ids are made from. Each is worked out when it is first needed.
struct ChangedCode<'a> {
    change: &'a ParsedChange<'a>,
    base: &'a TestResults,
    supporting: OnceCell<SupportingCode<'a>>,
    /// One for each changed file.
    edit_digests: Vec<OnceCell<String>>,
}

impl ChangedCode<'_> {
    /// The code that `finding` is about, as texts and digests.
    fn about(&self, finding: &Finding) -> Vec<String> {
        // A file that is read through a link has two paths, and a finding may have either.
        let path = Path::new(&finding.path);
        let linked = self.change.files().find(|(file, _)| file.path == path);
        let path = linked.map_or(path, |(_, edit)| &edit.path);
        let is_own = |edit: &FileEdit| edit.path == path;
        match extent(finding) {
            Extent::Nothing => Vec::new(),
            Extent::Definition => {
                let edit = self.change.source.edits.iter().find(|edit| is_own(edit));
                let code = edit.map(|edit| edit.code_at(finding.line)).unwrap_or_default();
                if code.is_empty() {
                    return self.edits(is_own);
                }
                code.into_iter().map(str::to_owned).collect()
            }
            Extent::Test => self.about_test(finding),
            Extent::File => self.edits(is_own),
            Extent::AllTests => self.edits(|edit| is_own(edit) || edit.changes_tests()),
            Extent::AllCode => self.edits(|edit| {
                is_own(edit) || edit.role != FileRole::Other || !is_document(&edit.path)
            }),
        }
    }

    fn about_test(&self, finding: &Finding) -> Vec<String> {
        let test = EditedTest::of(finding, self.change.pairing);
        let mut code = self.edits(|edit| {
            if edit.path == Path::new(&finding.path) || finding.path == "." {
                return test.is_none();
            }
            // What is not parsed may be a fixture, a helper or a setting, unless it is another test.
            !edit.is_parsed() && edit.changes_tests() && !self.is_separate_test(edit)
        });
        let supporting = self.supporting.get_or_init(|| self.change.source.supporting_code());
        code.extend(supporting.edits_that_affect(test.map(|test| test.new.unwrap_or(test.old))));
        if let Some(EditedTest { old, new, .. }) = test {
            code.push(old.text().to_owned());
            code.extend(new.map(|new| format!("{}\n{}", new.groups.join("\n"), new.text())));
        }
        code
    }

    /// Whether `edit` is to a test file that the base reports as such, or is a new one that no
    /// other edit names.
    fn is_separate_test(&self, edit: &FileEdit) -> bool {
        if edit.role != FileRole::Test {
            return false;
        }
        if edit.old.is_none() {
            let name = edit.path.file_stem().unwrap_or_default().to_string_lossy();
            let others = self.change.source.edits.iter().filter(|other| other.path != edit.path);
            let mut tests = others.filter(|other| other.role.is_test_side());
            return !tests.any(|other| has_word(&other.new_text(), &name));
        }
        self.base.tests.iter().any(|(id, result)| {
            let names = [Path::new(&id.scope), Path::new(&id.name)];
            names.into_iter().chain(result.file.as_deref()).any(|file| file == edit.path)
        })
    }

    /// The digests of the edits for which `is_wanted` holds.
    fn edits(&self, is_wanted: impl Fn(&FileEdit) -> bool) -> Vec<String> {
        let mut digests = Vec::new();
        for ((file, edit), digest) in self.change.files().zip(&self.edit_digests) {
            if is_wanted(edit) {
                let compute = || digest_of_edit(file, self.change.changes).to_string();
                digests.push(digest.get_or_init(compute).clone());
            }
        }
        digests
    }
}
