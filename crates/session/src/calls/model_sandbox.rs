//! Where models read when there is no run: an empty folder, or a copy of a project.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::contract::ProjectLocation;
use countersign_files::private_dir;
use countersign_ledger::leak;
use countersign_models::{CallDirs, CallRequest};
use countersign_sandbox::{Host, Policy, Sandbox};
use countersign_workspace::{Audience, Checkout, CopyState, Git, Store};

use crate::calls::call_loop::{AskError, ask_model};
use crate::calls::call_result::CallResult;
use crate::calls::plain_asker::PlainAsker;
use crate::calls::retry_policy::RetryPolicy;
use crate::environment::Environment;
use crate::folders::HOMES;
use crate::progress::Progress;
use crate::scratch::Scratch;
use crate::session::Session;

/// A sandbox and a scratch folder for calls outside a run. The folder goes when this is dropped.
pub struct ModelSandbox {
    pub host: Host,
    pub sandbox: Sandbox,
    scratch: Scratch,
}

impl ModelSandbox {
    /// Makes a sandbox in which models cannot see the paths `hidden`.
    pub fn new(environment: &Environment, hidden: &[PathBuf], no_sandbox: bool) -> Result<Self> {
        let mut host = environment.host.clone();
        for path in hidden {
            host.hide(path.clone());
        }
        let sandbox = sandbox(&host, no_sandbox)?;
        Ok(Self { host, sandbox, scratch: Scratch::within(&environment.work_dir)? })
    }

    /// Announces the request and asks its model. `parse` reads a reply, and `record` gets each call
    /// as it comes back.
    pub fn ask<T>(
        &self,
        session: &Session,
        request: CallRequest,
        retry_policy: &RetryPolicy,
        parse: impl Fn(&str) -> Result<T>,
        record: impl FnMut(CallResult) -> Result<()>,
    ) -> Result<T, AskError> {
        session.check_halt().map_err(AskError::Stopped)?;
        session.announce(request.model, request.packet.purpose());
        let caller = session.caller(&self.host, self.sandbox);
        ask_model(
            &caller,
            request,
            retry_policy,
            PlainAsker { session: Some(session), parse, record },
        )
    }

    /// The folders for a call that sees no files. Calls that are made at one time each need a `name`
    /// of their own.
    pub fn empty(&self, name: &str) -> Result<CallDirs> {
        let folder = self.scratch.path().join(name);
        let tree = folder.join("tree");
        private_dir(&tree)?;
        Ok(CallDirs {
            workdir: tree.clone(),
            tree,
            project: None,
            scratch: folder.join("scratch"),
            policy: Policy::default(),
            variables: Vec::new(),
            homes: self.scratch.path().join(HOMES),
            files: Vec::new(),
        })
    }

    /// The folders for a call that sees a copy of the project, without the ignored files, the paths
    /// `left_out`, and the files that give instructions to agents.
    pub fn project(
        &self,
        session: &Session,
        source: &ProjectLocation,
        left_out: &[PathBuf],
    ) -> Result<CallDirs> {
        let environment = &session.environment;
        let root = ProjectLocation { prefix: PathBuf::new(), ..source.clone() };
        let store = Store::open(Git::find(&self.host)?, self.scratch.store_dir(), root);
        let snapshot =
            store.create(&[&environment.own_dirs, left_out].concat(), Audience::Models)?;
        environment.announce_left_out(&snapshot.base.left_out, source.in_git);
        let files = store.files(&snapshot.base.tree)?;
        if let Some(file) = session.file_with_key(&source.root, &files) {
            return Err(leak(&format!("the key is in the project's file {}", file.display())));
        }
        if !snapshot.untracked.is_empty() {
            (environment.progress)(Progress::Untracked(&snapshot.untracked));
        }
        let copy = Checkout::new(&store, self.scratch.path().join("project"));
        let is_agent_file = |path: &Path| session.vendors.instructs_agents(path);
        copy.reset_without(&snapshot.base.tree, is_agent_file, CopyState::PossiblyModified)?;
        Ok(CallDirs {
            tree: copy.tree().to_owned(),
            workdir: copy.workdir(),
            project: Some(source.clone()),
            files,
            ..self.empty("reader")?
        })
    }
}

/// The back end that contains processes here, or none if the user has declined it.
pub fn sandbox(host: &Host, is_declined: bool) -> Result<Sandbox> {
    if is_declined { Ok(Sandbox::None) } else { Sandbox::detect(host) }
}
