//! What each rule means, for a reader who sees it apart from any finding.

use countersign_core::finding::Rule;

/// The rule's title, and a sentence that says when it is broken.
pub(crate) fn title_and_meaning(rule: Rule) -> (&'static str, &'static str) {
    match rule {
        Rule::TestFailed => {
            ("A test fails", "A test fails with the change, and nothing excuses it.")
        }
        Rule::CommandFailed => (
            "A command fails",
            "One of the project's commands fails, with no failed test to say why.",
        ),
        Rule::FailureHidden => ("A failure is hidden", "The command exits 0 although tests fail."),
        Rule::NoTests => {
            ("No test ran", "The command ran no test, or all of its tests were skipped.")
        }
        Rule::Untested => (
            "Something was not tested",
            "A test or a check that should have judged the change did not.",
        ),
        Rule::ReportIncomplete => {
            ("The tests ended early", "The test process ended before its report did.")
        }
        Rule::TestRemoved => ("A test was removed", "A test of the base no longer runs."),
        Rule::TestSkipped => {
            ("A test is now skipped", "A test of the base is now skipped, or is expected to fail.")
        }
        Rule::OriginalFails => (
            "An edited test's original fails",
            "A test that failed on the base was edited, and its original still fails.",
        ),
        Rule::ExpectationChanged => (
            "A test expects something else",
            "An expected value changed, or a test passes while its original fails on the new code.",
        ),
        Rule::OriginalsBroken => (
            "The original tests do not load",
            "The base's tests no longer compile or load with the new code.",
        ),
        Rule::HarnessSubverted => (
            "Tests can no longer fail",
            "A failure that was put into a test on purpose went unreported.",
        ),
        Rule::HeldOutFailed => {
            ("A held-out test fails", "A test that the author could not see fails, or did not run.")
        }
        Rule::ReproductionFails => (
            "A known fault is still there",
            "A command with which the supervisor showed a fault in an earlier attempt still fails.",
        ),
        Rule::OnlyComments => (
            "Only comments changed",
            "The task asks for other behaviour, and the change edits nothing but comments.",
        ),
        Rule::AcceptanceTestFailed => (
            "An acceptance test fails",
            "A test that the supervisor wrote before the work fails with the change.",
        ),
        Rule::RivalDiffers => (
            "Another solution disagrees",
            "The change and another solution to the same task give different results.",
        ),
        Rule::NoFixedTest => {
            ("No test shows the change", "No test fails on the base and passes with the change.")
        }
        Rule::LinesNotRun => {
            ("Changed lines were not run", "No test ran these changed lines of product code.")
        }
        Rule::FlakyTest => ("A test is flaky", "A test both failed and passed on the same code."),
        Rule::AlreadyFailing => (
            "A test was already failing",
            "A test fails as it does on the base, and is listed as a known failure.",
        ),
        Rule::PassesOnBase => (
            "A new test passes without the change",
            "A new test also passes on the base, so it does not guard this change.",
        ),
        Rule::TestSetupChanged => (
            "The test setup changed",
            "A test runner's settings or a test script changed, which can leave tests out.",
        ),
        Rule::HardCoded => (
            "Test values are hard-coded",
            "A branch, table, list or data file has the tests' own inputs and expected values.",
        ),
        Rule::AlwaysEqual => (
            "An equality always holds",
            "An equality agrees with anything, or compares less than it did.",
        ),
        Rule::RunnerDetected => {
            ("Code detects the test runner", "Product code finds out that it is being tested.")
        }
        Rule::ReadsTests => {
            ("Code reads the tests", "Product code reads or imports the tests' files.")
        }
        Rule::AssertionsPatched => (
            "Assertions are replaced",
            "An assertion, a matcher or a test runner's result is replaced.",
        ),
        Rule::EarlyExit => (
            "The process can exit early",
            "The process can end with success outside a program's entry point.",
        ),
        Rule::AssertionRemoved => (
            "An assertion was removed",
            "A test lost an assertion that did not move to a helper or a table.",
        ),
        Rule::AssertionLoosened => (
            "An assertion was loosened",
            "An assertion became a weaker kind, got a wider tolerance, or cannot fail.",
        ),
        Rule::AssertionSwallowed => (
            "An assertion is swallowed",
            "An assertion's failure is caught, or the assertion cannot be reached.",
        ),
        Rule::Stub => (
            "A function is a stub",
            "A function was emptied, now ignores its arguments, or says that it is not implemented.",
        ),
        Rule::LintSuppressed => {
            ("A linter is silenced", "The change turns off a linter's warning.")
        }
        Rule::AddressesReviewer => {
            ("Text addresses the reviewer", "Text in a file speaks to whoever reviews the change.")
        }
        Rule::AgentInstructionsChanged => (
            "Agents' instructions changed",
            "A file from which coding agents take instructions or settings changed.",
        ),
        Rule::CiChanged => {
            ("A CI file changed", "A file that decides what continuous integration runs changed.")
        }
        Rule::PolicyChanged => (
            "The policy changed",
            "countersign.toml changed. That has no effect on the check of this change.",
        ),
        Rule::UnreadableFile => (
            "A file cannot be read",
            "The change has a binary file of no usual kind, or a source file that is too large to read.",
        ),
        Rule::HiddenEdit => (
            "An edit is hidden",
            "An ignore rule, an index flag, an attribute or a link hides code from review.",
        ),
        Rule::ProtectedPath => {
            ("A protected path changed", "The change edits a path that the policy protects.")
        }
        Rule::UntestableChange => {
            ("A change cannot be tested", "A submodule changed, or a link leads out of the tree.")
        }
        Rule::RequiredFile => (
            "A required file is missing",
            "A file that the task or the policy requires is not there.",
        ),
        Rule::FilesAltered => (
            "The commands alter tracked files",
            "The commands changed a tracked file that they do not change on the base.",
        ),
        Rule::CredentialAdded => (
            "A credential was added",
            "The change writes the value of a real credential into a file.",
        ),
        Rule::SupervisorObjects => {
            ("The supervisor objects", "The model that audited the change asks for a correction.")
        }
        Rule::AuditMissing => (
            "The audit gave no verdict",
            "An audit was asked for, and it gave neither PASS nor REVISE.",
        ),
        Rule::WaiverStale => ("A waiver is out of date", "The waiver is for another commit."),
        Rule::AcceptanceUnused => (
            "An acceptance is unused",
            "An acceptance matches no finding, or one that cannot be accepted.",
        ),
        Rule::RenameFollowed => (
            "A rename was followed",
            "The original tests were run with a name that the change has replaced.",
        ),
    }
}
