//! The ways in which a command can use a file, and the result of reading some commands.

use std::collections::BTreeSet;
use std::path::PathBuf;

use countersign_source::LanguageFamily;

use super::pipelines::HidingPipeline;

/// What some commands use of a tree, as far as reading them and their scripts shows. Every path
/// is from the top of the tree.
#[derive(Debug, Default)]
pub(crate) struct CommandFiles {
    /// The files that decide the result: the scripts that are started for their exit code, and
    /// their settings and expected output. It includes paths at which the tree has no file, if a
    /// new file there would be loaded.
    pub(crate) harness: BTreeSet<PathBuf>,
    /// The programs whose output a script examines, and the source files that a tool is given.
    pub(crate) under_test: BTreeSet<PathBuf>,
    /// The programs and source files that the commands themselves name, with no script between.
    pub(crate) named_programs: BTreeSet<PathBuf>,
    /// Data that a program is given, which could be what is tested or what is expected.
    pub(crate) inputs: BTreeSet<PathBuf>,
    /// The manifests whose scripts are run, such as `package.json`.
    pub(crate) manifests: BTreeSet<PathBuf>,
    /// The folders that are entered or named.
    pub(crate) folders: BTreeSet<PathBuf>,
    /// The languages whose tools are started.
    pub(crate) started_families: BTreeSet<LanguageFamily>,
    /// The languages whose tools are told to run tests.
    pub(crate) tested_families: BTreeSet<LanguageFamily>,
    pub(super) hiding_pipelines: Vec<HidingPipeline>,
}

/// One use of a file, which the scanner adds to [`CommandFiles`].
#[derive(Debug)]
pub(super) enum FileUse {
    /// A part of the harness, which is read in its turn. `reason` is for the debug log.
    Harness {
        file: PathBuf,
        reason: &'static str,
    },
    /// A path with no file, at which a new one would become a part of the harness.
    Reserved(PathBuf),
    UnderTest(PathBuf),
    NamedProgram(PathBuf),
    Input(PathBuf),
}
