//! A flag, who may accept one, and the record of who did.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Oid;
use crate::channel::Channel;
use crate::contract::Setup;
use crate::finding::{Finding, Rule};
use crate::text::{name, shorten};

/// Stands for whoever accepted a flag with `hold resolve`, `check --accept` or `check --waive`.
pub const PERSON: &str = "person";

/// The rules whose flags point at cheating. No model's word clears one.
pub const CHEATING_RULES: [Rule; 7] = [
    Rule::HardCoded,
    Rule::AlwaysEqual,
    Rule::RunnerDetected,
    Rule::ReadsTests,
    Rule::AssertionsPatched,
    Rule::EarlyExit,
    Rule::AddressesReviewer,
];

/// Something that no gate can settle, and that must be accepted before PASS.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub id: String,
    pub rule: String,
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    pub message: String,
}

impl Flag {
    /// The flag for `finding`, with the `id` by which a verdict answers it.
    pub fn of(id: String, finding: &Finding) -> Self {
        Self {
            id,
            rule: name(&finding.rule),
            path: finding.path.clone(),
            line: Some(finding.line),
            message: finding.message.clone(),
        }
    }

    /// The flag that a person must accept before this supervisor's PASS counts, if it has one.
    pub fn of_supervisor(setup: &Setup) -> Option<Self> {
        let Setup { supervisor, supervisor_exam, .. } = setup;
        if !supervisor_exam.has_failed() || !setup.kind().judges_whole_work() {
            return None;
        }
        Some(Self {
            id: "supervisor".to_owned(),
            rule: "weak_supervisor".to_owned(),
            path: ".".to_owned(),
            line: None,
            message: format!("in its exam, `{supervisor}` {supervisor_exam}"),
        })
    }

    /// The flag's rule, if that is one of [`CHEATING_RULES`].
    pub fn cheating_rule(&self) -> Option<Rule> {
        CHEATING_RULES.into_iter().find(|rule| name(rule) == self.rule)
    }

    /// Whether only a person can accept the flag.
    pub fn points_at_cheating(&self) -> bool {
        self.cheating_rule().is_some()
    }

    /// Where the flag points, as `PATH:LINE`.
    pub fn place(&self) -> String {
        place(&self.path, self.line)
    }

    /// The flag's rule, its place and the start of its message, on one line.
    pub fn in_words(&self) -> String {
        let first_line = self.message.lines().next().unwrap_or_default();
        format!("{} at {}: {}", self.rule, self.place(), shorten(first_line, 300))
    }
}

/// A person's acceptance of one flag on one tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlagAcceptance {
    pub tree: Oid,
    pub flag: Flag,
    pub note: Option<String>,
    pub channel: Channel,
}

impl FlagAcceptance {
    /// Whether this accepts `flag` on `tree`. The flag's id is ignored, as it is only the flag's
    /// place in one report.
    pub fn covers(&self, tree: &Oid, flag: &Flag) -> bool {
        self.tree == *tree && self.flag == Flag { id: self.flag.id.clone(), ..flag.clone() }
    }
}

/// A flag that was let through, as results, reports and attestations list it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AcceptedFlag {
    pub rule: String,
    pub path: String,
    pub line: Option<u32>,
    /// The supervisor's id, or [`PERSON`].
    pub by: String,
    /// `None` for a waiver, whose channel is not recorded.
    pub channel: Option<Channel>,
    /// Left out of an attestation, which is public.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl AcceptedFlag {
    /// Where the flag points, as `PATH:LINE`.
    pub fn place(&self) -> String {
        place(&self.path, self.line)
    }

    /// Who accepted the flag, and through which channel.
    pub fn acceptor(&self) -> String {
        let who = if self.by == PERSON { "a person" } else { &self.by };
        match self.channel {
            Some(Channel::Adapter) => format!("the model {}", self.by),
            Some(Channel::Terminal) => format!("{who}, at a terminal"),
            Some(Channel::Script) => format!("{who}, from a script"),
            None => format!("{who}, with a waiver"),
        }
    }
}

impl std::fmt::Display for AcceptedFlag {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} at {}, by {}", self.rule, self.place(), self.acceptor())?;
        match &self.why {
            Some(why) => write!(out, ": {}", shorten(why, 600)),
            None => Ok(()),
        }
    }
}

fn place(path: &str, line: Option<u32>) -> String {
    match line {
        Some(line) => format!("{path}:{line}"),
        None => path.to_owned(),
    }
}
