//! Runs an outside action's two commands, each on a fresh checkout of the content.

use std::ffi::OsString;

use countersign_core::action::{Action, DryRun};
use countersign_core::contract::Baseline;
use countersign_core::task::{GateSettings, Grants};
use countersign_core::text::{excerpt, list};
use countersign_core::{Code, Digest, Error, Oid, Result};
use countersign_sandbox::{Output, Process};

use crate::files::manifest;
use crate::{BlobStore, Candidate, Gates, Shell};

const EXCERPT_BYTES: usize = 4000;

/// Names everything that the action's commands will find, since any file can steer them.
pub(crate) fn content_sha256(candidate: &Candidate) -> Digest {
    Digest::of(format!("tree {}\n{}", candidate.tree, manifest(candidate.changes)))
}

/// How a command ended, with an excerpt of `log`.
pub fn how_it_ended(output: &Output, log: &str) -> String {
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
                format!("`{setup}` {}", how_it_ended(&output, &output.stdout.text()))
            }
            files if !files.is_empty() => format!("`{setup}` altered the content: {files}"),
            _ => return Ok(()),
        };
        Err(Error::new(Code::CommandCannotRun, message, "Mend that, then try again."))
    }

    /// It gets what the gates get, and none of the action's own grants. It can only look at the
    /// folders that the action will write, unless they are hidden as credentials are.
    pub(crate) fn dry_run(
        &self,
        action: &Action,
        candidate: &Candidate,
        records: &dyn BlobStore,
    ) -> Result<DryRun> {
        let content_sha256 = content_sha256(candidate);
        self.lay_out(candidate.tree, candidate.baseline)?;
        (self.announce)(&action.dry_run, "the dry run");
        let shared =
            [self.shell.shared.clone(), self.shell.host.grants_for(&action.write)].concat();
        let shell = Shell { shared, ..self.shell };
        let process = shell.process(&self.spare, &action.dry_run, shell.network(), None)?;
        let output = process
            .envs(variables(action, &content_sha256))
            .env("COUNTERSIGN_DRY_RUN", "1")
            .run()?;
        self.spare.wipe()?;
        let log = output.stdout.text();
        Ok(DryRun {
            content_sha256,
            passed: output.succeeded(),
            text: format!("`{}` {}", action.dry_run, how_it_ended(&output, &log)),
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
        let terms = &GateSettings { sandbox, ..self.shell.terms.clone() };
        let shell = Shell { terms, shared: self.shell.shared.clone(), ..self.shell };
        let process = shell.process(&self.spare, &action.command, shell.network(), None)?;
        Ok(process.envs(variables(action, content)))
    }
}
