//! Checks an attestation against a commit, without the secret.

mod coverage;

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

use crate::attested::coverage::{Coverage, base_branch};
use crate::records::fold::ATTESTATION;

/// The commit that someone says has been attested, and where its attestation is.
pub struct AttestationClaim<'a> {
    /// A folder of the repository that has the commit.
    pub here: &'a Path,
    /// An attestation, or a run's folder. By default, the commit's git note.
    pub file: Option<&'a Path>,
    /// The commit to check. By default `HEAD`, and for a run's folder the commit that the run made.
    pub commit: Option<&'a str>,
    /// The branch that the commit is to be merged into. By default, as for `check`.
    pub base: Option<&'a str>,
}

/// An attestation that has been found to cover its commit.
pub struct VerifiedAttestation {
    pub commit: Oid,
    /// The fingerprint of the key that signed the attestation.
    pub fingerprint: String,
    pub statement: Statement,
    /// The branch that it was checked against.
    pub base: String,
    /// The attestations that cover the way from there to where `statement` begins, the latest first.
    pub earlier: Vec<Statement>,
}

/// Checks that one of `keys` has signed a PASS for exactly the claimed commit's files, and that the
/// commit brings nothing unaudited into its base. This needs no key of ours, no run and no network.
pub fn check_attestation(
    environment: &Environment,
    claim: &AttestationClaim,
    keys: &[PublicKey],
) -> Result<VerifiedAttestation> {
    let commits = Commits::open(Git::find(&environment.host)?, claim.here)?;
    let (name, bytes) = load_attestation(environment, &commits, claim)?;
    let (statement, key) = verify_statement(environment, &name, &bytes, keys)?;

    let result = &statement.predicate.result;
    let commit = commits.resolve(match claim.commit {
        Some(commit) => commit,
        None if claim.file.is_some_and(Path::is_dir) => result.commit.as_str(),
        None => "HEAD",
    })?;
    ensure_commit_has_tree(&commits, &commit, &result.tree)?;
    check_file_hashes(&commits, &statement)?;

    let attestation_of = |tree: &Oid| {
        let Some(note) = commits.note(tree)? else { return Ok(None) };
        // A note that does not verify covers nothing.
        match verify_statement(environment, "a note", note.as_bytes(), keys) {
            Ok((found, _)) if found.predicate.result.tree == *tree => Ok(Some(found)),
            _ => Ok(None),
        }
    };
    let base = base_branch(&commits, claim.base)?;
    let coverage =
        Coverage { commits: &commits, statement: &statement, attestation_of: &attestation_of };
    let earlier = coverage.check(&commit, &base)?;
    Ok(VerifiedAttestation { commit, fingerprint: key.fingerprint(), statement, base, earlier })
}

/// Reads the claimed attestation, and returns what to call it in a message, with its bytes.
fn load_attestation(
    environment: &Environment,
    commits: &Commits,
    claim: &AttestationClaim,
) -> Result<(String, Vec<u8>)> {
    let Some(named) = claim.file else {
        let commit = commits.resolve(claim.commit.unwrap_or("HEAD"))?;
        let note = find_note(commits, &commit)?;
        return Ok((format!("the note on {}", commit.short()), note.into_bytes()));
    };
    let mut path = named.to_owned();
    if named.is_dir() {
        path.push(ATTESTATION);
        if !path.exists() {
            return Err(Error::new(
                Code::NotAttested,
                format!("there is no {}", path.display()),
                "Only a PASS has one. `countersign status` shows where the run stands.",
            ));
        }
    }
    Ok((path.display().to_string(), read_bounded(&path, &environment.limits)?))
}

/// The attestation in the git note on `commit`, or else in the one on its tree.
fn find_note(commits: &Commits, commit: &Oid) -> Result<String> {
    if let Some(note) = commits.note(commit)? {
        return Ok(note);
    }
    if let Some(note) = commits.note(&commits.tree_of(commit)?)? {
        return Ok(note);
    }
    Err(Error::new(
        Code::NotAttested,
        format!("the commit {} has no attestation in {NOTES_REF}", commit.short()),
        format!(
            "Fetch the notes with `git fetch origin {NOTES_REF}:{NOTES_REF}`, or name a file with \
             --attestation."
        ),
    ))
}

/// The statement in `bytes`, if it is a whole PASS, and the one of `keys` that signed it.
fn verify_statement<'k>(
    environment: &Environment,
    name: &str,
    bytes: &[u8],
    keys: &'k [PublicKey],
) -> Result<(Statement, &'k PublicKey)> {
    let envelope: Envelope = input::parse(name, bytes, &environment.limits).map_err(|error| {
        Error { hint: "Give the attestation.json of a run, as it was written.".to_owned(), ..error }
    })?;
    let (payload, key) = envelope.open(PAYLOAD_TYPE, keys).map_err(|error| error.within(name))?;
    let statement = match serde_json::from_slice::<Statement>(&payload) {
        Ok(statement) if is_known_pass(&statement) => statement,
        _ => {
            let message = format!("{name} is signed, but is no PASS that this release can read");
            return Err(Error::invalid(message, "Upgrade Countersign."));
        }
    };
    if statement.predicate.not_proved.iter().any(|caveat| caveat.code == CaveatCode::TeamStep) {
        return Err(Error::new(
            Code::NotAttested,
            format!("{name} is about one step of a team, which is no PASS of the whole"),
            "Give the attestation of the team's verifier.",
        ));
    }
    Ok((statement, key))
}

fn is_known_pass(statement: &Statement) -> bool {
    statement.kind == STATEMENT_TYPE
        && statement.predicate_type == PREDICATE_TYPE
        && statement.predicate.verdict == Decision::Pass
}

/// Refuses unless `commit` has exactly the files that were audited.
pub(crate) fn ensure_commit_has_tree(commits: &Commits, commit: &Oid, audited: &Oid) -> Result<()> {
    let tree = commits.tree_of(commit)?;
    if tree == *audited {
        return Ok(());
    }
    Err(not_attested(format!(
        "the commit {} differs from what was audited: its tree is {}, not {}",
        commit.short(),
        tree.short(),
        audited.short()
    )))
}

/// Checks each signed file's SHA-256. The tree's id covers the files too, but mostly by SHA-1.
fn check_file_hashes(commits: &Commits, statement: &Statement) -> Result<()> {
    let mut unverified: BTreeMap<&str, &Digest> = BTreeMap::new();
    for subject in &statement.subject {
        if let ResourceDigest::Sha256(digest) = &subject.digest {
            unverified.insert(&subject.name, digest);
        }
    }
    let tree = &statement.predicate.result.tree;
    for (path, bytes) in commits.files(tree, |path| unverified.contains_key(path))? {
        let name = path.to_string_lossy();
        let Some(&signed) = unverified.get(&*name) else { continue };
        // For a file in Git LFS, the tree has only a pointer that names the hash.
        let is_pointed_to = Pointer::parse(&bytes).is_some_and(|pointer| pointer.sha256 == *signed);
        if is_pointed_to || Digest::of(bytes) == *signed {
            unverified.remove(&*name);
        }
    }
    match unverified.keys().next() {
        Some(name) => Err(not_attested(format!("{name} is not the file that was audited"))),
        None => Ok(()),
    }
}

fn not_attested(message: String) -> Error {
    Error::new(
        Code::NotAttested,
        message,
        "Have this very change supervised, as with `countersign check --supervisor ID`.",
    )
}
