//! Checks a manifest, and makes a campaign's folder from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::input::{self, over_limit};
use countersign_core::task::Grants;
use countersign_core::text::{nearest, shorten, try_document};
use countersign_core::{BlobStore, Digest, Error, IoContext, Oid, Result, RunId};
use countersign_ledger::BlobDir;
use countersign_sandbox::Sandbox;
use countersign_session::Session;
use countersign_session::input::{read_bounded, resolve};
use countersign_workspace::{Audience, Checkout, Git, Store, history_dir, locate};

use crate::manifest::{ExecutorKind, JobFile, Manifest, Shards, SlurmTable};
use crate::plan::{CampaignPlan, Job, Seal, Work};
use crate::sealed::Sealed;
use crate::template::{Template, placeholder_names};
use crate::validate::{
    check_job, is_identifier, parse_parameters, parse_slots, parse_variables, sort_jobs,
};
use crate::{executor, lines, task};

const DEFAULT_TIMEOUT_SECS: u64 = 24 * 3600;
const DEFAULT_FAILURE_STREAK: u64 = 25;

/// The manifest and the options from which a new campaign is frozen.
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
pub(crate) struct ParsedManifest<'a> {
    pub(crate) session: &'a Session,
    pub(crate) launch: &'a Launch,
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
    manifest: Manifest,
}

impl<'a> ParsedManifest<'a> {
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

    /// Hashes the files that the manifest seals. Nothing in `campaign_dir` is sealed.
    pub(crate) fn sealed(&self, campaign_dir: &Path) -> Result<Sealed> {
        Sealed::hash(
            &self.manifest.sealed,
            self.folder(),
            campaign_dir,
            &self.session.environment.host,
        )
    }

    fn executor(&self) -> ExecutorKind {
        self.launch.executor.unwrap_or(self.manifest.executor)
    }

    /// Checks the manifest and makes its plan. All that the plan refers to is stored in `dir`.
    pub(crate) fn freeze(mut self, id: RunId, dir: &Path) -> Result<CampaignPlan> {
        let environment = &self.session.environment;
        let blob_dir = BlobDir(dir, self.session.keys.key());
        let launch = self.launch;
        let in_manifest = |error: Error| error.within(launch.manifest.display());
        let mut jobs = self.freeze_jobs(dir).map_err(in_manifest)?;
        let (slots, slot_variables) =
            parse_slots(self.manifest.slots.take()).map_err(in_manifest)?;
        if self.manifest.max_cost_usd.is_some_and(|limit| !limit.is_finite() || limit <= 0.0) {
            let error = Error::invalid("`max_cost_usd` is no amount", "Give US dollars, over 0.");
            return Err(in_manifest(error));
        }
        let executor = self.executor();
        if executor == ExecutorKind::Slurm {
            executor::check_slurm(self.session, &jobs, &slot_variables)?;
        } else if !launch.no_sandbox {
            Sandbox::detect(&environment.host)?;
        }

        let sealed = self.sealed(dir).map_err(in_manifest)?;
        let history = self.find_history();
        let (workdir, snapshot) = if self.manifest.snapshot || launch.snapshot {
            let (copy, tree) = self.copy_code(dir, &sealed, &mut jobs)?;
            (copy, Some(tree))
        } else {
            (self.folder().to_owned(), None)
        };
        let seal = store_seal(&blob_dir, &sealed);
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(CampaignPlan {
            id,
            name: self.manifest.name.as_ref().map_or(stem, |name| shorten(name, 200)),
            manifest_sha256: blob_dir.put("the manifest", &self.bytes)?,
            workdir,
            manifest: self.path,
            snapshot,
            history: history?,
            seal: seal?,
            jobs,
            slots,
            slot_variables,
            try_first: self.manifest.try_first || launch.try_first,
            pause_after_failures: self
                .manifest
                .pause_after_failures
                .unwrap_or(DEFAULT_FAILURE_STREAK),
            max_cost_usd: self.manifest.max_cost_usd,
            executor,
            contained: !launch.no_sandbox,
        })
    }

    /// The git directory of the repository around the manifest, if there is one.
    fn find_history(&self) -> Result<Option<PathBuf>> {
        if let Ok(git) = Git::find_any_version(&self.session.environment.host)
            && let Ok(source) = locate(&git, self.folder())
        {
            return history_dir(&git, &source);
        }
        tracing::debug!("no repository was found around the manifest");
        Ok(None)
    }

    fn freeze_jobs(&mut self, dir: &Path) -> Result<Vec<Job>> {
        let files = sort_jobs(std::mem::take(&mut self.manifest.jobs))?;
        let names: Vec<String> = files.iter().map(|job| job.name.clone()).collect();
        let mut jobs = Vec::new();
        for file in files {
            let place = format!("the job `{}`", file.name);
            jobs.push(self.freeze_job(file, &names, dir).map_err(|error| error.within(place))?);
        }
        let limit = self.session.environment.limits.campaign_shards;
        if jobs.iter().map(Job::units).fold(0, u64::saturating_add) > limit as u64 {
            return Err(over_limit("the number of shards", "campaign_shards", limit));
        }
        Ok(jobs)
    }

    /// Checks one job. `job_names` are those of all jobs, in the plan's order.
    fn freeze_job(&self, mut file: JobFile, job_names: &[String], dir: &Path) -> Result<Job> {
        let environment = &self.session.environment;
        let parameters = parse_parameters(std::mem::take(&mut file.variants))?;
        let (lines, shards) = match &file.shards {
            None => (None, 1),
            Some(Shards::Count(count)) => (None, *count),
            Some(Shards::Lines(path)) => {
                let path = resolve(path, self.folder(), &environment.host);
                let (digest, count) = lines::freeze(environment, &path, dir)?;
                (Some(digest), count)
            }
        };
        if shards == 0 {
            return Err(Error::invalid(
                "it has no shards",
                "Give a count from 1, or a file with lines.",
            ));
        }
        let work = self.freeze_work(&file, &parameters, lines.as_ref())?;
        let mut grants = self.manifest.sandbox.clone().and(file.sandbox);
        environment.resolve_grants(&mut grants, self.folder())?;
        let index_of = |name: &String| job_names.iter().position(|other| other == name);
        let job = Job {
            name: file.name,
            work,
            parameters,
            shards,
            lines,
            timeout_secs: file.timeout.map_or(DEFAULT_TIMEOUT_SECS, |time| time.0),
            retries: file.retries,
            retry_delay_secs: file.retry_delay.map_or(0, |time| time.0),
            after: file.after.iter().filter_map(index_of).collect(),
            prune: file.prune,
            spot_checks: file.spot_checks,
            variables: parse_variables(file.env)?,
            grants: self.launch.grants.clone().and(grants),
            slurm: SlurmTable {
                options: [&self.manifest.slurm.options[..], &file.slurm.options].concat(),
                bundle: file.slurm.bundle.or(self.manifest.slurm.bundle),
            },
        };
        check_job(&job)?;
        Ok(job)
    }

    /// Checks a job's command or task.
    fn freeze_work(
        &self,
        file: &JobFile,
        parameters: &[(String, Vec<String>)],
        lines: Option<&Digest>,
    ) -> Result<Work> {
        let names = placeholder_names(parameters);
        match (&file.command, &file.task) {
            (Some(command), None) if file.worker.is_none() && file.supervisor.is_none() => {
                self.check_placeholders(command.argv(), &names, lines, parameters.len())?;
                let words = Template::command(command.argv(), &names)?;
                // The command is refused now if it cannot be rewritten when its slots start.
                Template::strict(&words)?;
                // The program is looked for now, unless it could be found only later or elsewhere.
                let has_placeholder = words[0].names().next().is_some();
                let may_come_later = !file.after.is_empty() || file.env.contains_key("PATH");
                if !has_placeholder && !may_come_later && self.executor() == ExecutorKind::Local {
                    self.session.environment.host.find(&command.argv()[0], self.folder())?;
                }
                Ok(Work::Command(words))
            }
            (None, Some(path)) if file.spot_checks == 0 => {
                let options = &self.launch.options;
                let spec = task::freeze(self.session, self.folder(), options, path, file, &names)?;
                self.check_placeholders(&[spec.task.to_string()], &names, lines, parameters.len())?;
                Ok(Work::Task(spec))
            }
            _ => {
                let hint = "`worker` and `supervisor` go with a `task`, and `spot_checks` with a `command`.";
                Err(Error::invalid("it needs either a `command` or a `task`", hint))
            }
        }
    }

    /// Refuses a placeholder for which the job has no value, and warns of what looks like a typo.
    fn check_placeholders(
        &self,
        words: &[String],
        names: &[&str],
        lines: Option<&Digest>,
        parameters: usize,
    ) -> Result<()> {
        let uses = |name| {
            words.iter().any(|word| Template::parse(word, names).names().any(|used| used == name))
        };
        if lines.is_none() && uses("line") {
            return Err(Error::invalid(
                "it uses `{line}`, and its shards are a count",
                "Set `shards` to the name of a file.",
            ));
        }
        if parameters == 0 && uses("variant") {
            return Err(Error::invalid(
                "it uses `{variant}`, and has no `variants`",
                "Add some, or remove it.",
            ));
        }
        for after_brace in words.iter().flat_map(|word| word.split('{').skip(1)) {
            let Some((word, _)) = after_brace.split_once('}') else { continue };
            if word.len() <= 2 || !is_identifier(word) || names.contains(&word) {
                continue;
            }
            let is_shell_variable = words.iter().any(|text| text.contains(&format!("${{{word}}}")));
            // A very short word is near to much by chance.
            if !is_shell_variable
                && let Some(near) = nearest(word, names.iter().copied())
                && (word.len() > 3 || near.starts_with(word))
            {
                self.session.environment.warn(format!(
                    "`{{{word}}}` is no placeholder, and stays as it is. Did you mean `{{{near}}}`?"
                ));
            }
        }
        Ok(())
    }

    /// Copies the project into `dir`, and returns the copy of the manifest's folder and the tree
    /// that was copied. The copy has links to the data and the dependencies that git ignores.
    fn copy_code(&self, dir: &Path, sealed: &Sealed, jobs: &mut [Job]) -> Result<(PathBuf, Oid)> {
        let environment = &self.session.environment;
        let git = Git::find(&environment.host)?;
        let source = locate(&git, self.folder())?;
        let granted = jobs.iter().flat_map(|job| job.grants.read.iter().chain(&job.grants.write));
        let linked: BTreeSet<PathBuf> = granted.chain(sealed.covering_paths()).cloned().collect();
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
                fs::create_dir_all(link.parent().unwrap_or(&link)).at("create", &link)?;
                std::os::unix::fs::symlink(&path, &link).at("create", &link)?;
            }
        }
        let variables = environment.host.project_variables(|folder| copy.relocate(folder))?;
        let own_path =
            variables.into_iter().find(|(name, _)| name == "PYTHONPATH").map(|(_, path)| path);
        if let Some(imports) = copy.python_path(&base.borrowed, own_path.as_deref()).or(own_path) {
            for job in jobs {
                job.variables
                    .entry("PYTHONPATH".into())
                    .or_insert(imports.to_string_lossy().into());
            }
        }
        Ok((copy.workdir(), base.tree))
    }
}

/// Stores the list of sealed files, if there are any.
fn store_seal(blob_dir: &BlobDir, sealed: &Sealed) -> Result<Option<Seal>> {
    if sealed.files.is_empty() {
        return Ok(None);
    }
    let list = blob_dir.put("the list of sealed files", try_document(sealed)?.as_bytes())?;
    Ok(Some(Seal { files: sealed.files.len() as u64, list }))
}
