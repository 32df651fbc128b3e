//! `sign`: a person's verdict, in the same form as a model's.

use std::fs;

use countersign_core::contract::Criterion;
use countersign_core::correction::Correction;
use countersign_core::packet::{Audit, AuditReply, CriterionAnswer, Decision, FlagAnswer};
use countersign_core::{Code, Digest, Error, IoContext, Result};
use countersign_session::input::read_input;

use super::steps::take_step;
use crate::args::{SignArgs, VerdictArg};
use crate::config::Config;
use crate::output::CommandOutput;
use crate::terminal::print::channel;

pub(crate) fn sign(config: &Config, args: &SignArgs) -> Result<CommandOutput> {
    let reply_in_file = match &args.verdict_file {
        Some(file) => Some(read_input::<AuditReply>(file, &config.session.environment.limits)?.0),
        None => None,
    };
    take_step(config, args.which.name(), |run| {
        let mut reply = match reply_in_file {
            Some(reply) => reply,
            None => reply_from_options(args, &run.state().contract()?.document.criteria)?,
        };
        reply.attempt = merge_option("attempt", reply.attempt, args.attempt)?;
        reply.tree = merge_option("tree", reply.tree, args.tree.clone())?;
        reply.supervisor = merge_option("supervisor", reply.supervisor, args.supervisor.clone())?;
        // The receipt is for the bytes that were opened, whatever the file is called.
        for file in &args.viewed {
            reply.viewed.push(Digest::of(fs::read(file).at("read", file)?));
        }
        run.sign(reply, channel())
    })
}

/// Takes a value from the verdict file or from the option of the same name. They must not differ.
fn merge_option<T: PartialEq>(
    name: &str,
    in_file: Option<T>,
    option: Option<T>,
) -> Result<Option<T>> {
    if in_file.is_some() && option.is_some() && in_file != option {
        let message = format!("--{name} differs from the verdict file's `{name}`");
        return Err(Error::new(Code::VerdictRefused, message, "Correct one of the two."));
    }
    Ok(in_file.or(option))
}

fn usage_error(message: &str) -> Error {
    Error::new(Code::Usage, message, "See `countersign help sign`.")
}

fn reply_from_options(args: &SignArgs, criteria: &[Criterion]) -> Result<AuditReply> {
    let verdict = match args.verdict {
        Some(VerdictArg::Pass) => Decision::Pass,
        Some(VerdictArg::Revise) => Decision::Revise,
        Some(VerdictArg::Blocked) => Decision::Blocked,
        None => return Err(usage_error("there is no --verdict")),
    };
    let mut answers = Vec::new();
    if verdict == Decision::Pass {
        let why = args.note.as_deref().unwrap_or("The person who signed attests to it.");
        for criterion in criteria {
            answers.push(CriterionAnswer { id: criterion.id.clone(), met: true, why: why.into() });
        }
    }
    let mut flags = Vec::new();
    for justification in &args.justify {
        let Some((id, why)) = justification.split_once('=') else {
            return Err(usage_error("--justify takes ID=WHY"));
        };
        flags.push(FlagAnswer { id: id.to_owned(), justified: true, why: why.to_owned() });
    }
    let audit = Audit {
        verdict,
        criteria: answers,
        flags,
        evidence_refs: args.evidence_ref.clone(),
        findings: findings_from_options(args),
        blocker: args.blocker.clone(),
        warning: None,
    };
    Ok(AuditReply {
        audit,
        run: None,
        attempt: None,
        tree: None,
        supervisor: None,
        viewed: Vec::new(),
    })
}

/// Pairs up the four options of a finding by position. A part that is left out stays empty, and
/// the verdict is then refused with its name.
fn findings_from_options(args: &SignArgs) -> Vec<Correction> {
    let parts = [&args.gate, &args.artifact, &args.evidence, &args.correction];
    let count = parts.iter().map(|values| values.len()).max().unwrap_or(0);
    let mut findings = Vec::new();
    for index in 0..count {
        let [gate, artifact, evidence, correction] =
            parts.map(|values| values.get(index).cloned().unwrap_or_default());
        findings.push(Correction { gate, artifact, evidence, correction, ..Correction::default() });
    }
    findings
}
