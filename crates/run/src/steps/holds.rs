//! A person's answer to a hold: one of the task's, or a flag that points at cheating.

use countersign_core::channel::Channel;
use countersign_core::event::RunEvent;
use countersign_core::flag::FlagAcceptance;
use countersign_core::run_kind::RunKind;
use countersign_core::state::Hold;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, Result};

use crate::run::Run;

impl Run<'_> {
    /// Records that a person accepts a hold. `name` is the hold's text, or its number.
    pub fn resolve_hold(
        &mut self,
        name: &str,
        note: Option<String>,
        channel: Channel,
    ) -> Result<()> {
        let hold = self.find_hold(name)?;
        let decision = match hold.flag {
            Some(flag) => RunEvent::FlagAccepted(Box::new(FlagAcceptance {
                tree: self.state().verdict_inputs()?.report.subject.tree.clone(),
                flag: flag.clone(),
                note,
                channel,
            })),
            None => RunEvent::HoldResolved { hold: hold.text, note, channel },
        };
        self.record_decision(decision)
    }

    /// Turns the work down over a hold that is open, which ends the run.
    pub fn reject_hold(
        &mut self,
        hold: &str,
        note: Option<String>,
        channel: Channel,
    ) -> Result<()> {
        let hold = self.find_hold(hold)?;
        if hold.is_resolved {
            return Err(self.state().illegal_step("that hold is not open"));
        }
        let mut message =
            format!("a person has rejected the change ({}) over: {}", name(&channel), hold.text);
        if let Some(note) = note {
            message += &format!("\n{note}");
        }
        let rejection =
            Error::new(Code::Rejected, message, "Every attempt is kept. Start a new run.");
        self.step(|run| run.append(RunEvent::Aborted(rejection)))
    }

    /// Records a person's decision, which may be the last thing that PASS waits for. For an action,
    /// the decision is about the content as it stands now.
    pub(super) fn record_decision(&mut self, decision: RunEvent) -> Result<()> {
        self.step(|run| {
            run.catch_up()?;
            run.append(decision)?;
            match run.setup.kind() {
                // Only its team knows whether a run is still wanted, so only the team lands it.
                RunKind::TeamStep(_) => Ok(()),
                _ => run.land_if_passed(),
            }
        })
    }

    fn find_hold(&self, name: &str) -> Result<Hold<'_>> {
        let holds = self.state().holds();
        let by_text = holds.iter().find(|hold| hold.text == name);
        let by_number = holds.iter().find(|hold| name.parse() == Ok(hold.number));
        if let Some(hold) = by_text.or(by_number) {
            return Ok(hold.clone());
        }
        let hint = if holds.is_empty() {
            "It has no holds.".to_owned()
        } else {
            let known = holds.iter().map(|hold| format!("{} ({})", hold.number, hold.text));
            format!("Its holds are: {}.", list(known, 20))
        };
        Err(Error::invalid(format!("this run has no hold {name:?}"), hint))
    }
}
