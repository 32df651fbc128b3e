//! `sign`: a person's verdict, in the same form as a model's.

use countersign_core::contract::Criterion;
use countersign_core::packet::{Audit, AuditReply, CriterionAnswer, Decision, Finding, FlagAnswer};
use countersign_core::{Code, Digest, Error, IoContext, Result};
use countersign_session::input::read_input;

use super::steps::{channel, take};
use crate::args::{Sign, Verdict};
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn sign(config: &Config, args: &Sign) -> Result<Outcome> {
    let from_file = args
        .verdict_file
        .as_ref()
        .map(|file| read_input::<AuditReply>(file, &config.session.environment.limits));
    let from_file = from_file.transpose()?;
    take(config, args.which.name(), |run| {
        let mut reply = match from_file {
            Some((reply, _)) => reply,
            None => {
                let audit = from_options(args, &run.state().contract()?.document.criteria)?;
                AuditReply {
                    audit,
                    run: None,
                    attempt: None,
                    tree: None,
                    supervisor: None,
                    viewed: Vec::new(),
                }
            }
        };
        reply.attempt = agreed("attempt", reply.attempt, &args.attempt)?;
        reply.tree = agreed("tree", reply.tree, &args.tree)?;
        reply.supervisor = agreed("supervisor", reply.supervisor, &args.supervisor)?;
        // The receipt is for the bytes that were opened, whatever the file is called.
        for file in &args.viewed {
            reply.viewed.push(Digest::of(std::fs::read(file).at("read", file)?));
        }
        run.sign(reply, channel())
    })
}

fn agreed<T: Clone + PartialEq>(
    name: &str,
    in_file: Option<T>,
    option: &Option<T>,
) -> Result<Option<T>> {
    if in_file.is_some() && option.is_some() && in_file != *option {
        let message = format!("--{name} differs from the verdict file's `{name}`");
        return Err(Error::new(Code::VerdictRefused, message, "Correct one of the two."));
    }
    Ok(in_file.or(option.clone()))
}

fn from_options(args: &Sign, criteria: &[Criterion]) -> Result<Audit> {
    let usage = |message: &str| Error::new(Code::Usage, message, "See `countersign help sign`.");
    let verdict = match args.verdict.ok_or_else(|| usage("there is no --verdict"))? {
        Verdict::Pass => Decision::Pass,
        Verdict::Revise => Decision::Revise,
        Verdict::Blocked => Decision::Blocked,
    };
    let why = args.note.as_deref().unwrap_or("The person who signed attests to it.");
    let attested = criteria.iter().filter(|_| verdict == Decision::Pass);
    let flags = args.justify.iter().map(|answer| {
        let (id, why) = answer.split_once('=').ok_or_else(|| usage("--justify takes ID=WHY"))?;
        Ok(FlagAnswer { id: id.to_owned(), justified: true, why: why.to_owned() })
    });
    // A part that is left out stays empty, and the verdict is refused with its name.
    let parts = [&args.gate, &args.artifact, &args.evidence, &args.correction];
    let findings = (0..parts.iter().map(|part| part.len()).max().unwrap_or(0)).map(|index| {
        let [gate, artifact, evidence, correction] =
            parts.map(|part| part.get(index).cloned().unwrap_or_default());
        Finding { gate, artifact, evidence, correction, ..Finding::default() }
    });
    Ok(Audit {
        verdict,
        criteria: attested
            .map(|c| CriterionAnswer { id: c.id.clone(), met: true, why: why.to_owned() })
            .collect(),
        flags: flags.collect::<Result<_>>()?,
        evidence_refs: args.evidence_ref.clone(),
        findings: findings.collect(),
        blocker: args.blocker.clone(),
        warning: None,
    })
}
