//! `report`: checks a record, and writes it up.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use countersign_batch::Campaign;
use countersign_core::{Error, IoContext, Result};
use countersign_ledger::{Header, RecordKind};
use countersign_report::markdown::{self, Layout};
use countersign_report::{MARKER, Page, html};
use countersign_run::records::validate_run;
use countersign_session::Session;
use countersign_workflows::{review, team};

use crate::args::ReportArgs;
use crate::commands::support::find::{find_record, refuse_loop};
use crate::config::Config;
use crate::config::paths::{absolute_utf8, folder_name, has_extension};
use crate::output::CommandOutput;
use crate::pages;
use crate::results::records::ReportResult;
use crate::user_files::ensure_replaceable;
use crate::words::phrases::shell_quoted;

pub(crate) fn report(config: &Config, args: &ReportArgs) -> Result<CommandOutput> {
    let dir = match args.which.name() {
        Some(name) => find_record(config, Some(name))?,
        None => find_latest(config)?,
    };
    let page = verified_page(&config.session, &dir)?;
    let is_markdown =
        args.markdown || args.out.as_ref().is_some_and(|out| has_extension(out, "md"));
    let (default_name, text) = if is_markdown {
        ("pull-request.md", markdown::render(&page, Layout::PullRequest))
    } else {
        ("report.html", html::render(&page))
    };
    let path = absolute_utf8(&args.out.clone().unwrap_or_else(|| dir.join(default_name)))?;
    ensure_replaceable(&path, "report", |start| start.contains(MARKER))?;
    fs::write(&path, text).at("write", &path)?;

    let mut summary = format!("{}: wrote {}", page.status, path.display());
    if args.open {
        if let Err(error) = open_in_browser(config, &path) {
            summary +=
                &format!("\nIt could not be opened: {error}. Set BROWSER, or open it yourself.");
        }
    } else if is_markdown {
        summary +=
            &format!("\nFor a pull request: gh pr create --body-file {}", shell_quoted(&path));
    } else {
        summary += "\nAdd --open to see it.";
    }
    let result = ReportResult { status: &page.status, run_dir: &dir, report: &path };
    Ok(CommandOutput::new(&result, summary))
}

/// Finds this project's latest work of any kind.
fn find_latest(config: &Config) -> Result<PathBuf> {
    let latest_run = find_record(config, None);
    let candidates = [
        Campaign::all(&config.session, Some(&config.here)).next(),
        review::reviews_in(&config.session, &config.here).next(),
        latest_run.clone().ok(),
    ];
    match candidates.into_iter().flatten().max_by_key(|dir| record_id(dir)) {
        Some(dir) => Ok(dir),
        None => latest_run,
    }
}

/// A record's id, which sorts by its start. A campaign's folder may have any name.
fn record_id(dir: &Path) -> String {
    match Header::read(dir).and_then(|header| header.id) {
        Some(id) => id.to_string(),
        None => folder_name(dir),
    }
}

/// Builds a record's page. Nothing is shown of a record that does not verify.
fn verified_page(session: &Session, dir: &Path) -> Result<Page> {
    let unfinished = |kind: &str| {
        Error::invalid(
            format!("the {kind} in {} has not come to an end", dir.display()),
            "`countersign status` shows where it stands.",
        )
    };
    match RecordKind::of(dir) {
        RecordKind::Run => pages::run::page(session, &validate_run(session, dir)?.0),
        RecordKind::Review => {
            let ended = review::validate(session, dir)?.1.ok_or_else(|| unfinished("review"))?;
            Ok(review::page(&ended.plan, &ended.outcome, &ended.dispositions))
        }
        RecordKind::Team => {
            let outcome = team::validate(session, dir)?.1.ok_or_else(|| unfinished("team"))?;
            pages::team::page(session, dir, &outcome)
        }
        RecordKind::Loop => Err(refuse_loop(dir)),
        RecordKind::Campaign => pages::campaign::page(session, dir),
    }
}

fn open_in_browser(config: &Config, file: &Path) -> Result<()> {
    let host = &config.session.environment.host;
    // `BROWSER` is a list of commands with colons between them, in which `%s` stands for the file.
    let chosen =
        host.var("BROWSER").and_then(|list| shlex::split(list.to_str()?.split(':').next()?));
    let words = match chosen {
        Some(words) if !words.is_empty() => words,
        _ if cfg!(target_os = "macos") => vec!["open".to_owned()],
        _ => vec!["xdg-open".to_owned()],
    };
    let null = Path::new("/dev/null");
    host.users_own(&host.find(&words[0], &config.here)?, &config.here)
        .args(words[1..].iter().filter(|word| *word != "%s"))
        .args([file])
        .detach(File::open(null).at("open", null)?, None)
}
