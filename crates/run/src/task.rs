//! Reads input files, and puts a task together from the user's words and the project's policy.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use countersign_core::action::Action;
use countersign_core::command::Words;
use countersign_core::contract::Source;
use countersign_core::input::{self, Limits};
use countersign_core::registry::{Adapter, Kind, Registry, key_requested};
use countersign_core::task::{Grants, POLICY_FILE, Task, TaskFile};
use countersign_core::{Error, IoContext, KEY_VARIABLE, Result};
use countersign_gates::{Project, test_command};
use countersign_sandbox::{Host, looks_like_credential, real_path};
use countersign_workspace::{Listing, Store};
use serde::de::DeserializeOwned;

use crate::Environment;
use crate::home_paths::{gate_commands, grant_named_paths, words_of};
use crate::trust::{Use, nearest_policy};

/// A file's contents, or enough of them to show that it is over the limit.
pub fn read_bounded(path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = (limits.input_bytes as u64).saturating_add(1);
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).at("read", path)?;
    Ok(bytes)
}

/// Reads a JSON or TOML file, and gives the folder that its relative paths start from.
pub fn read_input<T: DeserializeOwned>(path: &Path, limits: &Limits) -> Result<(T, PathBuf)> {
    let bytes = read_bounded(path, limits)?;
    let mut folder = std::path::absolute(path).at("find", path)?;
    folder.pop();
    if folder.to_str().is_none() {
        return Err(Error::invalid(
            format!("{} is not a path in UTF-8", folder.display()),
            "Rename it.",
        ));
    }
    Ok((input::parse(&path.display().to_string(), &bytes, limits)?, folder))
}

/// `path` as it is meant in a file of `folder`.
pub fn resolve(path: &Path, folder: &Path, host: &Host) -> PathBuf {
    match (path.strip_prefix("~"), host.home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path).components().collect(),
    }
}

/// Checks an adapter, and makes its paths absolute. A word of `argv` is a path if there is
/// such a file in `folder`.
pub fn resolve_adapter(adapter: &mut Adapter, folder: &Path, host: &Host) -> Result<()> {
    adapter.check()?;
    for name in adapter.variables() {
        host.export(name)?;
    }
    let absolute =
        |word: &String| resolve(Path::new(word), folder, host).to_string_lossy().into_owned();
    if let Some(argv) = &adapter.argv {
        let words = argv.split()?.into_iter().enumerate().map(|(index, word)| {
            let is_file = Path::new(&absolute(&word)).is_file();
            let on_path = || !word.contains('/') && host.find(&word, folder).is_ok();
            let is_path =
                if index == 0 { word.contains('/') || (is_file && !on_path()) } else { is_file };
            if is_path { absolute(&word) } else { word }
        });
        adapter.argv = Some(Words::Array(words.collect()));
    }
    adapter.program =
        adapter.program.take().map(|name| if name.contains('/') { absolute(&name) } else { name });
    if let Some(file) = adapter.model.as_mut().filter(|_| adapter.kind == Kind::LlamaCpp) {
        let path = PathBuf::from(absolute(file));
        *file = path.canonicalize().unwrap_or(path).to_string_lossy().into_owned();
    }
    for path in adapter.read.iter_mut().chain(&mut adapter.write).chain(&mut adapter.mmproj) {
        *path = resolve(path, folder, host);
        host.check_grant(path)?;
    }
    Ok(())
}

impl Environment {
    /// Reads a task file and makes its paths absolute.
    pub fn read_task(&self, path: &Path) -> Result<TaskFile> {
        let (task, folder) = read_input(path, &self.limits)?;
        self.resolve_task(task, &folder).map_err(|error| error.within(path.display()))
    }

    /// Makes the paths absolute that a file in `folder` gave.
    pub fn resolve_task(&self, mut task: TaskFile, folder: &Path) -> Result<TaskFile> {
        for path in task.artifact_root.iter_mut().chain(&mut task.held_out) {
            *path = resolve(path, folder, &self.host);
        }
        if let Some(action) = &mut task.action {
            let mut grants = action.grants();
            self.resolve_grants(&mut grants, folder)?;
            (action.read, action.write, action.sockets) =
                (grants.read, grants.write, grants.sockets);
        }
        self.resolve_grants(&mut task.sandbox, folder).map(|()| task)
    }

    /// Checks `[sandbox]` grants, and makes their paths absolute.
    pub fn resolve_grants(&self, grants: &mut Grants, folder: &Path) -> Result<()> {
        for name in &grants.env {
            if name == KEY_VARIABLE {
                return Err(key_requested("`env` under [sandbox]"));
            }
            self.host.export(name)?;
        }
        grants.paths_mut().try_for_each(|path| {
            *path = resolve(path, folder, &self.host);
            self.host.check_grant(path)
        })
    }

    /// The task and the project that it is about. Without an `artifact_root`, that is the
    /// nearest folder, from that of `source` up to the top of the repository, with a policy, or
    /// else with tests. With a `tree`, the policy is that tree's and not the one on the disk.
    /// It is refused if one of `uses` needs a setting that the user has not trusted.
    pub(crate) fn settle_task(
        &self,
        given: TaskFile,
        mut source: Source,
        tree: Option<(&Store, &Listing)>,
        registry: &Registry,
        uses: &[Use],
    ) -> Result<(Task, Source)> {
        let nearest = |fits: &dyn Fn(&Project) -> bool| {
            let fits = |prefix: &&Path| fits(&Project { root: &source.root.join(prefix), tree });
            source.prefix.ancestors().find(fits).map(Path::to_owned)
        };
        let governed = nearest_policy(&source, tree);
        if given.artifact_root.is_none() {
            let has_tests = |project: &Project| {
                !project.root.ends_with("tests")
                    && !project.root.ends_with("test")
                    && test_command(project, &self.host).is_some()
            };
            let is_top = source.prefix.as_os_str().is_empty();
            source.prefix = governed
                .or_else(|| nearest(&|project| is_top || has_tests(project)))
                .unwrap_or_default();
        } else if let Some(above) = governed.filter(|above| *above != source.prefix) {
            let policy = source.root.join(above).join(POLICY_FILE);
            self.warn(format!(
                "{} lies above the `artifact_root`, and does not apply.",
                policy.display()
            ));
        }
        let project = Project { root: &source.artifact_root(), tree };
        let policy = self.read_policy(&project, registry)?;
        let settings = self.settings_to_trust(&policy, &source);
        let mut approved_words = words_of(gate_commands(&given));
        if self.trust.trusts(&settings) {
            approved_words.extend(words_of(gate_commands(&policy)));
        }
        // What the user's own task replaces is not used.
        let mut uses = uses.to_vec();
        if given.setup.is_some() {
            uses.retain(|used| *used != Use::Setup);
        }
        let has_own_action = given.action.is_some();
        let mut task = given.resolve(policy)?;
        if has_own_action || task.terms.action.is_none() {
            uses.retain(|used| *used != Use::Action);
        }
        if let Some(path) = task
            .terms
            .sandbox
            .write
            .iter()
            .chain(task.terms.action.iter().flat_map(|action| &action.write))
            .find(|path| real_path(path).starts_with(&source.root))
        {
            let message =
                format!("`write` grants {}, which is in your own checkout", path.display());
            return Err(Error::invalid(
                message,
                "Remove it: the commands can write all of their own copy.",
            ));
        }
        self.trust.require(&settings, &uses)?;
        if !uses.is_empty() {
            grant_named_paths(&mut task.terms, approved_words, &self.host, &source);
        }
        Ok((task, source))
    }

    /// The policy in `folder`, if there is one.
    pub fn policy_in(&self, folder: &Path, registry: &Registry) -> Result<TaskFile> {
        self.read_policy(&Project { root: folder, tree: None }, registry)
    }

    /// What the policies hold out, from the artifact root up to the top of the repository.
    pub fn held_out_above(&self, source: &Source) -> Result<Vec<PathBuf>> {
        let held_out = source.prefix.ancestors().map(|folder| {
            Ok(self.policy_in(&source.root.join(folder), &Registry::default())?.held_out)
        });
        held_out.collect::<Result<Vec<_>>>().map(|all| all.concat())
    }

    /// Anyone may have written a repository's policy, so it cannot reach for a credential, even
    /// with trust.
    pub(crate) fn read_policy(&self, project: &Project, registry: &Registry) -> Result<TaskFile> {
        let path = &project.root.join(POLICY_FILE);
        let mut policy = match project.tree {
            _ if !project.has(POLICY_FILE) => return Ok(TaskFile::default()),
            None => self.read_task(path)?,
            Some(_) => {
                let name = format!("the base's {POLICY_FILE}");
                let bytes = project.read(POLICY_FILE).ok_or_else(|| {
                    Error::invalid(format!("{name} cannot be read from git"), "Run `git fsck`.")
                })?;
                let policy = input::parse(&name, &bytes, &self.limits)?;
                self.resolve_task(policy, project.root).map_err(|error| error.within(name))?
            }
        };
        let refuse = |what: String| {
            let hint =
                "If you trust it, move that setting to a task file, and pass that with --task.";
            Err(Error::invalid(
                format!("{}: a repository's policy cannot {what}", path.display()),
                hint,
            ))
        };
        if policy
            .artifact_root
            .as_ref()
            .is_some_and(|root| root.canonicalize().ok().as_deref() != path.parent())
        {
            return refuse("move the `artifact_root`".to_owned());
        }
        let mut grants = policy
            .sandbox
            .clone()
            .and(policy.action.as_ref().map(Action::grants).unwrap_or_default());
        let is_models = |name: &String| {
            registry.models.iter().any(|model| model.adapter.variables().any(|v| v == name))
        };
        if let Some(name) =
            grants.env.iter().find(|name| looks_like_credential(name) || is_models(name))
        {
            return refuse(format!("name the credential {name}"));
        }
        if let Some(granted) =
            grants.paths_mut().chain(&mut policy.held_out).find(|granted| self.host.hides(granted))
        {
            return refuse(format!("open the hidden path {}", granted.display()));
        }
        let holds_ours = |path: &&PathBuf| {
            let path = real_path(path);
            self.own_dirs.iter().any(|own| own.starts_with(&path) || path.starts_with(own))
        };
        if let Some(granted) = grants.write.iter().find(holds_ours) {
            return refuse(format!(
                "write {}, which holds your registry or your runs",
                granted.display()
            ));
        }
        Ok(policy)
    }
}
