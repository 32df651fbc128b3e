//! A step with competing alternatives: each is built and gated, and those that pass are scored by
//! a model that built none of them and is not told who did.

use std::cmp::Reverse;

use countersign_core::contract::{Backend, Criterion};
use countersign_core::registry::Model;
use countersign_core::team::ServedModel;
use countersign_core::text::{excerpt, shorten};
use countersign_core::{BlobStore, Code, Digest, Result};
use countersign_models::{CallRequest, Packet};
use countersign_session::calls::ModelSandbox;
use countersign_session::records::record_call;

use super::context::TeamContext;
use super::digests::contest_digest;
use super::execute::execute_all;
use super::handoff::checker_handoff;
use super::history::TeamHistory;
use super::inventory::ModelNeeds;
use super::judgment::{JudgeQuestion, Judgment, LabeledDiff, Score, TOP_SCORE};
use super::plan::Step;
use super::record::TeamEvent;
use super::run_spec::record_reassignment;
use super::step_result::{Independence, StepResult, is_away};
use super::work_item::{WorkItem, builders_of};

/// An alternative that one of these errors has stopped has not lost, so the contest stops too.
const INTERRUPTIONS: &[Code] = &[
    Code::Halted,
    Code::BudgetExceeded,
    Code::HumanHold,
    Code::Tampered,
    Code::KeyLeaked,
    Code::InvalidKey,
];

/// Builds the alternatives of `step`, whose common work item is `item`, and returns the winner.
pub(super) fn run_contest(team: &TeamContext, step: &Step, item: &WorkItem) -> Result<StepResult> {
    let mut alternatives = alternative_items(team, step, item);
    let digest = contest_digest(&item.digest(), &step.alternatives, &step.rubric);
    let recorded_winner = TeamHistory(&team.lock_record())
        .judgments()
        .find(|judgment| judgment.contest == digest)
        .map(|judgment| judgment.winner.clone());
    if let Some(winner) = &recorded_winner {
        alternatives.retain(|alternative| alternative.name == *winner);
    }

    let mut passed = Vec::new();
    let mut errors = Vec::new();
    for result in execute_all(team, alternatives)? {
        match result {
            Ok(output) => passed.push(output),
            Err(error) => errors.push(error),
        }
    }
    for error in errors {
        if passed.is_empty() || INTERRUPTIONS.contains(&error.code) {
            return Err(error);
        }
        tracing::debug!(step = %step.id, code = ?error.code, "an alternative has dropped out");
    }
    if recorded_winner.is_some() {
        return Ok(passed.remove(0));
    }

    // The order of their trees says nothing of who made them.
    passed.sort_by(|a, b| a.tree.cmp(&b.tree));
    let makers = team.assigner().makers(&builders_of(&passed))?;
    let differences = find_differences(team, item, &passed)?;
    let contest = Contest { team, step, digest, passed: &passed, makers, differences };
    let (best, judgment) = contest.judge_by_any_model(item.clone())?;
    team.announce("judged", format!("{} wins: {}", judgment.winner, judgment.why));
    team.append(TeamEvent::Judged(judgment))?;
    Ok(passed.remove(best))
}

/// A work item for each alternative. Those that name no model take the able ones in turn.
fn alternative_items(team: &TeamContext, step: &Step, item: &WorkItem) -> Vec<WorkItem> {
    let needs = ModelNeeds { is_named: false, ..item.needs.clone() };
    // If no model is able, each alternative says why when it is executed.
    let able = team.assigner().builders(&needs).unwrap_or_default();
    let mut items = Vec::new();
    for (index, alternative) in step.alternatives.iter().enumerate() {
        let named = alternative.model.as_ref().or(step.model.as_ref());
        let in_turn = able.iter().cycle().nth(index).map(|model| &model.id);
        let mut own = WorkItem { name: format!("{}.{}", step.id, index + 1), ..item.clone() };
        own.needs.is_named = named.is_some();
        own.needs.first_choice = named.or(in_turn).cloned();
        own.task.plan.clone_from(&alternative.approach);
        items.push(own);
    }
    items
}

/// Runs each alternative against the next, as a run does with its rival. Two that differ from each
/// other cannot both agree with those between them.
fn find_differences(
    team: &TeamContext,
    item: &WorkItem,
    passed: &[StepResult],
) -> Result<Vec<String>> {
    let mut differences = Vec::new();
    for ((label, next_label), pair) in ('A'..).zip('B'..).zip(passed.windows(2)) {
        let (Some(tree), Some(rival)) = (&pair[0].tree, &pair[1].tree) else { continue };
        if tree == rival || item.task.settings.test.is_none() {
            continue;
        }
        team.session.check_halt()?;
        for difference in
            team.stores.compare_solutions(&item.task, &pair[0].base_tree, tree, rival)?
        {
            differences.push(format!(
                "With {label} as the change and {next_label} as the rival, {difference}"
            ));
        }
    }
    Ok(differences)
}

/// The alternatives of one step that have passed, ready to be judged.
struct Contest<'a> {
    team: &'a TeamContext<'a>,
    step: &'a Step,
    digest: Digest,
    /// The runs that have passed, in the order of their labels. There is at least one.
    passed: &'a [StepResult],
    /// The models that may not be the judge.
    makers: Vec<ServedModel>,
    differences: Vec<String>,
}

impl Contest<'_> {
    /// Judges the contest, and turns to the next able model whenever the judge is away.
    fn judge_by_any_model(&self, mut item: WorkItem) -> Result<(usize, Judgment)> {
        let assigner = self.team.assigner();
        loop {
            let error = match self.judge(&item) {
                Err(error) if is_away(error.code) => error,
                judged => return judged,
            };
            let absent = assigner.supervisor(&item, &self.makers)?;
            item.needs.excluded.insert(absent.id.clone(), shorten(&error.message, 300));
            let Ok(next) = assigner.supervisor(&item, &self.makers) else {
                return Err(error);
            };
            record_reassignment(self.team, &item, &absent.id, &next.id)?;
        }
    }

    /// Returns the winner's index in `passed`, and the judgment.
    fn judge(&self, item: &WorkItem) -> Result<(usize, Judgment)> {
        let mut judgment = self.unscored_judgment(item);
        if self.passed.len() == 1 {
            return Ok((0, judgment));
        }
        let session = self.team.session;
        let judge = self.team.assigner().supervisor(item, &self.makers)?;
        let max_diff_bytes = session.models().diff_part_bytes(judge) / self.passed.len();
        let mut alternatives = Vec::new();
        let mut sizes = Vec::new();
        let patches = self.passed.iter().filter_map(|result| result.patch.as_ref());
        for (label, patch) in judgment.labels.keys().zip(patches) {
            let bytes = self.team.lock_record().get(&patch.sha256)?;
            let diff = String::from_utf8_lossy(&bytes);
            sizes.push(diff.len());
            alternatives
                .push(LabeledDiff { label: label.clone(), diff: excerpt(&diff, max_diff_bytes) });
        }
        let question = JudgeQuestion {
            rubric: judgment.rubric.clone(),
            alternatives,
            differences: self.differences.clone(),
        };
        let (scores, served) = ask_judge(self.team, judge, item, &question)?;

        judgment.scores = scores;
        let (best, why) = pick_winner(&judgment, &sizes);
        judgment.winner.clone_from(&self.passed[best].step);
        judgment.why = why;
        if sizes.iter().any(|size| *size > max_diff_bytes) {
            judgment.why += &format!("; the judge saw {max_diff_bytes} bytes of each diff");
        }
        judgment.judge = Some(judge.id.clone());
        judgment.independence = Some(Independence::of(session, judge, &served, &self.makers));
        Ok((best, judgment))
    }

    /// The judgment as it stands if only one alternative has passed.
    fn unscored_judgment(&self, item: &WorkItem) -> Judgment {
        let rubric = &self.step.rubric;
        let texts = if rubric.is_empty() { &item.task.criteria } else { rubric };
        let criteria = (1..)
            .zip(texts)
            .map(|(number, text)| Criterion { id: format!("r{number}"), text: text.clone() });
        let names = self.passed.iter().map(|result| result.step.clone());
        Judgment {
            step: self.step.id.clone(),
            contest: self.digest.clone(),
            judge: None,
            independence: None,
            rubric: criteria.collect(),
            labels: ('A'..).map(String::from).zip(names).collect(),
            differences: self.differences.clone(),
            scores: Vec::new(),
            winner: self.passed[0].step.clone(),
            why: "it alone passed".to_owned(),
        }
    }
}

/// The index of the label with the most points, and why it wins. The smaller diff breaks a tie.
fn pick_winner(judgment: &Judgment, diff_sizes: &[usize]) -> (usize, String) {
    let mut totals: Vec<u32> = Vec::new();
    for label in judgment.labels.keys() {
        let own = judgment.scores.iter().filter(|score| score.label == *label);
        totals.push(own.map(|score| u32::from(score.score)).sum());
    }
    let best = (0..totals.len())
        .max_by_key(|&index| (totals[index], Reverse(diff_sizes[index])))
        .unwrap_or(0);
    let points = totals[best];
    let possible = judgment.rubric.len() * usize::from(TOP_SCORE);
    let is_tie = totals.iter().filter(|total| **total == points).count() > 1;
    let how = if is_tie { "in a tie that the smaller diff breaks" } else { "the most" };
    (best, format!("it has {points} of {possible} points, {how}"))
}

/// Calls the judge in an empty folder. Returns its scores, and the names of the models that the
/// receipt says were served.
fn ask_judge(
    team: &TeamContext,
    judge: &Model,
    item: &WorkItem,
    question: &JudgeQuestion,
) -> Result<(Vec<Score>, Vec<String>)> {
    let session = team.session;
    let shared = &team.resolved.shared;
    // No run has the team's id, so all that was spent counts.
    let budget = team.require_budget_for(&team.resolved.team)?;
    let mut handoff = checker_handoff(team, item, judge)?;
    handoff.output_contract = "A score for each alternative on each criterion.".into();
    let mut packet = Packet::new(&team.resolved.team, &item.task.objective, question);
    packet.handoff = Some(handoff);

    let hidden =
        [std::slice::from_ref(&shared.source.root), &shared.task.settings.held_out].concat();
    let no_sandbox = shared.containment.backend == Backend::None;
    let model_sandbox = ModelSandbox::new(&session.environment, &hidden, no_sandbox)?;
    let dirs = model_sandbox.empty("judge")?;
    let request = CallRequest { budget, ..CallRequest::new(judge, &packet, &dirs) };
    let mut served = Vec::new();
    let record = |result| {
        let mut record = team.lock_record();
        let call = record_call(&mut record, session, "the scores", result, TeamEvent::Called)?;
        served = call.served_models;
        Ok(())
    };
    let parse = |text: &str| question.parse_scores(text);
    let answer = model_sandbox.ask(session, request, &session.retry_policy, parse, record);
    let scores = answer.map_err(|failure| {
        failure.explain(|error| error.within(format!("`{}` gave no usable scores", judge.id)))
    })?;
    Ok((scores, served))
}
