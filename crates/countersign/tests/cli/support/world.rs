use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Ran, Scripted};

/// The project's bug is that `total.txt` is not 190.
const CHECK: &str = "read total < total.txt\n\
    [ \"$total\" = 190 ] && echo 'ok: test_total' || { echo \"FAILED test_total: $total\"; exit 1; }\n";

/// Makes a debug build use no more than this version of Landlock, and no namespaces.
const OLDER_KERNEL: &str = "COUNTERSIGN_TEST_LANDLOCK";

/// An ordinary user that every Linux has.
pub(crate) const NOBODY: u32 = 65534;

pub(crate) struct World {
    root: TempDir,
    pub(crate) project: PathBuf,
    pub(crate) env: BTreeMap<String, String>,
    binary: PathBuf,
    user: Option<u32>,
    models: RefCell<Vec<Value>>,
}

impl World {
    /// A project that is not in git.
    pub(crate) fn without_git() -> Self {
        let root = tempfile::tempdir().unwrap();
        let top = root.path().canonicalize().unwrap();
        fs::create_dir(top.join("home")).unwrap();
        let folders = [("HOME", "home"), ("COUNTERSIGN_HOME", "state")];
        let mut env = BTreeMap::from(
            folders.map(|(name, folder)| (name.into(), top.join(folder).display().to_string())),
        );
        env.insert("PATH".into(), "/usr/bin:/bin".into());
        env.insert("COUNTERSIGN_MAX_WAIT".into(), "0".into());
        for name in [OLDER_KERNEL, "COUNTERSIGN_SANDBOX"] {
            env.extend(std::env::var(name).map(|value| (name.into(), value)));
        }
        let binary = env!("CARGO_BIN_EXE_countersign").into();
        let world = Self {
            project: top.join("project"),
            root,
            env,
            binary,
            user: None,
            models: RefCell::default(),
        };
        world.write("total.txt", "189\n");
        world.write("check.sh", CHECK);
        world.write("countersign.toml", "test = \"sh check.sh\"\n");
        world
    }

    pub(crate) fn new() -> Self {
        let world = Self::without_git();
        world.git("init -q -b main");
        world.commit();
        world
    }

    /// A repository with the task of that name in `examples/`.
    pub(crate) fn example(name: &str) -> Self {
        let world = Self::without_git();
        world.sh(&format!(
            "rm ./*; cp -R {}/../../examples/{name}/. .; git init -q -b main",
            env!("CARGO_MANIFEST_DIR")
        ));
        world.commit();
        world
    }

    /// Runs the binary with the words of `line`.
    #[track_caller]
    pub(crate) fn line(&self, line: &str) -> Ran {
        self.cs(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// A person's PASS on the current evidence, with more options.
    #[track_caller]
    pub(crate) fn sign(&self, options: &str) -> Ran {
        let evidence = &self.cs(&["status"]).json["evidence_refs"][0];
        self.line(&format!(
            "sign --verdict PASS --evidence-ref {} {options}",
            evidence.as_str().unwrap()
        ))
    }

    /// Hands everything to an ordinary user, who runs the binary from now on. It takes root.
    pub(crate) fn become_user(&mut self, id: u32) {
        let copy = self.path("countersign");
        // Another thread's fork would hold a file that we wrote open, and it could not be run.
        assert!(Command::new("cp").args([&self.binary, &copy]).status().unwrap().success());
        for entry in walkdir::WalkDir::new(self.root.path()) {
            std::os::unix::fs::lchown(entry.unwrap().path(), Some(id), Some(id)).unwrap();
        }
        (self.binary, self.user) = (copy, Some(id));
    }

    /// The sandbox that a run would use.
    pub(crate) fn backend(&self) -> String {
        self.line("doctor").json["sandbox"]["backend"].as_str().unwrap().to_owned()
    }

    /// A path beside the project.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    /// Writes a file, with its path taken from the project.
    pub(crate) fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> String {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    pub(crate) fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(name)).unwrap()
    }

    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.project).env_clear().envs(&self.env).stdin(Stdio::null());
        if let Some(id) = self.user {
            command.uid(id).gid(id);
        }
        command
    }

    /// Runs a line of shell in the project, as the user would.
    #[track_caller]
    pub(crate) fn sh(&self, line: &str) -> String {
        let output = self.command("sh").args(["-ec", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn git(&self, args: &str) -> String {
        self.sh(&format!("git -c user.name=Test -c user.email=test@localhost {args}"))
    }

    pub(crate) fn commit(&self) {
        self.git("add -A");
        self.git("commit -q --allow-empty -m Commit");
    }

    /// Adds an entry to the user's registry.
    pub(crate) fn register(&self, model: Value) {
        self.models.borrow_mut().push(model);
        self.write(
            self.path("state/registry.json"),
            json!({"models": *self.models.borrow()}).to_string(),
        );
    }

    /// Registers a model of a family of its own, whose `script` gives the bash that answers
    /// each packet. Ids that start with `w` work, and the others supervise.
    pub(crate) fn model(
        &self,
        id: &str,
        script: impl FnMut(&Value) -> String + Send + 'static,
    ) -> Scripted {
        self.model_with(id, json!({}), json!({}), script)
    }

    pub(crate) fn model_with(
        &self,
        id: &str,
        keys: Value,
        adapter_keys: Value,
        script: impl FnMut(&Value) -> String + Send + 'static,
    ) -> Scripted {
        let scripted = Scripted::new(script);
        let role = if id.starts_with('w') { "worker" } else { "supervisor" };
        let more_ports = adapter_keys["ports"].as_array().cloned().unwrap_or_default();
        let mut adapter = merged(scripted.adapter(), adapter_keys);
        adapter["ports"] = [&more_ports[..], &[scripted.port.into()]].concat().into();
        self.register(merged(
            json!({"id": id, "family": id, "roles": [role], "adapter": adapter}),
            keys,
        ));
        scripted
    }

    /// Writes an executable file beside the project.
    pub(crate) fn program(&self, name: &str, script: &str) -> String {
        let program = self.write(self.path(name), script);
        self.sh(&format!("chmod +x {program}"));
        program
    }

    /// Registers the worker `w`: a shell script in Claude Code's place. It starts with `#!`.
    pub(crate) fn agent(&self, script: &str, adapter_keys: Value) {
        let adapter = merged(
            json!({"kind": "claude", "program": self.program("agent", script)}),
            adapter_keys,
        );
        self.register(json!({"id": "w", "roles": ["worker"], "adapter": adapter}));
    }

    pub(crate) fn start(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(args);
        command
    }

    #[track_caller]
    pub(crate) fn cs(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.start(args))
    }

    /// Runs `work` in the project, and then `check` with `options`, which spaces separate.
    #[track_caller]
    pub(crate) fn check(&self, work: &str, options: &str) -> Ran {
        self.sh(work);
        self.cs(&["check"].into_iter().chain(options.split_whitespace()).collect::<Vec<_>>())
    }

    /// Takes back all that is not committed.
    pub(crate) fn undo(&self) -> &Self {
        self.sh("git reset -q --hard; git clean -fdq");
        self
    }

    /// A task file with an objective and `keys`.
    pub(crate) fn task(&self, keys: Value) -> String {
        self.write(
            self.path("task.json"),
            merged(json!({"objective": "Fix the total"}), keys).to_string(),
        )
    }

    #[track_caller]
    pub(crate) fn run(&self, keys: Value) -> Ran {
        self.cs(&["run", "--task", &self.task(keys)])
    }

    #[track_caller]
    pub(crate) fn assert_no_branch(&self) {
        assert_eq!(self.git("branch --list 'countersign/*'"), "");
    }
}

pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
