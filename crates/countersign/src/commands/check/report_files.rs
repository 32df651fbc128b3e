//! The files that `check` writes with `--sarif`, `--annotations` and `--markdown`.

use std::fs;
use std::path::Path;

use countersign_core::text::name;
use countersign_core::{IoContext, Result};
use countersign_report::markdown::{self, Layout};
use countersign_report::{MARKER, annotations, sarif};
use countersign_run::check::CheckedChange;

use crate::args::CheckArgs;
use crate::config::paths::has_extension;
use crate::pages;
use crate::results::check::CheckStatus;
use crate::user_files::ensure_replaceable;

/// Refuses a file whose folder is missing, or that holds anything but an earlier file of its kind.
/// This is done before the tests run, so that a wrong path costs no time.
pub(super) fn ensure_writable(args: &CheckArgs, here: &Path) -> Result<()> {
    for path in [&args.sarif, &args.annotations, &args.markdown].into_iter().flatten() {
        if let Some(folder) = path.parent() {
            fs::read_dir(here.join(folder)).at("write into", folder)?;
        }
    }
    if let Some(path) = &args.sarif {
        let is_sarif = |start: &str| has_extension(path, "sarif") || start.contains("sarif");
        ensure_replaceable(path, "SARIF file", is_sarif)?;
    }
    if let Some(path) = &args.annotations {
        let has_annotations = |start: &str| start.contains(",title=Countersign ");
        ensure_replaceable(path, "list of annotations", has_annotations)?;
    }
    if let Some(path) = &args.markdown {
        ensure_replaceable(path, "report", |start| start.contains(MARKER))?;
    }
    Ok(())
}

pub(super) fn write(checked: &CheckedChange, status: CheckStatus, args: &CheckArgs) -> Result<()> {
    let findings = &checked.integrity.findings;
    if let Some(path) = &args.sarif {
        fs::write(path, sarif::render(findings, &checked.prefix)).at("write", path)?;
    }
    if let Some(path) = &args.annotations {
        fs::write(path, annotations::render(findings, &checked.prefix)).at("write", path)?;
    }
    if let Some(path) = &args.markdown {
        let page = pages::check::page(checked, name(&status));
        fs::write(path, markdown::render(&page, Layout::PullRequest)).at("write", path)?;
    }
    Ok(())
}
