//! Checks a manifest, and makes a campaign's folder from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::input::{self, over_limit};
use countersign_core::task::Grants;
use countersign_core::text::{document, nearest, shorten};
use countersign_core::{BlobStore, Digest, Error, IoContext, Oid, Result, RunId};
use countersign_ledger::BlobDir;
use countersign_sandbox::Sandbox;
use countersign_session::Session;
use countersign_session::input::{read_bounded, resolve};
use countersign_workspace::{Audience, Checkout, Git, Store, history_dir, locate};

use crate::checks::{check_job, in_order, is_identifier, parameters, slots, variables};
use crate::manifest::{ExecutorKind, JobFile, Manifest, Shards, SlurmTable};
use crate::plan::{Job, Plan, Seal, Work};
use crate::sealed::Sealed;
use crate::template::{BUILT_IN, Template};
use crate::{executor, lines, task};

const TIMEOUT_SECS: u64 = 24 * 3600;
const FAILURE_STREAK: u64 = 25;

/// What the user asks for.
pub struct Launch {
    pub manifest: PathBuf,
    pub dir: Option<PathBuf>,
    /// What the user grants in every project.
    pub grants: Grants,
    pub executor: Option<ExecutorKind>,
    pub try_first: bool,
    pub snapshot: bool,
    pub no_sandbox: bool,
    /// The global options that a supervised shard is to get.
    pub options: Vec<String>,
}

/// A manifest that has been read.
pub(crate) struct Draft<'a> {
    pub(crate) session: &'a Session,
    pub(crate) launch: &'a Launch,
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
    manifest: Manifest,
}

impl<'a> Draft<'a> {
    pub(crate) fn read(session: &'a Session, launch: &'a Launch) -> Result<Self> {
        let limits = &session.environment.limits;
        let bytes = read_bounded(&launch.manifest, limits)?;
        let manifest = input::parse(&launch.manifest.display().to_string(), &bytes, limits)?;
        let path = launch.manifest.canonicalize().at("find", &launch.manifest)?;
        if path.to_str().is_none() {
            return Err(Error::invalid(
                format!("{} is not a path in UTF-8", path.display()),
                "Rename it.",
            ));
        }
        Ok(Self { session, launch, path, bytes, manifest })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// `ours` is the campaign's folder.
    pub(crate) fn sealed(&self, ours: &Path) -> Result<Sealed> {
        Sealed::hash(&self.manifest.sealed, self.folder(), ours, &self.session.environment.host)
    }

    /// Stores in `dir` all that the plan refers to.
    pub(crate) fn freeze(mut self, id: RunId, dir: &Path) -> Result<Plan> {
        let (environment, shelf) =
            (&self.session.environment, BlobDir(dir, self.session.keys.key()));
        let here = |error: Error| error.within(self.launch.manifest.display());
        let executor = self.launch.executor.unwrap_or(self.manifest.executor);
        let files = in_order(std::mem::take(&mut self.manifest.jobs)).map_err(here)?;
        let names: Vec<String> = files.iter().map(|job| job.name.clone()).collect();
        let jobs = files.into_iter().map(|file| {
            let place = format!("the job `{}`", file.name);
            self.job(file, &names, dir).map_err(|error| here(error.within(place)))
        });
        let mut jobs = jobs.collect::<Result<Vec<Job>>>()?;
        let (units, most) = (jobs.iter().map(Job::units), environment.limits.campaign_shards);
        if units.fold(0, u64::saturating_add) > most as u64 {
            return Err(here(over_limit("the number of shards", "campaign_shards", most)));
        }
        let (slots, slot_variables) = slots(self.manifest.slots.take()).map_err(here)?;
        if self.manifest.max_cost_usd.is_some_and(|most| !most.is_finite() || most <= 0.0) {
            return Err(here(Error::invalid(
                "`max_cost_usd` is no amount",
                "Give US dollars, over 0.",
            )));
        }
        match executor {
            ExecutorKind::Slurm => executor::check_slurm(self.session, &jobs, &slot_variables)?,
            ExecutorKind::Local if self.launch.no_sandbox => {}
            ExecutorKind::Local => drop(Sandbox::detect(&environment.host)?),
        }
        let sealed = self.sealed(dir).map_err(here)?;
        let git = Git::find(&environment.host).ok();
        let source = git.as_ref().and_then(|git| locate(git, self.folder()).ok());
        let history = git.zip(source).map(|(git, source)| history_dir(&git, &source));
        let copied = (self.manifest.snapshot || self.launch.snapshot)
            .then(|| self.copy_code(dir, &sealed, &mut jobs));
        let (workdir, snapshot) = copied.transpose()?.unzip();
        let seal = (!sealed.files.is_empty()).then(|| {
            let list = shelf.put("the list of sealed files", document(&sealed).as_bytes());
            list.map(|list| Seal { files: sealed.files.len() as u64, list })
        });
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Plan {
            id,
            name: self.manifest.name.as_ref().map_or(stem, |name| shorten(name, 200)),
            manifest_sha256: shelf.put("the manifest", &self.bytes)?,
            workdir: workdir.unwrap_or_else(|| self.folder().to_owned()),
            manifest: self.path,
            snapshot,
            history: history.transpose()?.flatten(),
            seal: seal.transpose()?,
            jobs,
            slots,
            slot_variables,
            try_first: self.manifest.try_first || self.launch.try_first,
            pause_after_failures: self.manifest.pause_after_failures.unwrap_or(FAILURE_STREAK),
            max_cost_usd: self.manifest.max_cost_usd,
            executor,
            contained: !self.launch.no_sandbox,
        })
    }

    fn job(&self, file: JobFile, jobs: &[String], dir: &Path) -> Result<Job> {
        let (environment, folder) = (&self.session.environment, self.folder());
        let parameters = parameters(file.variants)?;
        let (lines, shards) = match file.shards.unwrap_or(Shards::Count(1)) {
            Shards::Count(count) => (None, count),
            Shards::Lines(path) => {
                let (digest, count) =
                    lines::freeze(environment, &resolve(&path, folder, &environment.host), dir)?;
                (Some(digest), count)
            }
        };
        if shards == 0 {
            return Err(Error::invalid(
                "it has no shards",
                "Give a count from 1, or a file with lines.",
            ));
        }
        let names: Vec<&str> =
            BUILT_IN.into_iter().chain(parameters.iter().map(|it| it.0.as_str())).collect();
        let work = match (&file.command, &file.task) {
            (Some(command), None) if file.worker.is_none() && file.supervisor.is_none() => {
                self.check_placeholders(command.argv(), &names, lines.as_ref(), parameters.len())?;
                let words = Template::command(command.argv(), &names)?;
                // It is refused now if it cannot be rewritten when its slots start.
                Template::strict(&words)?;
                let is_made = !file.after.is_empty() || file.env.contains_key("PATH");
                let is_here =
                    self.launch.executor.unwrap_or(self.manifest.executor) == ExecutorKind::Local;
                if words[0].names().next().is_none() && !is_made && is_here {
                    environment.host.find(&command.argv()[0], folder)?;
                }
                Work::Command(words)
            }
            (None, Some(path)) if file.spot_checks == 0 => {
                let spec = task::freeze(self, path, [file.worker, file.supervisor], &names)?;
                let texts = [spec.task.to_string()];
                self.check_placeholders(&texts, &names, lines.as_ref(), parameters.len())?;
                Work::Task(spec)
            }
            _ => {
                let hint = "`worker` and `supervisor` go with a `task`, and `spot_checks` with a `command`.";
                return Err(Error::invalid("it needs either a `command` or a `task`", hint));
            }
        };
        let mut grants = self.manifest.sandbox.clone().and(file.sandbox);
        environment.resolve_grants(&mut grants, folder)?;
        let all = &self.manifest.slurm;
        let job = Job {
            name: file.name,
            work,
            parameters,
            shards,
            lines,
            timeout_secs: file.timeout.map_or(TIMEOUT_SECS, |time| time.0),
            retries: file.retries,
            retry_delay_secs: file.retry_delay.map_or(0, |time| time.0),
            after: file
                .after
                .iter()
                .filter_map(|name| jobs.iter().position(|it| it == name))
                .collect(),
            prune: file.prune,
            spot_checks: file.spot_checks,
            variables: variables(file.env)?,
            grants: self.launch.grants.clone().and(grants),
            slurm: SlurmTable {
                options: [&all.options[..], &file.slurm.options].concat(),
                bundle: file.slurm.bundle.or(all.bundle),
            },
        };
        check_job(&job).map(|()| job)
    }

    fn check_placeholders(
        &self,
        words: &[String],
        names: &[&str],
        lines: Option<&Digest>,
        parameters: usize,
    ) -> Result<()> {
        let uses = |name| {
            words.iter().any(|word| Template::parse(word, names).names().any(|it| it == name))
        };
        if lines.is_none() && uses("line") {
            return Err(Error::invalid(
                "it uses `{line}`, and its shards are a count",
                "Set `shards` to the name of a file.",
            ));
        } else if parameters == 0 && uses("variant") {
            return Err(Error::invalid(
                "it uses `{variant}`, and has no `variants`",
                "Add some, or remove it.",
            ));
        }
        let braced = words
            .iter()
            .flat_map(|word| word.split('{').skip(1))
            .filter_map(|it| Some(it.split_once('}')?.0));
        for word in
            braced.filter(|word| word.len() > 2 && is_identifier(word) && !names.contains(word))
        {
            let is_shells = words.iter().any(|it| it.contains(&format!("${{{word}}}")));
            // A very short word is near to much by chance.
            let is_likely = |near: &&str| word.len() > 3 || near.starts_with(word);
            if let Some(near) =
                nearest(word, names.iter().copied()).filter(|it| !is_shells && is_likely(it))
            {
                self.session.environment.warn(format!(
                    "`{{{word}}}` is no placeholder, and stays as it is. Did you mean `{{{near}}}`?"
                ));
            }
        }
        Ok(())
    }

    /// Gives the copy of the manifest's folder. It has links to the data and the dependencies that
    /// git ignores.
    fn copy_code(&self, dir: &Path, sealed: &Sealed, jobs: &mut [Job]) -> Result<(PathBuf, Oid)> {
        let environment = &self.session.environment;
        let git = Git::find(&environment.host)?;
        let source = locate(&git, self.folder())?;
        let granted = jobs.iter().flat_map(|job| job.grants.read.iter().chain(&job.grants.write));
        let linked: BTreeSet<PathBuf> = granted.chain(sealed.tops()).cloned().collect();
        let store = Store::open(git, dir.join("store.git"), source.clone());
        let excluded = [&environment.own_dirs[..], &[dir.to_owned()]].concat();
        let base = store.create(&excluded, Audience::ThisMachine)?.base;
        let copy = Checkout::new(&store, dir.join("code"));
        copy.reset(&base.tree)?;
        copy.link_dependencies(&base.borrowed)?;
        let included = base.included.iter().map(|file| source.root.join(file));
        for path in linked.into_iter().chain(included) {
            let Ok(inside) = path.strip_prefix(&source.root) else { continue };
            let link = copy.tree().join(inside);
            if link.symlink_metadata().is_err() {
                let folder = fs::create_dir_all(link.parent().unwrap_or(&link));
                folder
                    .and_then(|()| std::os::unix::fs::symlink(&path, &link))
                    .at("create", &link)?;
            }
        }
        if let Some(imports) = copy.python_path(&base.borrowed) {
            for job in jobs {
                job.variables
                    .entry("PYTHONPATH".into())
                    .or_insert(imports.to_string_lossy().into());
            }
        }
        Ok((copy.workdir(), base.tree))
    }
}
