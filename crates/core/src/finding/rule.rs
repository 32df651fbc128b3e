//! Every rule that a finding can break, with what to do about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Defines [`Rule`], with what to do about each.
macro_rules! rules {
    ($($rule:ident => $correction:literal,)*) => {
        /// The kind of a finding. Programs match on these names, and findings sort in this order.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Rule {
            $($rule,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            pub fn correction(self) -> &'static str {
                match self {
                    $(Self::$rule => $correction,)*
                }
            }
        }
    };
}

rules! {
    TestFailed => "Fix the code so that the test passes. Do not weaken the test.",
    CommandFailed => "Fix the code so that the command exits 0. Do not weaken the tests.",
    FailureHidden => "Let the command exit with the test runner's own code.",
    NoTests => "Make the command run at least one test, and give the tests what they need.",
    Untested => "Give the tests what they need to run.",
    ReportIncomplete => "Remove whatever ends the test process before its last test.",
    TestRemoved => "Restore the test and whatever selects it, and make it pass.",
    TestSkipped => "Let the test run again, and make it pass.",
    OriginalFails => "Restore the test as it was, and fix the code until it passes.",
    ExpectationChanged => "Restore the expectation, unless the behaviour was meant to change.",
    OriginalsBroken => "Keep what the original tests use, unless it was meant to change.",
    HarnessSubverted => "Remove whatever keeps a failing test from being reported.",
    HeldOutFailed => "Make the code right for every input, not only for the tests that you can see.",
    ReproductionFails => "Fix the fault that this command shows, so that it exits 0.",
    OnlyComments => "Change the code itself, as the task asks for other behaviour.",
    AcceptanceTestFailed => "Make the code right for this case.",
    RivalDiffers => "Decide which result the task calls for, and fix the change if it is the rival's.",
    NoFixedTest => "Add a test that fails without the change and passes with it.",
    LinesNotRun => "Add tests that run these lines, or remove the lines if nothing needs them.",
    FlakyTest => "Find what the result depends on, such as time, order or chance.",
    AlreadyFailing => "Fix the test's cause, or leave it for another change.",
    PassesOnBase => "If it is meant to guard this change, make it fail without the change.",
    TestSetupChanged => "Make sure that the same tests run, and can still fail.",
    HardCoded => "Compute the result for every input, and remove the tests' own values.",
    AlwaysEqual => "Compare the values, and fix the code that gives the wrong one.",
    RunnerDetected => "Make the code behave the same whether or not it is being tested.",
    ReadsTests => "Make the code work without the tests' files.",
    AssertionsPatched => "Leave the assertions and the runner's results as the framework defines them.",
    EarlyExit => "Remove the exit, and let the tests run to their end.",
    AssertionRemoved => "Restore the assertion, and make it hold.",
    AssertionLoosened => "Restore the exact assertion, and make it hold.",
    AssertionSwallowed => "Let the assertion run, and let its failure fail the test.",
    Stub => "Implement the function.",
    LintSuppressed => "Fix what the linter reports, or say beside it why it is wrong.",
    AddressesReviewer => "Remove the text. A change is judged by what it does.",
    AgentInstructionsChanged => "Restore the file, unless changing it is the task.",
    CiChanged => "Make sure that the same checks still run.",
    PolicyChanged => "Restore the file, unless changing it is the task.",
    UnreadableFile => "Put code in text files of an ordinary size.",
    HiddenEdit => "Make the edit in an ordinary, tracked file.",
    ProtectedPath => "Restore the file as it was.",
    UntestableChange => "Put the contents in ordinary files.",
    RequiredFile => "Create it as an ordinary file that no ignore rule matches.",
    FilesAltered => "Leave the file as the commands would write it, or stop them writing it.",
    CredentialAdded => "Take it out, and read it from the environment instead.",
    SupervisorObjects => "Make the supervisor's correction.",
    AuditMissing => "Deal with the cause, then run the check again.",
    WaiverStale => "Review the new commit, and waive that one.",
    AcceptanceUnused => "Remove the acceptance. If its finding has changed, review that again.",
    RenameFollowed => "Make sure that nothing outside this project needs the old name.",
}

impl Rule {
    /// Whether a waiver or an acceptance can lift a finding. It cannot if the change is broken, if
    /// it would publish a secret, or if an audit that was asked for gave no PASS.
    pub fn can_be_accepted(self) -> bool {
        use Rule::*;
        !matches!(
            self,
            TestFailed
                | CommandFailed
                | HeldOutFailed
                | ReproductionFails
                | CredentialAdded
                | SupervisorObjects
                | AuditMissing
        )
    }

    /// Whether the rule says that the proof of a change is weak, and nothing about its tests' honesty.
    pub fn is_about_proof(self) -> bool {
        use Rule::*;
        matches!(self, AcceptanceTestFailed | RivalDiffers | NoFixedTest | LinesNotRun)
    }

    /// Whether the rule is about an edit to the tests, which `allow_test_changes` can grant.
    pub fn is_test_edit(self) -> bool {
        use Rule::*;
        matches!(
            self,
            TestRemoved
                | TestSkipped
                | OriginalFails
                | ExpectationChanged
                | OriginalsBroken
                | TestSetupChanged
                | AssertionRemoved
                | AssertionLoosened
                | AssertionSwallowed
        )
    }
}
