//! The eight things that every recipient is told.

use std::path::PathBuf;

use countersign_core::adapter::Tools;
use countersign_core::packet::Finding;
use countersign_core::registry::Model;
use countersign_core::team::{Handoff, Input, TeamRole};
use countersign_core::text::{excerpt, list, shorten};
use countersign_core::{BlobStore, Result};

use super::Team;
use super::fit::Topic;
use super::order::WorkItem;
use super::ran::StepResult;
use super::record::TeamHistory;

const MAX_FINDINGS: usize = 20;
const MAX_PATHS: usize = 100;

pub(super) fn in_words<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let lines = findings.into_iter().take(MAX_FINDINGS).map(|it| {
        format!(
            "{}: {}\n{}\n",
            it.artifact,
            excerpt(&it.evidence, 2000),
            shorten(&it.correction, 1000)
        )
    });
    lines.collect()
}

impl Team<'_> {
    /// For whoever checks. It holds none of a builder's words.
    pub(super) fn handoff(&self, order: &WorkItem, recipient: &Model) -> Result<Handoff> {
        let (plan, task) = (&self.charter.plan, &order.task);
        let owner = plan.owner.as_deref().unwrap_or("the user");
        let mut constraints: Vec<_> =
            plan.prohibited.iter().map(|it| format!("Prohibited: {it}.")).collect();
        if !task.terms.protect.is_empty() {
            constraints.push(format!("Protected: {}.", list(&task.terms.protect, 20)));
        }
        constraints.push(format!(
            "Merging, deploying, publishing, spending and messaging are for {owner}."
        ));
        let assumed = self
            .charter
            .plan_gate
            .iter()
            .filter(|it| it.topic == Topic::Assumption && !it.verified);
        let assumed = assumed.map(|row| format!("Assumed, not verified: {}", row.text));
        let focus = task.plan.as_ref().filter(|it| order.finished.is_some() && !it.is_empty());
        Ok(Handoff {
            goal: plan.goal.clone(),
            acceptance_criteria: task.criteria.clone(),
            inputs: self.inputs(order, recipient, order.finished.is_none())?,
            write_scope: Vec::new(),
            constraints,
            output_contract: match order.duty {
                TeamRole::Builder => "A verdict on this step alone.".to_owned(),
                TeamRole::Verifier => "The final verdict, on all of the work together.".to_owned(),
                _ => format!(
                    "A verdict, with evidence for each objection. {}",
                    focus.map_or("", |it| it)
                )
                .trim()
                .to_owned(),
            },
            validation: task.terms.checks().map(ToString::to_string).collect(),
            known_uncertainties: assumed
                .chain(plan.risks.iter().map(|it| format!("Risk: {}", it.text())))
                .collect(),
        })
    }

    /// `failed` is the last run of this order that came to nothing.
    pub(super) fn handoff_to_build(
        &self,
        order: &WorkItem,
        worker: &Model,
        failed: Option<&StepResult>,
    ) -> Result<Handoff> {
        let (mut handoff, terms) = (self.handoff(order, worker)?, &order.task.terms);
        handoff.write_scope =
            if terms.allow.is_empty() { vec!["**".into()] } else { terms.allow.clone() };
        handoff.output_contract = "Changed files in the write scope.".to_owned();
        if !terms.required_files.is_empty() {
            let files = list(terms.required_files.iter().map(|it| it.display()), 20);
            handoff.output_contract += &format!(" These must exist: {files}.");
        }
        let known = &mut handoff.known_uncertainties;
        if !order.must_mend {
            known.push("Tests that fail before you begin may be another step's to mend.".into());
        }
        known.extend(failed.map(|ran| {
            let why = shorten(&ran.obstacle().message, 1000);
            format!(
                "An earlier try at this step failed, and you start afresh: {why}\n{}",
                in_words(&ran.findings)
            )
        }));
        let book = self.book();
        known.extend(
            TeamHistory(&book)
                .directions()
                .flat_map(|it| &it.note)
                .filter(|_| {
                    !self.charter.plan.has_local_part() || self.inventory.is_local(&worker.id)
                })
                .map(|it| format!("From the user: {it}")),
        );
        Ok(handoff)
    }

    /// A model that cannot open files gets their contents, within half of what it can take.
    fn inputs(
        &self,
        order: &WorkItem,
        recipient: &Model,
        with_patches: bool,
    ) -> Result<Vec<Input>> {
        let count = order.inputs.len() + order.earlier.len();
        let room = self.session.models().diff_part_bytes(recipient) / 2 / count.max(1);
        let (is_chat_api, secrets) =
            (recipient.adapter.has_tools(Tools::Editor), &self.session.environment.host.secrets);
        let show =
            |bytes: Vec<u8>| excerpt(&secrets.redact(&String::from_utf8_lossy(&bytes)), room);
        let mut inputs = Vec::new();
        for path in &order.inputs {
            let tree = order.finished.as_ref().unwrap_or(&order.start);
            let content =
                if is_chat_api { self.stores.store().contents_of(tree, path)? } else { None };
            inputs.push(Input {
                what: "a source".into(),
                paths: vec![path.clone()],
                content: content.map(show),
            });
        }
        for ran in &order.earlier {
            let patch = ran.patch.as_ref().filter(|_| is_chat_api && with_patches);
            inputs.push(Input {
                what: format!("the work of the step {}", ran.step),
                paths: ran.files.iter().take(MAX_PATHS).map(PathBuf::from).collect(),
                content: patch.map(|it| self.book().get(&it.sha256)).transpose()?.map(show),
            });
        }
        let found = order.found.iter().map(|text| Input {
            what: "what was found".into(),
            paths: Vec::new(),
            content: Some(text.clone()),
        });
        Ok(inputs.into_iter().chain(found).collect())
    }
}
