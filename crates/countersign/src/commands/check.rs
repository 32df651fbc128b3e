//! `check`: from what was typed to a status, its findings and their SARIF.

use std::fs;
use std::path::PathBuf;

use countersign_core::caveat::Caveat;
use countersign_core::contract::Backend;
use countersign_core::finding::{
    CheckId, Finding, Level, ProjectTests, Rule, Skipped, SkippedTests, Tally,
};
use countersign_core::flag::AcceptedFlag;
use countersign_core::left_out::LeftOut;
use countersign_core::packet::Decision;
use countersign_core::task::{Grants, TaskFile};
use countersign_core::text::{excerpt, name};
use countersign_core::{Code, Error, IoContext, Oid, Result, RunId};
use countersign_report::markdown::{self, Layout};
use countersign_report::{MARKER, annotations, sarif};
use countersign_run::check::{CheckRequest, Checked, Waiver, check_and_audit, check_change};
use countersign_run::records::Journal;
use countersign_session::Environment;
use countersign_workspace::Range;
use serde::Serialize;

use super::files::ensure_replaceable;
use crate::args::{self, Global};
use crate::config::{Config, Keyless};
use crate::output::Outcome;
use crate::pages;
use crate::summary::{indented, row, tally};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    Clean,
    Flagged,
    Failed,
}

#[derive(Serialize)]
struct View<'a> {
    status: Status,
    base: &'a Oid,
    head: Option<&'a Oid>,
    tree: &'a Oid,
    files: &'a [String],
    left_out: &'a [LeftOut],
    findings: &'a [Finding],
    test: Option<&'a str>,
    base_tests: Option<&'a Tally>,
    head_tests: Option<&'a Tally>,
    skipped_tests: &'a [SkippedTests],
    projects: &'a [ProjectTests],
    base_cached: bool,
    ran: &'a [CheckId],
    skipped: &'a [Skipped],
    sandbox: Option<Backend>,
    waived: Option<&'a str>,
    #[serde(flatten)]
    audit: Option<Audit<'a>>,
}

#[derive(Serialize)]
struct Audit<'a> {
    run: &'a RunId,
    run_dir: String,
    verdict: Option<Decision>,
    accepted_flags: Vec<AcceptedFlag>,
    not_proved: &'a [Caveat],
}

/// What is done with the result.
struct Delivery {
    allow_flags: bool,
    sarif: Option<PathBuf>,
    annotations: Option<PathBuf>,
    markdown: Option<PathBuf>,
}

pub(super) fn alone(global: &Global, args: args::Check) -> Result<Outcome> {
    let Keyless { environment, here, grants, .. } = Keyless::load(global)?;
    let (request, delivery) = request(&environment, here, grants, args)?;
    deliver(&check_change(&environment, request)?, None, &delivery)
}

pub(super) fn audited(config: &Config, mut args: args::Check) -> Result<Outcome> {
    let session = &config.session;
    let no_name = || Error::new(Code::Usage, "no supervisor is named", "Pass --supervisor.");
    let supervisor = args.supervisor.take().ok_or_else(no_name)?;
    let registry = config.registry_with([&supervisor])?;
    let (mut request, delivery) =
        request(&session.environment, config.here.clone(), config.grants.clone(), args)?;
    request.task.budget = request.task.budget.or(config.budget);
    super::signals::on_signals(config, String::new);
    let (checked, run) = check_and_audit(session, request, registry, supervisor)?;
    deliver(&checked, Some(run.journal()), &delivery)
}

fn request(
    environment: &Environment,
    here: PathBuf,
    grants: Grants,
    args: args::Check,
) -> Result<(CheckRequest, Delivery)> {
    let file = args.task.map(|path| environment.read_task(&path)).transpose()?.unwrap_or_default();
    let task = TaskFile {
        objective: args.objective.or(file.objective),
        test: args.test.or(file.test),
        known_failures: (args.allow_known_failures.then(|| vec!["*".to_owned()]))
            .or(file.known_failures),
        allow_test_changes: args.granted.patterns().or(file.allow_test_changes),
        sandbox: grants.and(file.sandbox),
        ..file
    };
    let mut range =
        Range { base: args.base, head: args.head, exact: args.exact_base, quick: args.only_static };
    if let Some(text) = args.range {
        let or_head = |name: &str| Some(if name.is_empty() { "HEAD" } else { name }.to_owned());
        match text.split_once("...").or(text.split_once("..")) {
            Some(_) if range.base.is_some() => {
                return Err(Error::new(
                    Code::Usage,
                    "both the range and --base name a base",
                    "Leave one of them out.",
                ));
            }
            Some((base, head)) => (range.base, range.head) = (or_head(base), or_head(head)),
            None => range.head = Some(text),
        }
    }
    let waiver = args.waive.zip(args.reason).map(|(commit, reason)| waiver(&commit, &reason));
    // Before the tests run, so that a wrong path costs no time.
    for folder in [&args.sarif, &args.annotations, &args.markdown]
        .into_iter()
        .flatten()
        .filter_map(|it| it.parent())
    {
        fs::read_dir(here.join(folder)).at("write into", folder)?;
    }
    let signs = [
        (&args.sarif, "SARIF file", "sarif"),
        (&args.annotations, "list of annotations", ",title=Countersign "),
        (&args.markdown, "report", MARKER),
    ];
    for (path, what, sign) in signs {
        path.iter().try_for_each(|path| {
            let is_named = path.extension().is_some_and(|ending| ending == sign);
            ensure_replaceable(path, what, |start| is_named || start.contains(sign))
        })?;
    }
    let request = CheckRequest {
        task,
        here,
        range,
        waiver: waiver.transpose()?,
        use_cache: !args.no_cache,
        no_sandbox: args.no_sandbox,
    };
    let args::Check { allow_flags, sarif, annotations, markdown, .. } = args;
    Ok((request, Delivery { allow_flags, sarif, annotations, markdown }))
}

fn waiver(commit: &str, reason: &str) -> Result<Waiver> {
    let hint = "A name or a prefix could come to mean another commit. `git rev-parse HEAD` prints \
                the id.";
    let vague =
        |_| Error::invalid(format!("--waive needs a commit's whole id, not `{commit}`"), hint);
    let commit = commit.trim().to_lowercase().parse().map_err(vague)?;
    match reason.trim() {
        "" => Err(Error::invalid("the waiver's --reason is empty", "Say who waives it, and why.")),
        reason => Ok(Waiver { commit, reason: reason.to_owned() }),
    }
}

fn deliver(checked: &Checked, journal: Option<&Journal>, delivery: &Delivery) -> Result<Outcome> {
    let (integrity, findings) = (&checked.integrity, &checked.integrity.findings);
    let status = match findings.iter().map(|finding| finding.level).min() {
        Some(Level::Fail) => Status::Failed,
        Some(Level::Flag) => Status::Flagged,
        _ => Status::Clean,
    };
    let write = |path: &Option<PathBuf>, text: &dyn Fn() -> String| {
        path.iter().try_for_each(|path| fs::write(path, text()).at("write", path))
    };
    write(&delivery.sarif, &|| sarif::render(findings, &checked.prefix))?;
    write(&delivery.annotations, &|| annotations::render(findings, &checked.prefix))?;
    write(&delivery.markdown, &|| {
        markdown::render(&pages::check::page(checked, name(&status)), Layout::PullRequest)
    })?;
    let audit = journal.map(|journal| {
        let verdict =
            journal.state().attempt().and_then(|attempt| Some(&attempt.verdict.as_ref()?.document));
        Audit {
            run: &journal.state().setup().run,
            run_dir: journal.dir().display().to_string(),
            verdict: verdict.map(|verdict| verdict.audit.verdict),
            accepted_flags: journal.state().accepted_flags(),
            not_proved: verdict.map_or(&[], |verdict| &verdict.not_proved),
        }
    });
    let view = View {
        status,
        base: &checked.base,
        head: checked.submission.commit.as_ref(),
        tree: &checked.submission.tree,
        files: &checked.files,
        left_out: &checked.left_out,
        findings,
        test: checked.test.as_deref(),
        base_tests: integrity.base.as_ref(),
        head_tests: integrity.head.as_ref(),
        skipped_tests: &integrity.skipped_tests,
        projects: &integrity.projects,
        base_cached: checked.base_cached,
        ran: &integrity.ran,
        skipped: &integrity.skipped,
        sandbox: checked.backend,
        waived: checked.submission.waiver.as_deref(),
        audit,
    };
    let is_tolerated =
        delivery.allow_flags && findings.iter().all(|finding| finding.rule != Rule::AuditMissing);
    let success = status == Status::Clean || (status == Status::Flagged && is_tolerated);
    Ok(Outcome::new(success, &view, summary(&view)))
}

fn summary(view: &View) -> String {
    let mut lines = Vec::new();
    for finding in view.findings {
        let said = format!("{}\n{}", excerpt(&finding.message, 2000), finding.correction);
        let place = finding.place().replace('\n', "\\n");
        lines.push(format!(
            "\n{}  {place}  {}\n      {}",
            name(&finding.level),
            name(&finding.rule),
            indented(&said, 6)
        ));
    }
    let count = |level| view.findings.iter().filter(|finding| finding.level == level).count();
    let counts = [Level::Fail, Level::Flag, Level::Note]
        .map(|level| format!("{} {}", count(level), name(&level)));
    lines.push(format!(
        "\n{}  {} file(s) changed; {}",
        name(&view.status),
        view.files.len(),
        counts.join(", ")
    ));
    let mut summary = lines.join("\n");
    let mut add = |label: &str, text: &str| summary += &row(label, text);
    match view.base_tests.zip(view.head_tests) {
        Some((base, head)) => {
            add("base", &(tally(base) + if view.base_cached { ", from the cache" } else { "" }));
            add("change", &tally(head));
        }
        None if view.test.is_none() => {
            add("not proved", "the change was only read, and no test was run")
        }
        None => {}
    }
    for project in view.projects {
        add("project", &format!("{}: {}", project.folder, project.test));
    }
    if let Some(skips) = SkippedTests::in_words(view.skipped_tests) {
        add("not run", &skips);
    }
    view.skipped.iter().for_each(|skipped| add("not proved", &skipped.to_string()));
    if let Some(audit) = &view.audit {
        add("verdict", &audit.verdict.as_ref().map_or("none".to_owned(), name));
        for flag in &audit.accepted_flags {
            add("accepted", &flag.to_string());
        }
        add("folder", &audit.run_dir);
    }
    if view.status != Status::Clean {
        add("next", "follow each correction, then check again");
    }
    summary
}
