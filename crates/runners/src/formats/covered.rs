//! The folders of a build that hold no further report: a plug-in has reported the tests of the
//! reports in them, or the build has only copied the tests' data there.
//!
//! A plug-in lists such folders, or single files, one a line, in a file that ends in `.covered`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use countersign_files::normalize;

use crate::output::RunOutput;

/// The files with a report's name that the command has written outside the covered folders.
pub(crate) fn other_new_files<'a>(output: &'a RunOutput) -> Vec<&'a PathBuf> {
    let mut covered = BTreeSet::new();
    for list in output.plugin_files_with("covered") {
        // Without the list, a report is at worst counted twice.
        for line in output.read_text(list).unwrap_or_default().lines() {
            covered.insert(normalize(&output.paths.workdir.join(output.paths.relative(line))));
        }
    }
    let files = output.new_files.iter();
    files.filter(|file| !file.ancestors().any(|path| covered.contains(path))).collect()
}
