//! Runs every gate on one attempt of a run, and writes the report.

use countersign_core::action::DryRun;
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::gate::{ChangeSummary, Flag, GateReport, GateType, Observation, Subject};
use countersign_core::research::Research;
use countersign_core::text::{list, name};
use countersign_core::visual::Image;
use countersign_core::{Digest, Result};

use crate::research::edited_sources;
use crate::{BlobStore, Candidate, Examination, Gates, files, markers};

/// A gate names this many failures; the rest are counted.
const MAX_FAILURES: usize = 30;

/// What the gates are told of the run that a candidate belongs to.
pub struct RunFacts {
    pub subject: Subject,
    /// Why the worker and the supervisor are one model, if they are.
    pub same_model: Option<String>,
    pub parties: String,
    pub open_holds: Vec<String>,
    /// The stored packets and replies that led to this candidate.
    pub receipts: Vec<Digest>,
    /// Why it is no progress, if an earlier attempt had this tree.
    pub repetition: Option<Observation>,
}

fn gate_of(rule: Rule) -> GateType {
    match rule {
        Rule::TestFailed | Rule::CommandFailed => GateType::Command,
        Rule::UntestableChange => GateType::Change,
        Rule::ProtectedPath => GateType::ProtectedPaths,
        Rule::RequiredFile => GateType::RequiredFiles,
        Rule::FilesAltered => GateType::Hashes,
        _ => GateType::TestIntegrity,
    }
}

/// The findings that belong to a gate. Where a waiver has lifted one, the gate says so.
fn seen_by(kind: GateType, integrity: &Integrity) -> Vec<Observation> {
    let is_by_line = matches!(kind, GateType::TestIntegrity | GateType::Command);
    let own = integrity
        .findings
        .iter()
        .filter(|found| gate_of(found.rule) == kind && found.rule != Rule::CommandFailed);
    let observe = |found: &Finding| {
        let place = if is_by_line { found.place() } else { found.path.clone() };
        match found.level {
            Level::Fail => Some(Observation::fail(place, &found.message, &found.correction)),
            _ => (!is_by_line).then(|| Observation::pass(place, &found.message)),
        }
    };
    own.filter_map(observe).collect()
}

fn established(integrity: &Integrity) -> String {
    let ran = match integrity.ran.as_slice() {
        [] => "no check that runs tests could be made".to_owned(),
        checks => format!("these checks ran: {}", list(checks.iter().map(name), 10)),
    };
    let tests = integrity.head.as_ref().filter(|head| !head.runners.is_empty());
    let tests = tests.map(|t| {
        format!("{} tests passed, {} failed and {} were skipped; ", t.passed, t.failed, t.skipped)
    });
    format!("{}{ran}", tests.unwrap_or_default())
}

impl Gates<'_> {
    pub fn run(
        &self,
        candidate: &Candidate,
        occasion: RunFacts,
        records: &dyn BlobStore,
    ) -> Result<GateReport> {
        let started = std::time::Instant::now();
        let (terms, changes, tree) = (self.shell.terms, candidate.changes, candidate.tree);
        let Examination { integrity, commands, held_out, reused_cache, .. } =
            self.examine(candidate, records)?;

        let manifest =
            records.put("the list of changed files", files::manifest(changes).as_bytes())?;
        let diff_sha256 = records.put("the diff", changes.diff.as_bytes())?;
        let logs = commands.iter().chain(&held_out).filter_map(|seen| seen.blob.as_ref());
        let stored: Vec<&Digest> =
            logs.chain(&occasion.receipts).chain([&manifest, &diff_sha256]).collect();
        let lost = stored.iter().filter(|digest| records.get(digest).is_err()).map(|digest| {
            let fix = "Nothing in the workspace mends this: answer `blocked`.";
            Observation::fail(format!("blobs/{digest}"), "this receipt is missing or changed", fix)
        });
        let same_model = occasion.same_model.iter().map(|why| {
            let text = format!("the worker and the supervisor are the same model: {why}");
            Observation::fail(&occasion.parties, text, "Another model must do the work.")
        });
        let holds = occasion.open_holds.iter().filter(|_| terms.action.is_none()).map(|hold| {
            Observation::fail(hold, "no person has resolved this hold", "A person must resolve it.")
        });
        let found = |kind, otherwise: String| gate(kind, seen_by(kind, &integrity), otherwise);

        let but = match candidate.baseline.rewritten.as_slice() {
            [] => String::new(),
            files => format!(", but that the commands rewrite {}, as on the base", list(files, 10)),
        };
        let mut hashes =
            found(GateType::Hashes, format!("the files tested are those of tree {tree}{but}"));
        hashes.1[0].blob = Some(manifest.clone());
        let mut results = vec![
            gate(GateType::RoleSeparation, same_model, format!("{} differ", occasion.parties)),
            gate(
                GateType::Change,
                files::nothing_changed(changes)
                    .into_iter()
                    .chain(seen_by(GateType::Change, &integrity))
                    .chain(files::credentials(changes, &self.shell.host.secrets)),
                format!("{} file(s) changed", changes.list.len()),
            ),
            gate(
                GateType::AllowedPaths,
                files::allowed(changes, terms, candidate.submission.is_some())?,
                "every change is in scope",
            ),
            found(GateType::ProtectedPaths, "no protected path changed".into()),
        ];
        // The tests that fail are named beside the output of the command that ran them.
        let mut failed_tests = seen_by(GateType::Command, &integrity);
        let mut test_commands = Vec::from_iter(terms.test.iter().map(ToString::to_string));
        test_commands.extend(integrity.projects.iter().map(|project| project.test.clone()));
        for seen in &commands {
            let is_theirs = !seen.passed && test_commands.contains(&seen.artifact);
            let named = if is_theirs { std::mem::take(&mut failed_tests) } else { Vec::new() };
            results.push(gate(GateType::Command, [seen.clone()].into_iter().chain(named), ""));
        }
        let mut tests = found(GateType::TestIntegrity, established(&integrity));
        tests.1.extend(held_out.clone());
        results.extend([
            tests,
            found(
                GateType::RequiredFiles,
                format!("all {} required file(s) exist", terms.required_files.len()),
            ),
            gate(
                GateType::UnfinishedMarkers,
                markers::unfinished(changes, &terms.markers),
                if terms.markers.is_empty() {
                    "no markers are looked for"
                } else {
                    "no added line is marked as unfinished"
                },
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
                match terms.action {
                    None => format!("all {} hold(s) are resolved", terms.holds.len()),
                    Some(_) => "the holds are left to the action's own row".to_owned(),
                },
            ),
        ]);

        results.extend(occasion.repetition.map(|seen| gate(GateType::Progress, [seen], "")));
        let path = |change: &countersign_workspace::Change| change.path.display().to_string();
        let change = ChangeSummary {
            files: changes.list.iter().map(path).collect(),
            binary_files: changes.list.iter().filter(|c| changes.is_binary(c)).map(path).collect(),
            diff_sha256,
            diff_bytes: changes.diff.len(),
        };
        let flags = (1..).zip(integrity.at(Level::Flag)).map(|(number, found)| Flag {
            id: format!("f{number}"),
            rule: name(&found.rule),
            path: found.path.clone(),
            line: Some(found.line),
            message: found.message.clone(),
        });
        let added = self.profiles(candidate, records, &mut results)?;
        let report =
            GateReport::new(occasion.subject, results, flags.collect(), change, reused_cache);
        let Added { images, research, dry_run } = added;
        let millis = started.elapsed().as_millis() as u64;
        Ok(GateReport { millis, integrity: Some(integrity), images, research, dry_run, ..report })
    }

    /// Adds the gates for images, claims and an outside action, where the task has those.
    fn profiles(
        &self,
        candidate: &Candidate,
        records: &dyn BlobStore,
        results: &mut Vec<(GateType, Vec<Observation>)>,
    ) -> Result<Added> {
        let (terms, mut added) = (self.shell.terms, Added::default());
        if let Some(specs) = &terms.images {
            let (mut seen, images) = self.images(specs, candidate, records)?;
            if seen.iter().any(|each| !each.passed) {
                seen.retain(|each| !each.passed);
            }
            results.push(gate(GateType::Images, seen, ""));
            added.images = images;
        }
        if let Some(path) = &terms.claims {
            let unchanged =
                format!("all {} source(s) are as they were hashed", candidate.sources.len());
            let (seen, research) = self.claims(path, candidate)?;
            results.push(gate(
                GateType::Sources,
                edited_sources(candidate, terms, &research)?,
                unchanged,
            ));
            results.push(gate(GateType::Claims, seen, ""));
            added.research = Some(research);
        }
        let is_sound = results.iter().flat_map(|(_, seen)| seen).all(|seen| seen.passed);
        if let Some(action) = terms.action.as_ref().filter(|_| is_sound) {
            let dry_run = self.dry_run(action, candidate, records)?;
            let text = format!(
                "the content to {} on {} has the SHA-256 {}",
                action.name, action.account, dry_run.content_sha256
            );
            results.push(gate(GateType::ActionContent, [], text));
            added.dry_run = Some(dry_run);
        }
        Ok(added)
    }
}

/// What the profiles' gates leave for the supervisor.
#[derive(Default)]
struct Added {
    images: Vec<Image>,
    research: Option<Research>,
    dry_run: Option<DryRun>,
}

/// What a gate saw, or if that is nothing, what it established.
fn gate(
    kind: GateType,
    seen: impl IntoIterator<Item = Observation>,
    otherwise: impl Into<String>,
) -> (GateType, Vec<Observation>) {
    let mut seen: Vec<Observation> = seen.into_iter().collect();
    if seen.is_empty() {
        seen.push(Observation::pass(".", otherwise));
    } else if seen.len() > MAX_FAILURES && seen.iter().any(|each| !each.passed) {
        let rest = seen.split_off(MAX_FAILURES);
        let places = list(rest.iter().map(|each| &each.artifact), 20);
        seen.push(Observation::fail(places, "these fail in the same way", "Mend them likewise."));
    }
    (kind, seen)
}
