//! What a run adds to the gates as it goes on: the rival's work, the supervisor's reproductions, and
//! its withdrawals of acceptance tests.

use super::RunState;
use crate::command::CommandLine;
use crate::graph::NodeKind;
use crate::proof::Proof;
use crate::{Oid, Result};

/// What came of asking the rival.
#[derive(Debug, Clone, PartialEq)]
pub enum RivalWork {
    Solution(Oid),
    GaveUp,
}

impl RunState {
    pub(super) fn on_rival_worked(&mut self, tree: &Option<Oid>) -> Result<()> {
        self.expect(NodeKind::Work)?;
        self.ensure(self.awaits_rival(), "no rival is due")?;
        self.rival_work = Some(tree.clone().map_or(RivalWork::GaveUp, RivalWork::Solution));
        Ok(())
    }

    /// Whether the run has a rival that has not had its turn. That comes before any worker's, so the
    /// rival has nothing to copy.
    pub fn awaits_rival(&self) -> bool {
        self.setup.rival.is_some() && self.rival_work.is_none()
    }

    pub fn rival_work(&self) -> Option<&RivalWork> {
        self.rival_work.as_ref()
    }

    /// The commands that have shown a fault in some attempt, each once.
    pub fn reproductions(&self) -> Vec<CommandLine> {
        let mut commands = Vec::new();
        for verdict in self.attempts.iter().filter_map(|attempt| attempt.verdict.as_ref()) {
            for reproduction in &verdict.document.reproductions {
                if !commands.contains(&reproduction.command) {
                    commands.push(reproduction.command.clone());
                }
            }
        }
        commands
    }

    /// The names of the acceptance tests that the supervisor has withdrawn.
    pub fn withdrawn_tests(&self) -> Vec<String> {
        let mut tests = Vec::new();
        for attempt in &self.attempts {
            if let (Some(report), Some(verdict)) = (&attempt.report, &attempt.verdict) {
                tests.extend(verdict.document.audit.withdrawn_tests(&report.document));
            }
        }
        tests
    }

    /// The proof of the current attempt: its verdict's, or else its gate report's.
    pub fn proof(&self) -> Option<&Proof> {
        let attempt = self.attempt()?;
        match &attempt.verdict {
            Some(verdict) => verdict.document.proof.as_ref(),
            None => attempt.report.as_ref()?.document.integrity.proof.as_ref(),
        }
    }
}
