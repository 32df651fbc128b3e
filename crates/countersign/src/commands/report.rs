//! `report`: checks a record, and writes it up.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use countersign_batch::Campaign;
use countersign_core::{Error, IoContext, Result};
use countersign_ledger::{Header, RecordKind};
use countersign_report::markdown::{self, Layout};
use countersign_report::{MARKER, Page, html};
use countersign_run::records::validate_run;
use countersign_workflows::{review, team};
use serde_json::json;

use super::files::ensure_replaceable;
use super::work::{find_whole, refuse_loop};
use crate::args::Report;
use crate::campaign::quoted;
use crate::config::{Config, usable};
use crate::output::Outcome;
use crate::pages;

/// With no name, the latest work of any kind here.
fn find(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    let (session, found) = (&config.session, find_whole(config, name));
    if name.is_some() {
        return found;
    }
    let campaign = Campaign::all(session, Some(&config.here)).next();
    let others = campaign.into_iter().chain(review::reviews_in(session, &config.here).next());
    let id = |dir: &PathBuf| {
        let recorded = Header::read(dir).and_then(|header| header.id);
        recorded.or_else(|| dir.file_name()?.to_str()?.parse().ok())
    };
    others.chain(found.clone()).max_by_key(id).map_or(found, Ok)
}

/// Nothing is shown of a record that does not verify.
fn page(config: &Config, dir: &Path) -> Result<Page> {
    let session = &config.session;
    let unended = |what: &str| {
        Error::invalid(
            format!("the {what} in {} has not come to an end", dir.display()),
            "`countersign status` shows where it stands.",
        )
    };
    match RecordKind::of(dir) {
        RecordKind::Run => pages::run::page(session, &validate_run(session, dir)?.0),
        RecordKind::Review => {
            let ended = review::validate(session, dir)?.1.ok_or_else(|| unended("review"))?;
            Ok(review::page(&ended.plan, &ended.outcome, &ended.fates))
        }
        RecordKind::Team => {
            let ended = team::validate(session, dir)?.1.ok_or_else(|| unended("team"))?;
            pages::team::page(session, dir, &ended)
        }
        RecordKind::Loop => Err(refuse_loop(dir)),
        RecordKind::Campaign => pages::campaign::page(session, dir),
    }
}

/// It replaces only an earlier report.
fn write(path: &Path, text: &str) -> Result<()> {
    ensure_replaceable(path, "report", |start| start.contains(MARKER))?;
    fs::write(path, text).at("write", path)
}

pub(super) fn report(config: &Config, args: &Report) -> Result<Outcome> {
    let dir = find(config, args.which.name())?;
    let page = page(config, &dir)?;
    let is_markdown = args.markdown
        || args.out.as_ref().is_some_and(|it| it.extension().is_some_and(|it| it == "md"));
    let (name, text) = if is_markdown {
        ("pull-request.md", markdown::render(&page, Layout::PullRequest))
    } else {
        ("report.html", html::render(&page))
    };
    let path = usable(&args.out.clone().unwrap_or_else(|| dir.join(name)))?;
    write(&path, &text)?;
    let next = match args.open.then(|| open(config, &path)) {
        Some(Ok(())) => String::new(),
        Some(Err(error)) => {
            format!("\nIt could not be opened: {error}. Set BROWSER, or open it yourself.")
        }
        None if is_markdown => {
            format!("\nFor a pull request: gh pr create --body-file {}", quoted(&path))
        }
        None => "\nAdd --open to see it.".to_owned(),
    };
    let result = json!({"status": page.status, "run_dir": dir, "report": path});
    Ok(Outcome::new(true, &result, format!("{}: wrote {}{next}", page.status, path.display())))
}

fn open(config: &Config, file: &Path) -> Result<()> {
    let (host, nothing) = (&config.session.environment.host, Path::new("/dev/null"));
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let chosen =
        host.var("BROWSER").and_then(|line| shlex::split(line.to_str()?.split(':').next()?));
    let words = chosen.filter(|words| !words.is_empty()).unwrap_or(vec![usual.to_owned()]);
    let browser = host.users_own(&host.find(&words[0], &config.here)?, &config.here);
    browser
        .args(words[1..].iter().filter(|word| *word != "%s"))
        .args([file])
        .detach(File::open(nothing).at("open", nothing)?, None)
}
