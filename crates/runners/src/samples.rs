//! Tests readers against stored outputs of the real runners, so that those need not be installed.
//!
//! With `COUNTERSIGN_TEST_RECORD=1`, each output is first made anew by the real program, which must
//! be in one of the folders that `COUNTERSIGN_TEST_RUNNERS` lists.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use countersign_sandbox::Host;

use crate::formats::text::regex;
use crate::instrumentation::Instrumentation;
use crate::output::RunOutput;
use crate::paths::CopyPaths;
use crate::reports;
use crate::request::RunRequest;

/// Stands for the folder of the run, in a stored output.
const SCRATCH: &str = "/SCRATCH";
/// A stored output has one part for each file of the plug-ins, and these two.
const LOG: &str = "log";
const EXIT_CODE: &str = "exit code";

/// A small project, and the command that runs its tests.
pub(crate) struct Sample<'a> {
    /// The file that stores the command's output, from the folder `runners`.
    pub(crate) name: &'a str,
    pub(crate) command: &'a str,
    pub(crate) files: &'a [(&'a str, &'a str)],
}

/// Checks that only `runner` is found in the sample's output, and that it reports the `expected`
/// tests, each as `ID=OUTCOME`.
#[track_caller]
pub(crate) fn check(sample: &Sample, runner: &str, expected: &[&str]) {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/runners").join(sample.name);
    if env::var_os("COUNTERSIGN_TEST_RECORD").is_some() {
        fs::write(&stored, record(sample)).unwrap();
    }

    let scratch = tempfile::tempdir().unwrap();
    let paths = write_project(sample, scratch.path());
    fs::create_dir_all(paths.plugin_output()).unwrap();
    let text =
        fs::read_to_string(stored).unwrap().replace(SCRATCH, paths.scratch.to_str().unwrap());
    let mut log = "";
    let mut passed = false;
    for part in text.split("\n==> ").skip(1) {
        match part.split_once(" <==\n").unwrap() {
            (LOG, text) => log = text,
            (EXIT_CODE, code) => passed = code.trim() == "0",
            (name, text) => fs::write(paths.plugin_output().join(name), text).unwrap(),
        }
    }

    let results = reports::read_all(&RunOutput::new(&paths, log, Vec::new(), passed));
    assert_eq!(results.listed(), expected);
    assert_eq!(results.tally().runners, [runner]);
    assert_eq!(results.unreadable, [""; 0]);
}

/// The test command of a project with `files`, where only `programs` are installed.
pub(crate) fn detected(files: &[(&str, &str)], programs: &[&str]) -> Option<String> {
    let scratch = tempfile::tempdir().unwrap();
    let paths = write_project(&Sample { name: "", command: "", files }, scratch.path());
    for program in programs {
        std::os::unix::fs::symlink("/bin/sh", paths.scratch.join(program)).unwrap();
    }
    let host = Host::new([("PATH".into(), paths.scratch.into())], Vec::new(), &[], |_| false);
    let project = crate::Project { root: &paths.workdir, tree: None };
    crate::test_command(&project, &host).map(|command| command.to_string())
}

fn write_project(sample: &Sample, scratch: &Path) -> CopyPaths {
    let paths = CopyPaths::in_folder(&scratch.canonicalize().unwrap());
    for (name, text) in sample.files {
        let file = paths.workdir.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    paths
}

/// Runs the sample's command with the plug-ins, and returns the text to store.
fn record(sample: &Sample) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let paths = write_project(sample, scratch.path());
    let programs = env::var("COUNTERSIGN_TEST_RUNNERS").unwrap();
    let variables = [
        ("PATH".into(), format!("{programs}:/usr/bin:/bin").into()),
        ("HOME".into(), paths.scratch.clone().into()),
        ("NO_COLOR".into(), "1".into()),
        ("CI".into(), "true".into()),
    ];
    let host = Host::new(variables.clone(), Vec::new(), &[], |_| false);
    let plugins =
        Instrumentation::install_at(paths.clone(), &host, &RunRequest::default()).unwrap();
    let run = Command::new("/bin/sh")
        .args(["-c", &format!("{} 2>&1", sample.command)])
        .current_dir(&paths.workdir)
        .env_clear()
        .envs(variables)
        .envs(plugins.variables(|name| host.var(name).map(Into::into)))
        .output()
        .unwrap();

    let log = String::from_utf8(run.stdout).unwrap();
    let mut text = format!("Recorded from `{}` by samples.rs.\n", sample.command);
    for file in RunOutput::new(&paths, "", Vec::new(), false).plugin_files.unwrap() {
        if file.is_dir() {
            continue;
        }
        let name = file.file_name().unwrap().display();
        text += &format!("\n==> {name} <==\n{}", fs::read_to_string(&file).unwrap());
    }
    text +=
        &format!("\n==> {LOG} <==\n{log}\n==> {EXIT_CODE} <==\n{}\n", run.status.code().unwrap());
    without_machine_names(&text, &paths, env::split_paths(&programs))
}

fn without_machine_names(
    text: &str,
    paths: &CopyPaths,
    programs: impl Iterator<Item = PathBuf>,
) -> String {
    let mut text = text.replace(paths.scratch.to_str().unwrap(), SCRATCH);
    for folder in programs {
        text = text.replace(folder.parent().unwrap().to_str().unwrap(), "/PROGRAMS");
    }
    let text = regex(r"/[\w./-]+/lib/python").replace_all(&text, "/PROGRAMS/lib/python");
    regex(r#" hostname="[^"]*""#).replace_all(&text, "").into_owned()
}
