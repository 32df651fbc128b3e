//! Checks an attestation against a commit, without the secret.

mod base;

use std::collections::BTreeMap;
use std::path::Path;

use countersign_core::attestation::{
    PAYLOAD_TYPE, PREDICATE_TYPE, ResourceDigest, STATEMENT_TYPE, Statement,
};
use countersign_core::caveat::CaveatCode;
use countersign_core::packet::Decision;
use countersign_core::{Code, Digest, Error, Oid, Result, input};
use countersign_ledger::{Envelope, PublicKey};
use countersign_session::Environment;
use countersign_session::input::read_bounded;
use countersign_workspace::{Commits, Git, NOTES_REF, Pointer};

use crate::attested::base::{Coverage, base_branch};
use crate::records::fold::ATTESTATION;

/// What someone says has been attested.
pub struct Claimed<'a> {
    /// A folder of the repository that has the commit.
    pub here: &'a Path,
    /// An attestation, or a run's folder. By default, the commit's git note.
    pub file: Option<&'a Path>,
    /// By default `HEAD`, and for a run's folder the commit that the run made.
    pub commit: Option<&'a str>,
    /// The branch that the commit is to be merged into. By default, as for `check`.
    pub base: Option<&'a str>,
}

pub struct Attested {
    pub commit: Oid,
    pub fingerprint: String,
    pub statement: Statement,
    /// The branch that it was checked against.
    pub base: String,
    /// The attestations that cover the way from there to where `statement` begins, the latest first.
    pub earlier: Vec<Statement>,
}

fn not_attested(message: String) -> Error {
    Error::new(
        Code::NotAttested,
        message,
        "Have this very change supervised, as with `countersign check --supervisor ID`.",
    )
}

pub(crate) fn has_tree(commits: &Commits, commit: &Oid, audited: &Oid) -> Result<()> {
    match commits.tree_of(commit)? {
        tree if tree == *audited => Ok(()),
        tree => Err(not_attested(format!(
            "the commit {} differs from what was audited: its tree is {}, not {}",
            commit.short(),
            tree.short(),
            audited.short()
        ))),
    }
}

/// It needs no key of ours, no run and no network.
pub fn check_attestation(
    environment: &Environment,
    claimed: &Claimed,
    keys: &[PublicKey],
) -> Result<Attested> {
    let commits = Commits::open(Git::find(&environment.host)?, claimed.here)?;
    let named = || commits.resolve(claimed.commit.unwrap_or("HEAD"));
    let folder = claimed.file.filter(|path| path.is_dir());
    let (name, bytes) = match claimed.file {
        Some(path) => {
            let path = folder.map_or(path.to_owned(), |folder| folder.join(ATTESTATION));
            if folder.is_some() && !path.exists() {
                return Err(Error::new(
                    Code::NotAttested,
                    format!("there is no {}", path.display()),
                    "Only a PASS has one. `countersign status` shows where the run stands.",
                ));
            }
            (path.display().to_string(), read_bounded(&path, &environment.limits)?)
        }
        None => {
            let commit = named()?;
            (format!("the note on {}", commit.short()), note_of(&commits, &commit)?.into_bytes())
        }
    };
    let (statement, key) = read_attestation(environment, &name, &bytes, keys)?;

    let (predicate, is_own) = (&statement.predicate, folder.is_some() && claimed.commit.is_none());
    let commit = if is_own { commits.resolve(predicate.result.commit.as_str())? } else { named()? };
    has_tree(&commits, &commit, &predicate.result.tree)?;
    check_files(&commits, &statement)?;

    let attestation_of = |tree: &Oid| {
        let Some(note) = commits.note(tree)? else { return Ok(None) };
        // A note that does not verify covers nothing.
        match read_attestation(environment, "a note", note.as_bytes(), keys) {
            Ok((found, _)) if found.predicate.result.tree == *tree => Ok(Some(found)),
            _ => Ok(None),
        }
    };
    let base = base_branch(&commits, claimed.base)?;
    let coverage =
        Coverage { commits: &commits, statement: &statement, attestation_of: &attestation_of };
    let earlier = coverage.check(&commit, &base)?;
    Ok(Attested { commit, fingerprint: key.fingerprint(), statement, base, earlier })
}

/// The statement in `bytes`, if it is a whole PASS, and the one of `keys` that signed it.
fn read_attestation<'k>(
    environment: &Environment,
    name: &str,
    bytes: &[u8],
    keys: &'k [PublicKey],
) -> Result<(Statement, &'k PublicKey)> {
    let envelope: Envelope = input::parse(name, bytes, &environment.limits).map_err(|error| {
        Error { hint: "Give the attestation.json of a run, as it was written.".to_owned(), ..error }
    })?;
    let (payload, key) = envelope.open(PAYLOAD_TYPE, keys).map_err(|error| error.within(name))?;
    let statement = serde_json::from_slice::<Statement>(&payload).ok().filter(|it| {
        (&*it.kind, &*it.predicate_type, it.predicate.verdict)
            == (STATEMENT_TYPE, PREDICATE_TYPE, Decision::Pass)
    });
    let statement = statement.ok_or_else(|| {
        Error::invalid(
            format!("{name} is signed, but is no PASS that this release can read"),
            "Upgrade Countersign.",
        )
    })?;
    if statement.predicate.not_proved.iter().any(|caveat| caveat.code == CaveatCode::TeamStep) {
        return Err(Error::new(
            Code::NotAttested,
            format!("{name} is about one step of a team, which is no PASS of the whole"),
            "Give the attestation of the team's verifier.",
        ));
    }
    Ok((statement, key))
}

fn note_of(commits: &Commits, commit: &Oid) -> Result<String> {
    let on_tree = || commits.tree_of(commit).and_then(|tree| commits.note(&tree)).transpose();
    commits.note(commit)?.map(Ok).or_else(on_tree).unwrap_or_else(|| {
        Err(Error::new(
            Code::NotAttested,
            format!("the commit {} has no attestation in {NOTES_REF}", commit.short()),
            format!("Fetch the notes with `git fetch origin {NOTES_REF}:{NOTES_REF}`, or name a file with --attestation."),
        ))
    })
}

/// The tree's id already covers these, but mostly by SHA-1.
fn check_files(commits: &Commits, statement: &Statement) -> Result<()> {
    let signed = statement.subject.iter().filter_map(|subject| match &subject.digest {
        ResourceDigest::Sha256(digest) => Some((subject.name.as_str(), digest)),
        ResourceDigest::GitTree(_) => None,
    });
    let mut signed: BTreeMap<&str, &Digest> = signed.collect();
    for (path, bytes) in
        commits.files(&statement.predicate.result.tree, |path| signed.contains_key(path))?
    {
        let name = path.to_string_lossy();
        let large = Pointer::parse(&bytes).map(|pointer| pointer.sha256);
        if large
            .into_iter()
            .chain([Digest::of(bytes)])
            .any(|digest| signed.get(&*name) == Some(&&digest))
        {
            signed.remove(&*name);
        }
    }
    signed.keys().next().map_or(Ok(()), |name| {
        Err(not_attested(format!("{name} is not the file that was audited")))
    })
}
