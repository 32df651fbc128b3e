//! Writes a PASS's attestation, and attaches it to a commit.

use countersign_core::attestation::{AttestationFacts, PAYLOAD_TYPE, Statement};
use countersign_core::event::Landing;
use countersign_core::run_kind::RunKind;
use countersign_core::text::document;
use countersign_core::verdict::Pass;
use countersign_core::{BlobStore, Digest, Oid, Result};
use countersign_workspace::{Commits, Git, Mode};

use crate::attested::ensure_commit_has_tree;
use crate::run::Run;

/// Signs a statement that `pass` was landed as `commit`, and returns the digest of its blob.
pub(super) fn write_attestation(run: &Run, pass: &Pass, commit: &Oid) -> Result<Digest> {
    let store = &run.workspace.store;
    let base = &run.setup.base;
    let changes = store.contents(&base.tree, &pass.subject().tree, usize::MAX)?;
    let mut files = Vec::new();
    for change in &changes.list {
        let digest = match &change.new {
            Some(new) if new.mode == Mode::Submodule => continue,
            Some(_) => Some(Digest::of(changes.contents(&change.new))),
            None => None,
        };
        files.push((change.full_path.display().to_string(), digest));
    }
    // A loop ticks its backlog in the run's base, so that base differs from the commit before it.
    let tree_before_tick = match &base.head {
        Some(parent) if run.setup.kind() == RunKind::LoopCycle => Some(store.tree_of(parent)?),
        _ => None,
    };
    let state = run.state();
    let ledger_head = run.record.head().ok_or_else(|| state.illegal_step("the ledger is empty"))?;
    let circumstances = AttestationFacts {
        commit: state.delivered_commit().unwrap_or(commit).clone(),
        tree_before_tick,
        files: files.into_iter().collect(),
        ledger_head: ledger_head.clone(),
        key_id: run.session.keys.key().id().to_owned(),
        signed_at: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
    };
    let statement = document(&Statement::of(state, circumstances)?);
    let envelope = run.session.keys.seal(PAYLOAD_TYPE, statement.as_bytes())?;
    run.record.put("the attestation", document(&envelope).as_bytes())
}

impl Run<'_> {
    /// Attaches the attestation, as a git note, to a commit that has the signed tree: by default
    /// the run's own. The tree gets it too, so a commit that was squashed or reworded still finds it.
    pub fn attach_attestation(&self, commit: Option<&str>) -> Result<Oid> {
        let state = self.state();
        let (Some(pass), Some(Landing { commit: landed, attestation: Some(blob), .. })) =
            (state.pass(), state.landing())
        else {
            return Err(state.illegal_step("there is no attestation"));
        };
        let kind = self.setup.kind();
        if !kind.judges_whole_work() {
            return Err(
                state.illegal_step("this is one step of a team, and only its verifier attests")
            );
        }
        let commits = Commits::open(Git::find(&self.workspace.host)?, &self.setup.source.root)?;
        let own_commit = match &self.setup.submission {
            Some(checked) if !kind.makes_a_branch() => {
                checked.commit.as_ref().map_or("HEAD", Oid::as_str)
            }
            _ => state.delivered_commit().unwrap_or(landed).as_str(),
        };
        let commit = commits.resolve(commit.unwrap_or(own_commit))?;
        let tree = &pass.subject().tree;
        ensure_commit_has_tree(&commits, &commit, tree)?;
        let attestation = self.record.get(blob)?;
        commits.set_note(&commit, &attestation)?;
        commits.set_note(tree, &attestation)?;
        Ok(commit)
    }
}
