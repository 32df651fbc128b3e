//! Runs every gate on one candidate, and writes the report.

use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Baseline};
use countersign_core::gate::{ChangeSummary, GateReport, GateType, Observation, Subject};
use countersign_core::scope::Scope;
use countersign_core::text::{excerpt, list};
use countersign_core::{Code, Digest, Oid, Result};
use countersign_sandbox::{Output, explain_denial};
use countersign_workspace::{Changes, Checkout, Store};

use crate::{Shell, files, markers};

/// A gate names this many failures; the rest are counted.
const MAX_FAILURES: usize = 30;
/// The mark on the gates' copy that says which candidates have run in it.
pub(crate) const TESTED: &str = "tested";

/// Where the gates keep logs and listings.
pub trait Records {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest>;
    fn is_intact(&self, digest: &Digest) -> bool;
}

pub struct Gates<'a> {
    pub shell: Shell<'a>,
    pub store: &'a Store,
    pub base: &'a Base,
    /// The gates' own copy, which no worker can write.
    pub copy: Checkout<'a>,
    /// Told of each command before it starts.
    pub announce: &'a dyn Fn(&CommandLine),
}

pub struct Candidate<'a> {
    pub subject: Subject,
    pub commit: Oid,
    pub changes: &'a Changes,
    pub baseline: &'a Baseline,
    /// Why the worker and the supervisor are one model, if they are.
    pub same_model: Option<String>,
    pub parties: String,
    pub open_holds: Vec<String>,
    /// The stored packets and replies that led to this candidate.
    pub receipts: Vec<Digest>,
}

/// One run of all the commands.
struct Round {
    commands: Vec<Observation>,
    /// Tracked files that the commands changed under the tests' feet.
    altered: Vec<PathBuf>,
}

impl Round {
    fn passed(&self) -> bool {
        self.altered.is_empty() && self.commands.iter().all(|seen| seen.passed)
    }
}

impl Gates<'_> {
    pub(crate) fn prepare(&self, tree: &Oid, commit: &Oid) -> Result<()> {
        // An earlier command may have left the copy in a state that git cannot reset.
        self.copy.reset(tree).or_else(|_| self.copy.wipe().and_then(|()| self.copy.reset(tree)))?;
        self.copy.add_repository(commit)?;
        self.copy.borrow(&self.base.borrowed)
    }

    pub fn run(&self, candidate: Candidate, records: &dyn Records) -> Result<GateReport> {
        let (terms, changes) = (self.shell.terms, candidate.changes);
        let tree = &candidate.subject.tree;
        let mut reused_cache = self.copy.exists()
            && self.copy.mark(TESTED).is_some_and(|tested| tested != tree.as_str());
        let mut round = self.round(&candidate, records, "")?;
        if round.passed() && terms.clean_run.unwrap_or(reused_cache) {
            self.copy.wipe()?;
            let clean = self.round(&candidate, records, " with no cached output")?;
            round.commands.extend(clean.commands);
            (round.altered, reused_cache) = (clean.altered, false);
        }

        let scope = Scope::new(&terms.allow, &terms.protect)?;
        let manifest =
            records.put("the list of changed files", files::manifest(changes).as_bytes())?;
        let diff_sha256 = records.put("the diff", changes.diff.as_bytes())?;
        let logs = round.commands.iter().filter_map(|seen| seen.blob.as_ref());
        let stored: Vec<&Digest> =
            logs.chain(&candidate.receipts).chain([&manifest, &diff_sha256]).collect();
        let lost = stored.iter().filter(|digest| !records.is_intact(digest)).map(|digest| {
            let fix = "Nothing in the workspace mends this: answer `blocked`.";
            Observation::fail(format!("blobs/{digest}"), "this receipt is missing or changed", fix)
        });
        let altered = round.altered.iter().map(|path| {
            let text = "the commands changed this file, so they did not test the tree to be signed";
            let fix = "Leave the file as the commands would write it, or stop them writing it.";
            Observation::fail(path.display(), text, fix)
        });
        let same_model = candidate.same_model.iter().map(|why| {
            let text = format!("the worker and the supervisor are the same model: {why}");
            Observation::fail(&candidate.parties, text, "Another model must do the work.")
        });
        let holds = candidate.open_holds.iter().map(|hold| {
            Observation::fail(hold, "no person has resolved this hold", "A person must resolve it.")
        });

        let count = changes.list.len();
        let but = match candidate.baseline.rewritten.as_slice() {
            [] => String::new(),
            files => format!(", but that the commands rewrite {}, as on the base", list(files, 10)),
        };
        let mut hashes = gate(
            GateType::Hashes,
            altered,
            format!("the files tested are those of tree {tree}{but}"),
        );
        hashes.1[0].blob = Some(manifest.clone());
        let mut results = vec![
            gate(GateType::RoleSeparation, same_model, format!("{} differ", candidate.parties)),
            gate(GateType::Change, files::change(changes), format!("{count} file(s) changed")),
            gate(
                GateType::AllowedPaths,
                files::allowed(changes, &scope, terms),
                "every change is in scope",
            ),
            gate(
                GateType::ProtectedPaths,
                files::protected(changes, &scope),
                "no protected path changed",
            ),
        ];
        results.extend(round.commands.iter().map(|seen| (GateType::Command, vec![seen.clone()])));
        results.extend([
            gate(
                GateType::RequiredFiles,
                files::required(self.store, tree, terms)?,
                format!("all {} required file(s) exist", terms.required_files.len()),
            ),
            gate(
                GateType::UnfinishedMarkers,
                markers::unfinished(changes, &terms.markers),
                "no added line is marked as unfinished",
            ),
            hashes,
            gate(
                GateType::EvidenceRefs,
                lost,
                format!("all {} stored receipts match their digests", stored.len()),
            ),
            gate(
                GateType::HumanHolds,
                holds,
                format!("all {} hold(s) are resolved", terms.holds.len()),
            ),
        ]);

        let name = |change: &countersign_workspace::Change| change.path.display().to_string();
        let change = ChangeSummary {
            files: changes.list.iter().map(name).collect(),
            binary_files: changes.list.iter().filter(|c| changes.is_binary(c)).map(name).collect(),
            diff_sha256,
            diff_bytes: changes.diff.len(),
        };
        Ok(GateReport::new(candidate.subject, results, files::flags(changes), change, reused_cache))
    }

    fn round(&self, candidate: &Candidate, records: &dyn Records, manner: &str) -> Result<Round> {
        let mut round = Round { commands: Vec::new(), altered: Vec::new() };
        let terms = self.shell.terms;
        if terms.checks().next().is_none() {
            return Ok(round);
        }
        let tree = &candidate.subject.tree;
        self.prepare(tree, &candidate.commit)?;
        let only_this = self.copy.mark(TESTED).is_none_or(|tested| tested == tree.as_str());
        self.copy.set_mark(TESTED, if only_this { tree.as_str() } else { "several" })?;
        let steps =
            terms.setup.iter().map(|setup| (setup, true)).chain(terms.checks().map(|c| (c, false)));
        for (command, is_setup) in steps {
            (self.announce)(command);
            let run = if is_setup { Shell::set_up } else { Shell::check };
            let seen = observe(command, run(&self.shell, &self.copy, command), records, manner)?;
            let stop = is_setup && !seen.passed;
            round.commands.push(seen);
            // After each command, so that a later one cannot put a file back.
            for path in self.copy.modified()? {
                let excused = candidate.baseline.rewritten.contains(&path.display().to_string())
                    && !candidate.changes.list.iter().any(|change| change.path == path);
                if !excused && !round.altered.contains(&path) {
                    round.altered.push(path);
                }
            }
            if stop {
                break;
            }
        }
        Ok(round)
    }
}

fn observe(
    command: &CommandLine,
    output: Result<Output>,
    records: &dyn Records,
    manner: &str,
) -> Result<Observation> {
    let fix = format!("Mend the code so that `{command}` exits 0. Do not weaken the tests.");
    let output = match output {
        // It ran on the base, so the change broke it.
        Err(error) if error.code == Code::CommandCannotRun => {
            return Ok(Observation::fail(command, error.message, fix));
        }
        output => output?,
    };
    let blob = Some(records.put(&format!("the output of `{command}`"), &output.stdout.bytes())?);
    let log = output.stdout.text();
    let said = |limit| format!("it {}{manner}\n{}", output.ending, excerpt(&log, limit));
    let seen = if output.succeeded() {
        Observation::pass(command, said(1200).trim_end())
    } else {
        let denial = explain_denial(&log).map(|hint| format!("\n{hint}")).unwrap_or_default();
        Observation::fail(command, said(6000).trim_end().to_owned() + &denial, fix)
    };
    Ok(Observation { blob, ..seen })
}

/// A gate's failures, or if it has none, what it established.
fn gate(
    kind: GateType,
    failures: impl IntoIterator<Item = Observation>,
    otherwise: impl Into<String>,
) -> (GateType, Vec<Observation>) {
    let mut seen: Vec<Observation> = failures.into_iter().collect();
    if seen.is_empty() {
        seen.push(Observation::pass(".", otherwise));
    } else if seen.len() > MAX_FAILURES {
        let rest = seen.split_off(MAX_FAILURES);
        let places = list(rest.iter().map(|each| &each.artifact), 20);
        seen.push(Observation::fail(places, "these fail in the same way", "Mend them likewise."));
    }
    (kind, seen)
}
