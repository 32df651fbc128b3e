//! Has test runners report each test, through the environment alone: the user's command stays as
//! it is, and may start its runners through any number of scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::{IoContext, Result};
use countersign_files::normalize;
use countersign_sandbox::Host;
use countersign_workspace::{Checkout, remove_tree};

use crate::readers::{REPORT_PATTERNS, Reader};
use crate::request::RunRequest;
use crate::results::{TestId, TestResults};
use crate::runners::cargo::cargo_home;

const BINARY: &str = "countersign-binary";
const FILES: [(&str, &str); 8] = [
    ("lib/sitecustomize.py", include_str!("../probes/sitecustomize.py")),
    ("lib/countersign_session.py", include_str!("../probes/countersign_session.py")),
    ("lib/countersign_pytest.py", include_str!("../probes/countersign_pytest.py")),
    ("lib/countersign_unittest.py", include_str!("../probes/countersign_unittest.py")),
    ("lib/preload.cjs", include_str!("../probes/preload.cjs")),
    ("lib/selection.cjs", include_str!("../probes/selection.cjs")),
    ("lib/shim.sh", include_str!("../probes/shim.sh")),
    ("bin/countersign-binary", include_str!("../probes/binary.sh")),
];
const SHIMMED: [&str; 7] = ["python", "python3", "pytest", "py.test", "coverage", "node", "go"];
/// A task runner would otherwise replay an earlier result, or keep our variables from its tasks.
const TASK_RUNNERS: [(&str, &str); 6] = [
    ("TURBO_FORCE", "true"),
    ("TURBO_ENV_MODE", "loose"),
    ("NX_SKIP_NX_CACHE", "true"),
    ("NX_DAEMON", "false"),
    ("WIREIT_CACHE", "none"),
    ("MOON_CACHE", "off"),
];

pub struct Instrumentation {
    dir: PathBuf,
    out: PathBuf,
    /// The copy of the artifact root, and what the runners call it.
    workdir: PathBuf,
    root: PathBuf,
    /// How far that is from the top of the copy.
    depth: usize,
    is_narrow: bool,
    /// Files that were there before the run, and so are no reports of it.
    earlier: BTreeSet<(PathBuf, SystemTime)>,
}

impl Instrumentation {
    /// A text that changes whenever the plug-in scripts do.
    pub fn version() -> String {
        FILES.map(|(_, text)| text).concat()
    }

    /// The folder that the test command must be able to read.
    pub fn readable_folder(&self) -> &Path {
        &self.dir
    }

    /// The folder that the test command must be able to write.
    pub fn writable_folder(&self) -> &Path {
        &self.out
    }

    pub fn install(copy: &Checkout, host: &Host, request: &RunRequest) -> Result<Self> {
        let dir = copy.scratch().join("probe");
        let probe = Self {
            out: dir.join("out"),
            workdir: copy.workdir(),
            root: copy.seen_workdir(),
            depth: copy.workdir().iter().count() - copy.tree().iter().count(),
            dir,
            is_narrow: request.only.is_some(),
            earlier: possible_reports(copy)?,
        };
        remove_tree(&probe.dir)?;
        for folder in ["lib", "bin", "real", "out"].map(|name| probe.dir.join(name)) {
            fs::create_dir_all(&folder).at("create", &folder)?;
        }
        FILES.iter().try_for_each(|(name, text)| probe.write(name, text))?;
        for name in SHIMMED {
            if let Ok(real) = host.find(name, Path::new("/")) {
                probe.write(&format!("real/{name}"), &format!("{}\n", real.display()))?;
                symlink("../lib/shim.sh", probe.dir.join("bin").join(name))
                    .at("write", &probe.dir)?;
            }
        }
        if request.keep_going {
            probe.write("lenient", "")?;
        }
        if !request.late_edits.is_empty() {
            let files = request.late_edits.iter().map(|(path, text)| {
                (normalize(&probe.root.join(path)).display().to_string(), text)
            });
            probe.write("late", &serde_json::json!(BTreeMap::from_iter(files)).to_string())?;
        }
        if let Some(only) = &request.only {
            let line = |id: &TestId| {
                let scope = normalize(&probe.root.join(&id.scope));
                format!("{}\t{}\n", scope.display(), id.name.replace('\n', " "))
            };
            probe.write("only", &only.iter().map(line).collect::<String>())?;
        }
        Ok(probe)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.dir.join(name);
        let written = fs::write(&path, text);
        written
            .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o755)))
            .at("write", &path)
    }

    /// The variables to set, given the value that each would have otherwise.
    pub fn variables(
        &self,
        host: &Host,
        given: impl Fn(&str) -> Option<OsString>,
    ) -> Vec<(String, OsString)> {
        let dir = self.dir.display().to_string();
        let before = |name: &str, ours: String, joint: &str| {
            let mut value = OsString::from(ours);
            if let Some(theirs) = given(name) {
                value.extend([joint.into(), theirs]);
            }
            (name.to_owned(), value)
        };
        // Both Cargo and Go split the program's path at spaces.
        let binary = if dir.contains(char::is_whitespace) {
            BINARY.to_owned()
        } else {
            format!("{dir}/bin/{BINARY}")
        };
        let report = format!("--junitxml={dir}/out/pytest.xml");
        let fallback =
            format!("{} -o junit_family=xunit1", shlex::try_quote(&report).unwrap_or_default());
        let stored =
            given("GOFLAGS").is_none().then(|| stored_go_flags(host)).flatten().unwrap_or_default();
        let mut variables = vec![
            before("PATH", format!("{dir}/bin"), ":"),
            before("PYTHONPATH", format!("{dir}/lib"), ":"),
            before("NODE_OPTIONS", format!("--require \"{dir}/lib/preload.cjs\""), " "),
            before("GOFLAGS", format!("-count=1 -exec={binary} {stored}"), " "),
            before("PYTEST_ADDOPTS", fallback.clone(), " "),
            ("COUNTERSIGN_PYTEST_FALLBACK".to_owned(), fallback.into()),
        ];
        variables.extend(TASK_RUNNERS.map(|(name, value)| (name.to_owned(), value.into())));
        variables.extend(self.is_narrow.then(|| ("NEXTEST_NO_TESTS".to_owned(), "pass".into())));
        if !self.has_cargo_runner(host) {
            let arch = std::env::consts::ARCH.to_uppercase();
            let systems = ["UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN"];
            let names = systems.map(|system| format!("CARGO_TARGET_{arch}_{system}_RUNNER"));
            variables.extend(names.map(|name| (name, binary.clone().into())));
        }
        variables
    }

    /// A project's own runner is left in place, and Cargo's output is read instead.
    fn has_cargo_runner(&self, host: &Host) -> bool {
        let above = self.workdir.ancestors().chain(self.root.ancestors().skip(self.depth + 1));
        let folders = above.map(|folder| folder.join(".cargo")).chain(cargo_home(host));
        let files =
            folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
        let mut texts =
            files.filter(|file| file.is_file()).filter_map(|file| fs::read_to_string(file).ok());
        texts.any(|text| text.lines().any(|line| line.trim_start().starts_with("runner")))
    }

    /// Reads what the run has left. `passed` says whether the command exited 0.
    pub fn results(&self, copy: &Checkout, log: &str, passed: bool) -> Result<TestResults> {
        let written =
            possible_reports(copy)?.into_iter().filter(|file| !self.earlier.contains(file));
        let written: Vec<PathBuf> = written.map(|(file, _)| file).collect();
        let mut results =
            Reader { workdir: &self.workdir, root: &self.root, depth: self.depth, out: &self.out }
                .read(log, &written, passed);
        // So that one failure reads the same in every copy.
        let root = format!("{}/", self.root.display());
        results.tests.values_mut().for_each(|test| test.message = test.message.replace(&root, ""));
        Ok(results)
    }
}

fn possible_reports(copy: &Checkout) -> Result<BTreeSet<(PathBuf, SystemTime)>> {
    let files = copy.generated(&REPORT_PATTERNS)?.into_iter();
    Ok(files
        .filter_map(|file| Some((file.clone(), file.metadata().ok()?.modified().ok()?)))
        .collect())
}

/// What `go env -w` has stored, which the variable would hide.
fn stored_go_flags(host: &Host) -> Option<String> {
    let text = fs::read_to_string(host.home()?.join(".config/go/env")).ok()?;
    text.lines().find_map(|line| line.strip_prefix("GOFLAGS=")).map(str::to_owned)
}
