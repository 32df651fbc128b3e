//! Installs the runners' plug-ins for one run of a test command, and gathers what they report.
//!
//! Plug-ins come through the environment and never through arguments: the user's command stays as
//! it is, and may start its runners through any number of scripts.
//!
//! Beside the scripts, the installed folder has a file for each part of the [`RunRequest`]:
//! `keep_going` and `skips_linters` are empty, `only` has a scope, a tab and a name on each line,
//! `needed_files` is a JSON list of paths, and `late_edits` is a JSON object from paths to texts.
//! `calls/mod.rs` and `lines/install.rs` describe their own. A file is missing if that part is not
//! asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::{IoContext, Result};
use countersign_sandbox::Host;
use countersign_workspace::{Checkout, Store, remove_tree};

use crate::calls::{self, CallLog};
use crate::lines::{self, LinesRequest, Marks, MeasuredLines};
use crate::loaders::python_copy;
use crate::output::RunOutput;
use crate::paths::CopyPaths;
use crate::request::RunRequest;
use crate::results::TestResults;
use crate::runner::Runner;
use crate::setup::{Setup, VariableEdit};
use crate::{loaders, reports};

/// The plug-ins of all runners, installed beside one copy for one run.
pub struct Instrumentation {
    paths: CopyPaths,
    folder: PathBuf,
    output_folder: PathBuf,
    variables: Vec<VariableEdit>,
    /// Files that were there before the run, and so are no reports of it.
    earlier_files: BTreeSet<(PathBuf, SystemTime)>,
}

impl Instrumentation {
    /// A text that changes whenever a loader or a plug-in does.
    pub fn version() -> String {
        scripts().into_iter().map(|(_, text)| text).collect()
    }

    /// Replaces whatever an earlier run has installed for `copy`.
    pub fn install(copy: &Checkout, host: &Host, request: &RunRequest) -> Result<Self> {
        let earlier_files = with_times(copy.generated(&reports::file_patterns())?);
        let installed = Self::install_at(CopyPaths::of(copy), host, request)?;
        let file = installed.folder.join(python_copy::FILE);
        fs::write(&file, python_copy::describe(copy, &installed.paths)).at("write", &file)?;
        lines::install(copy, &installed.paths, &request.lines)?;
        Ok(Self { earlier_files, ..installed })
    }

    /// Installs the plug-ins in `scratch`, for a run in the user's own checkout.
    pub fn install_for_checkout(store: &Store, scratch: &Path, host: &Host) -> Result<Self> {
        let earlier_files = with_times(store.generated_in_checkout(&reports::file_patterns())?);
        let paths = CopyPaths::of_checkout(store, scratch);
        Ok(Self { earlier_files, ..Self::install_at(paths, host, &RunRequest::default())? })
    }

    pub(crate) fn install_at(paths: CopyPaths, host: &Host, request: &RunRequest) -> Result<Self> {
        let mut setup = Setup::new(host, &paths, request);
        loaders::instrument(&mut setup);
        lines::instrument(&mut setup);
        if request.calls.is_some() {
            // The order of a set must not make the results of two runs differ.
            setup.set("PYTHONHASHSEED", "0");
        }
        for runner in Runner::all() {
            runner.0.instrument(&mut setup);
        }

        let folder = paths.plugins();
        let output_folder = paths.plugin_output();
        remove_tree(&folder)?;
        fs::create_dir_all(&output_folder).at("create", &output_folder)?;
        for (name, text) in scripts() {
            write_executable(&folder.join(name), text)?;
        }
        let plugins = Runner::all().flat_map(|runner| runner.0.scripts()).copied();
        write_executable(&folder.join("python_plugins"), &loaders::python_plugins(plugins))?;
        for program in &setup.shimmed_programs {
            install_shim(&folder, program, host)?;
        }
        write_request(&paths, request)?;
        let variables = setup.variables;
        Ok(Self { paths, folder, output_folder, variables, earlier_files: BTreeSet::new() })
    }

    /// The folder that the test command must be able to read.
    pub fn readable_folder(&self) -> &Path {
        &self.folder
    }

    /// The folder that an earlier run has installed for `copy`. Its other commands must be able to
    /// read that, as a build that the test command has configured goes on starting our scripts.
    pub fn earlier_folder(copy: &Checkout) -> Option<PathBuf> {
        Some(CopyPaths::of(copy).plugins()).filter(|folder| folder.is_dir())
    }

    /// The folder that the test command must be able to write.
    pub fn writable_folder(&self) -> &Path {
        &self.output_folder
    }

    /// What to start in place of `program`, if a shim stands in for it. A script finds the shim on
    /// `PATH`, but the command's own program is looked up before `PATH` is changed.
    pub fn stand_in(&self, program: &str) -> Option<PathBuf> {
        let shim = self.folder.join("bin").join(program);
        if !program.contains('/') && shim.is_symlink() { Some(shim) } else { None }
    }

    /// The variables to set. `own_value` gives the value that each would have otherwise.
    pub fn variables(
        &self,
        own_value: impl Fn(&str) -> Option<OsString>,
    ) -> Vec<(String, OsString)> {
        let edits = self.variables.iter();
        edits.map(|edit| (edit.name.clone(), edit.apply(own_value(&edit.name)))).collect()
    }

    /// Reads what the run has left. `log` is its output, and `passed` says whether it exited 0.
    pub fn results(&self, copy: &Checkout, log: &str, passed: bool) -> Result<TestResults> {
        Ok(self.read(copy.generated(&reports::file_patterns())?, log, passed))
    }

    /// Reads the calls that the run has recorded and replayed.
    pub fn calls(&self) -> CallLog {
        CallLog::read(&self.paths)
    }

    /// Like [`results`](Self::results), after a run in the user's own checkout.
    pub fn results_in_checkout(
        &self,
        store: &Store,
        log: &str,
        passed: bool,
    ) -> Result<TestResults> {
        Ok(self.read(store.generated_in_checkout(&reports::file_patterns())?, log, passed))
    }

    /// The argument for [`READ_COUNTS_COMMAND`](crate::READ_COUNTS_COMMAND), if that must run before
    /// [`lines`](Self::lines) is asked.
    pub fn counts_to_read(&self) -> Option<PathBuf> {
        Marks::counts_to_read(&self.paths)
    }

    /// Which of the lines of `request` have run. `results` are those of the same run.
    pub fn lines(
        &self,
        copy: &Checkout,
        request: &LinesRequest,
        results: &TestResults,
    ) -> Result<MeasuredLines> {
        Marks::read(copy, &self.paths, request, results)
    }

    fn read(&self, possible_reports: Vec<PathBuf>, log: &str, passed: bool) -> TestResults {
        let files = with_times(possible_reports);
        let new_files = files.difference(&self.earlier_files).map(|(file, _)| file.clone());
        reports::read_all(&RunOutput::new(&self.paths, log, new_files.collect(), passed))
    }
}

/// The files of the loaders and of all plug-ins, each with the path at which it is installed.
fn scripts() -> Vec<(String, &'static str)> {
    let mut files: Vec<_> =
        loaders::FILES.iter().map(|(name, text)| (name.to_string(), *text)).collect();
    files.extend(lines::FILES.iter().map(|(name, text)| (name.to_string(), *text)));
    for runner in Runner::all() {
        files.extend(runner.0.scripts().iter().map(|script| script.file(runner.id())));
    }
    files
}

fn write_executable(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).at("create", folder)?;
    }
    fs::write(path, text).at("write", path)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).at("write", path)
}

/// Puts `shim.sh` on `PATH` under the name of `program`, and notes where the real one is.
fn install_shim(folder: &Path, program: &str, host: &Host) -> Result<()> {
    let link = folder.join("bin").join(program);
    // A shim for a missing program would make a script believe that it is installed.
    let Ok(real) = host.find(program, Path::new("/")) else { return Ok(()) };
    if link.is_symlink() {
        return Ok(());
    }
    write_executable(&folder.join("real").join(program), &format!("{}\n", real.display()))?;
    symlink(Path::new("..").join(loaders::SHIM), &link).at("write", &link)
}

fn write_request(paths: &CopyPaths, request: &RunRequest) -> Result<()> {
    let folder = paths.plugins();
    if request.keep_going {
        write_executable(&folder.join("keep_going"), "")?;
    }
    if request.skips_linters {
        write_executable(&folder.join("skips_linters"), "")?;
    }
    if !request.needed_files.is_empty() {
        let files: Vec<String> =
            request.needed_files.iter().map(|path| paths.absolute(path)).collect();
        write_executable(&folder.join("needed_files"), &serde_json::json!(files).to_string())?;
    }
    if !request.late_edits.is_empty() {
        let edits: BTreeMap<String, &String> =
            request.late_edits.iter().map(|(path, text)| (paths.absolute(path), text)).collect();
        write_executable(&folder.join("late_edits"), &serde_json::json!(edits).to_string())?;
    }
    if let Some(replay) = &request.calls {
        write_executable(&folder.join("calls"), &calls::request_text(paths, replay))?;
    }
    if let Some(only) = &request.only {
        let mut lines = String::new();
        for id in only {
            lines += &format!("{}\t{}\n", paths.absolute(&id.scope), id.name.replace('\n', " "));
        }
        write_executable(&folder.join("only"), &lines)?;
    }
    Ok(())
}

/// Each of the `possible_reports`, with the time of its last change.
fn with_times(possible_reports: Vec<PathBuf>) -> BTreeSet<(PathBuf, SystemTime)> {
    let mut files = BTreeSet::new();
    for file in possible_reports {
        match file.metadata().and_then(|metadata| metadata.modified()) {
            Ok(time) => {
                files.insert((file, time));
            }
            Err(error) => tracing::debug!(?file, %error, "cannot look at a possible report"),
        }
    }
    files
}
