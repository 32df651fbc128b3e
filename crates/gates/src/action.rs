//! Runs an outside action's two commands, each on a fresh checkout of the content.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use countersign_core::action::{Action, DryRun};
use countersign_core::command::CommandLine;
use countersign_core::contract::Baseline;
use countersign_core::task::{Grants, Terms};
use countersign_core::text::{excerpt, list};
use countersign_core::{Code, Digest, Error, Oid, Result};
use countersign_sandbox::{Output, Process};
use countersign_source::Language;
use countersign_workspace::{Mode, Store};

use crate::files::{manifest, plain};
use crate::{Candidate, Gates, Records, Shell};

const EXCERPT_BYTES: usize = 4000;
const MOST_LINKS: usize = 40;
const SCRIPT_ENDINGS: [&str; 7] = ["sh", "bash", "zsh", "rb", "pl", "php", "mk"];

/// Names everything that the action's commands will find, since any file can steer them.
pub(crate) fn content_sha256(candidate: &Candidate) -> Digest {
    Digest::of(format!("tree {}\n{}", candidate.tree, manifest(candidate.changes)))
}

/// The programs of `base` that the action's commands name, unless `allow` names them too. A
/// worker who could edit one would choose what the dry run says, and who gets the credentials.
pub fn action_scripts(store: &Store, base: &Oid, terms: &Terms) -> Result<Vec<PathBuf>> {
    let mut scripts = scripts_of(
        store,
        base,
        terms.action.iter().flat_map(|action| [&action.dry_run, &action.command]),
    )?;
    scripts.retain(|path| !terms.allow.iter().any(|pattern| plain(Path::new(pattern)) == *path));
    Ok(scripts)
}

/// The programs of `base` that `commands` name.
pub fn scripts_of<'a>(
    store: &Store,
    base: &Oid,
    commands: impl Iterator<Item = &'a CommandLine>,
) -> Result<Vec<PathBuf>> {
    let words = commands.flat_map(|command| command.argv());
    let words = words.flat_map(|word| {
        [word.as_str()]
            .into_iter()
            .chain(word.split(|c: char| c.is_whitespace() || "\"';&|()".contains(c)))
    });
    let words: Vec<&str> = words.collect();
    // Make takes the first of these that exists.
    let makefiles =
        ["GNUmakefile", "makefile", "Makefile"].into_iter().filter(|_| words.contains(&"make"));
    let mut scripts: Vec<PathBuf> = makefiles.clone().map(PathBuf::from).collect();
    // By name alone, as the command may change its folder or build the path.
    let mut names: Vec<String> = words
        .iter()
        .filter_map(|word| word.rsplit('/').next())
        .chain(makefiles)
        .map(String::from)
        .collect();
    let modules =
        words.iter().skip_while(|word| **word != "-m").find(|word| !matches!(**word, "-m" | ""));
    let module = modules.and_then(|module| module.rsplit('.').next());
    names.extend(module.map(|module| format!("{module}.py")));
    let package = module.map(|module| format!("/{module}/__main__.py"));
    let is_named = |path: &[u8], _| {
        names.iter().any(|name| path.rsplit(|byte| *byte == b'/').next() == Some(name.as_bytes()))
            || package.as_ref().is_some_and(|it| [b"/", path].concat().ends_with(it.as_bytes()))
    };
    let listing = store.listing(base)?;
    let (mut named, mut links) = (listing.select(is_named), 0);
    while let Some((full_path, entry)) = named.pop() {
        if entry.mode == Mode::Link && links < MOST_LINKS {
            links += 1;
            scripts.extend(Some(store.relative(&full_path)).filter(|it| !it.starts_with("..")));
            for (_, target) in store.read(vec![(full_path.clone(), entry.clone())])? {
                let name = target.rsplit(|byte| *byte == b'/').next();
                named.extend(
                    listing.select(|path, _| path.rsplit(|byte| *byte == b'/').next() == name),
                );
            }
            continue;
        }
        let path = store.relative(&full_path);
        if path.starts_with("..") {
            continue;
        }
        let ending = path.extension().unwrap_or_default().to_string_lossy();
        let is_program = entry.mode == Mode::Executable
            || path.ends_with("Makefile")
            || Language::of(&path).is_some()
            || SCRIPT_ENDINGS.contains(&&*ending)
            || store.contents_of(base, &path)?.is_some_and(|bytes| bytes.starts_with(b"#!"));
        if is_program && !scripts.contains(&path) {
            scripts.push(path);
        }
    }
    Ok(scripts)
}

/// How a command ended, with an excerpt of `log`.
pub fn ending(output: &Output, log: &str) -> String {
    format!("{}\n{}", output.ending, excerpt(log, EXCERPT_BYTES)).trim_end().to_owned()
}

fn variables(action: &Action, content: &Digest) -> [(&'static str, OsString); 3] {
    [
        ("COUNTERSIGN_ACTION", action.name.as_str().into()),
        ("COUNTERSIGN_ACCOUNT", action.account.as_str().into()),
        ("COUNTERSIGN_CONTENT_SHA256", content.as_str().into()),
    ]
}

impl Gates<'_> {
    /// Makes the spare copy hold `tree` and what the setup command adds, and nothing else.
    fn lay_out(&self, tree: &Oid, baseline: &Baseline) -> Result<()> {
        self.spare.wipe()?;
        self.prepare(&self.spare, tree, &self.store.kept(tree)?)?;
        let Some(setup) = &self.shell.terms.setup else { return Ok(()) };
        (self.announce)(setup, "for the action");
        let output = self.shell.set_up(&self.spare, setup)?;
        let altered = self.spare.modified()?.into_iter().map(|path| path.display().to_string());
        let message = match list(altered.filter(|path| !baseline.rewritten.contains(path)), 10) {
            _ if !output.succeeded() => {
                format!("`{setup}` {}", ending(&output, &output.stdout.text()))
            }
            files if !files.is_empty() => format!("`{setup}` altered the content: {files}"),
            _ => return Ok(()),
        };
        Err(Error::new(Code::CommandCannotRun, message, "Mend that, then try again."))
    }

    /// It gets what the gates get, and none of the action's own grants.
    pub(crate) fn dry_run(
        &self,
        action: &Action,
        candidate: &Candidate,
        records: &dyn Records,
    ) -> Result<DryRun> {
        let content_sha256 = content_sha256(candidate);
        self.lay_out(candidate.tree, candidate.baseline)?;
        (self.announce)(&action.dry_run, "the dry run");
        let process =
            self.shell.process(&self.spare, &action.dry_run, self.shell.network(), None)?;
        let output = process
            .envs(variables(action, &content_sha256))
            .env("COUNTERSIGN_DRY_RUN", "1")
            .run()?;
        self.spare.wipe()?;
        let log = output.stdout.text();
        Ok(DryRun {
            content_sha256,
            passed: output.succeeded(),
            text: format!("`{}` {}", action.dry_run, ending(&output, &log)),
            log: records.put("the dry run's output", log.as_bytes())?,
        })
    }

    /// The action's own command, with all in place that could fail beforehand. It is not started.
    pub fn action(
        &self,
        action: &Action,
        tree: &Oid,
        content: &Digest,
        baseline: &Baseline,
    ) -> Result<Process> {
        if let Some(name) = action.env.iter().find(|name| self.shell.host.var(name).is_none()) {
            let message = format!("{name} is not set, so the action was not started");
            return Err(Error::new(Code::Authentication, message, "Export it, then try again."));
        }
        if let Some(path) = action.write.iter().find(|path| !path.exists()) {
            let message = format!("there is no {}, so the action was not started", path.display());
            return Err(Error::invalid(message, "Create it, then try again."));
        }
        self.lay_out(tree, baseline)?;
        let sandbox: Grants = self.shell.terms.sandbox.clone().and(action.grants());
        let terms = &Terms { sandbox, ..self.shell.terms.clone() };
        let shell = Shell { terms, shared: self.shell.shared.clone(), ..self.shell };
        let process = shell.process(&self.spare, &action.command, shell.network(), None)?;
        Ok(process.envs(variables(action, content)))
    }
}
