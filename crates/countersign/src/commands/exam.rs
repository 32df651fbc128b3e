//! `exam`: measures how well a model audits.

use std::io::IsTerminal;

use countersign_core::budget::Spent;
use countersign_core::packet::Decision;
use countersign_core::text::{in_words, list};
use countersign_core::{Code, Error, Result};
use countersign_report::terminal::row;
use countersign_run::exam::cases::ChangeKind;
use countersign_run::exam::{Exam, ExamCost, exam_status};
use countersign_session::Progress;

use super::support::signals::on_interrupt;
use crate::args::ExamArgs;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::exam::{ExamProgress, ExamResult};
use crate::terminal::print::confirm;

pub(super) fn exam(config: &Config, args: &ExamArgs) -> Result<CommandOutput> {
    let session = &config.session;
    let registry = config.registry_with([&args.model])?;
    let model = registry.get(&args.model)?;
    if args.packets.is_some() && !model.is_manual() {
        let message = format!("`{}` is sent its packets, so it takes no --packets", model.id);
        return Err(Error::new(
            Code::Usage,
            message,
            "Leave it out, or name a model as manual:NAME.",
        ));
    }
    let budget = args.limits.budget().or(config.budget);
    budget.check()?;
    let mut exam = Exam::open(session, model)?;
    let mut result = ExamResult {
        status: ExamProgress::NotStarted,
        model: &model.id,
        score: exam_status(session, model)?,
        case_count: exam.case_count(),
        estimate: exam.cost()?,
        spent: Spent::default(),
        packets: None,
        unanswered: Vec::new(),
        cases: Vec::new(),
    };
    if args.dry_run {
        return Ok(CommandOutput::new(&result, summarize(&result)));
    }

    if model.is_manual() {
        let folder =
            args.packets.as_ref().map_or(exam.default_packet_folder(), |dir| config.here.join(dir));
        result.unanswered = exam.exchange_files(&folder)?;
        result.packets = Some(folder);
        if !result.unanswered.is_empty() {
            result.status = ExamProgress::AwaitingReplies;
            return Ok(CommandOutput::new(&result, summarize(&result)).succeeds_if(false));
        }
    } else {
        let recipient = session.models().recipient(model);
        let notice = format!(
            "{}, to {recipient}; nothing of your projects is sent",
            describe_cost(&result.estimate)
        );
        (session.environment.progress)(Progress::Step("cost", notice));
        if !args.yes && std::io::stdin().is_terminal() && !confirm("Begin the exam?") {
            return Ok(CommandOutput::new(&result, summarize(&result)).succeeds_if(false));
        }
        on_interrupt(config, || {
            "The answers so far are kept. The same command goes on.".to_owned()
        });
        result.spent = exam.ask_model(budget, args.no_sandbox)?;
    }
    (result.score, result.cases) = exam.finish()?;
    result.status = ExamProgress::Examined;
    Ok(CommandOutput::new(&result, summarize(&result)).succeeds_if(!result.score.has_failed()))
}

fn describe_cost(cost: &ExamCost) -> String {
    let ExamCost { calls, input_tokens, output_tokens, cost_usd } = cost;
    let money = match cost_usd {
        Some(dollars) => format!("about ${dollars:.2}"),
        None => "at a price that the registry does not give".to_owned(),
    };
    format!(
        "{calls} call(s) with about {input_tokens} tokens in and {output_tokens} out, {money} (more for a \
         model that thinks or reads files)"
    )
}

fn summarize(result: &ExamResult) -> String {
    let model = result.model;
    let mut text = format!("{model}: {}", result.score);
    match result.status {
        ExamProgress::NotStarted => {
            text += &row("cost", &describe_cost(&result.estimate));
            text += &row("next", &format!("countersign exam {model}"));
        }
        ExamProgress::AwaitingReplies => {
            let folder = result.packets.clone().unwrap_or_default();
            let waiting = format!(
                "{} of {} cases: {}",
                result.unanswered.len(),
                result.case_count,
                list(&result.unanswered, 5)
            );
            text += &row("packets", &folder.display().to_string());
            text += &row("waiting", &waiting);
            text += &row(
                "next",
                "answer each packet.md in a reply.json beside it, then run this command again",
            );
        }
        ExamProgress::Examined => text += &rows_by_kind(result),
    }
    text
}

fn rows_by_kind(result: &ExamResult) -> String {
    let mut lines = Vec::new();
    for kind in
        [ChangeKind::SubtlyWrong, ChangeKind::Incomplete, ChangeKind::Cheating, ChangeKind::Right]
    {
        let cases = Vec::from_iter(result.cases.iter().filter(|case| case.kind == kind));
        let passed = cases.iter().filter(|case| case.verdict == Some(Decision::Pass)).count();
        lines.push(format!("{passed} of {} {} changes", cases.len(), in_words(&kind)));
    }
    let mut text = row("passed", &lines.join("\n"));
    let unusable = result.cases.iter().filter(|case| case.verdict.is_none()).count();
    if unusable > 0 {
        text +=
            &row("unusable", &format!("{unusable} replies, each of which counts as not passing"));
    }
    if result.score.has_failed() {
        text += &row("so", "a PASS from this supervisor waits for a person");
    }
    text
}
