//! Writes a PASS's attestation, and attaches it to a commit.

use countersign_core::attestation::{Circumstances, PAYLOAD_TYPE, Statement};
use countersign_core::text::document;
use countersign_core::verdict::Pass;
use countersign_core::{BlobStore, Digest, Oid, Result};
use countersign_workspace::{Commits, Git, Mode};

use crate::attested::has_tree;
use crate::run::Run;

impl Run<'_> {
    /// Gives the blob of the signed statement.
    pub(crate) fn attest(&self, pass: &Pass, commit: &Oid) -> Result<Digest> {
        let changes = self.workspace.store.contents(
            &self.setup.base.tree,
            &pass.subject().tree,
            usize::MAX,
        )?;
        let files = changes
            .list
            .iter()
            .filter(|change| change.new.as_ref().is_none_or(|new| new.mode != Mode::Submodule));
        let files = files.map(|change| {
            let digest = change.new.as_ref().map(|_| Digest::of(changes.contents(&change.new)));
            (change.full_path.display().to_string(), digest)
        });
        let head = self.journal.head().cloned();
        let tree_before_tick = match &self.setup.base.head {
            Some(parent) if self.setup.is_slice => Some(self.workspace.store.tree_of(parent)?),
            _ => None,
        };
        let known = Circumstances {
            commit: self.state().delivered_commit().unwrap_or(commit).clone(),
            tree_before_tick,
            files: files.collect(),
            ledger_head: head.ok_or_else(|| self.state().illegal("the ledger is empty"))?,
            key_id: self.session.keys.key().id().to_owned(),
            signed_at: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        };
        let statement = document(&Statement::of(self.state(), known)?);
        let envelope = self.session.keys.seal(PAYLOAD_TYPE, statement.as_bytes())?;
        self.journal.put("the attestation", document(&envelope).as_bytes())
    }

    /// Attaches the attestation to a commit that has the signed tree, by default the run's own.
    /// It goes on the tree too, where a commit that was squashed or reworded still finds it.
    pub fn note(&self, commit: Option<&str>) -> Result<Oid> {
        let state = self.state();
        let landing = state
            .landing()
            .and_then(|landing| Some((&landing.commit, landing.attestation.as_ref()?)));
        let (pass, (landed, blob)) =
            state.pass().zip(landing).ok_or_else(|| state.illegal("there is no attestation"))?;
        if !self.setup.kind().judges_whole_work() {
            return Err(state.illegal("this is one step of a team, and only its verifier attests"));
        }
        let commits = Commits::open(Git::find(&self.workspace.host)?, &self.setup.source.root)?;
        let own =
            match self.setup.submission.as_ref().filter(|_| !self.setup.kind().makes_a_branch()) {
                Some(submission) => submission.commit.as_ref().map_or("HEAD", Oid::as_str),
                None => state.delivered_commit().unwrap_or(landed).as_str(),
            };
        let (commit, tree) = (commits.resolve(commit.unwrap_or(own))?, &pass.subject().tree);
        has_tree(&commits, &commit, tree)?;
        let attestation = self.journal.get(blob)?;
        [&commit, tree]
            .into_iter()
            .try_for_each(|object| commits.set_note(object, &attestation))?;
        Ok(commit)
    }
}
