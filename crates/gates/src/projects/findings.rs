//! Words the flags about changed code that was not tested.

use std::path::Path;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::{excerpt, list};

use super::changed_file::ChangedFile;
use super::project::TouchedProject;

pub(super) fn cannot_be_tested(project: &TouchedProject, reason: &str) -> Finding {
    let place = if project.is_dependent {
        format!(" in {}, which uses it", project.folder.display())
    } else {
        String::new()
    };
    let paths = list_paths(&project.files);
    let message = format!("{paths} was not tested{place}: {}", excerpt(reason, 600));
    let correction = "Install that project's dependencies, or have `setup` install them.";
    untested(&project.files[0].path, message, correction)
}

pub(super) fn unreadable_policy(file: &Path, reason: &str) -> Finding {
    let message = format!("its test command was not run, as this file cannot be read: {reason}");
    untested(file, message, "Correct the file, so that its `test` can be read.")
}

/// One finding for all of `files`, of which there must be at least one.
pub(super) fn not_covered(files: &[ChangedFile]) -> Finding {
    let message = format!("no test command covers this changed code: {}", list_paths(files));
    let correction = format!(
        "Name a `test` command that covers it. If it needs no test, set `allow_untested = [{:?}]` \
         in countersign.toml.",
        files[0].path_in_settings()
    );
    untested(&files[0].path, message, &correction)
}

fn untested(file: &Path, message: String, correction: &str) -> Finding {
    let finding = Finding::new(Level::Flag, Rule::Untested, file.display(), 1, message);
    finding.with_correction(correction.to_owned())
}

fn list_paths(files: &[ChangedFile]) -> String {
    list(files.iter().map(|file| file.path.display()), 10)
}
