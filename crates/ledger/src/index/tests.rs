//! Tests of how records are found and listed.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{Code, RunId};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Header, Index, RecordKind};
use crate::chain::LEDGER;

const AT: &str = "2026-01-02T03:04:05Z";

fn id(number: u32) -> RunId {
    format!("20260102-030405-{number:08}").parse().unwrap()
}

/// A runs folder whose ledgers are unsigned, since the index verifies nothing.
struct Runs(TempDir);

impl Runs {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn index(&self) -> Index<'_> {
        Index::new(self.0.path())
    }

    fn add(&self, kind: RecordKind, number: u32, event: Value) -> PathBuf {
        let dir = self.index().dir(kind, &id(number));
        fs::create_dir_all(&dir).unwrap();
        let line = json!({"v": 1, "ledger": id(number), "at": AT, "event": event});
        fs::write(dir.join(LEDGER), format!("{line}\nnot read\n")).unwrap();
        dir
    }

    fn add_run(&self, number: u32, root: &str) -> PathBuf {
        self.add(RecordKind::Run, number, json!({"type": "started", "source": {"root": root}}))
    }

    /// One record of each kind for the project `/p`, in the order of [`RecordKind::ALL`].
    fn add_one_of_each(&self) -> Vec<PathBuf> {
        let events = [
            json!({"type": "started", "source": {"root": "/p"}, "team": {"team": id(2)}}),
            json!({"type": "review_started", "document": "/p/plan.md"}),
            json!({"type": "team_started", "team": id(2), "ground": {"source": {"root": "/p"}}}),
            json!({"type": "campaign_frozen", "manifest": "/p/m.json"}),
            json!({"type": "loop_started", "project": "/p"}),
        ];
        let kinds = RecordKind::ALL.into_iter().zip(events);
        kinds.zip(0..).map(|((kind, event), number)| self.add(kind, number, event)).collect()
    }
}

#[test]
fn each_kind_has_a_header_with_its_id_project_and_time() {
    let runs = Runs::new();
    for (number, dir) in runs.add_one_of_each().iter().enumerate() {
        let header = Header::read(dir).unwrap();
        assert_eq!(header.kind, RecordKind::ALL[number]);
        assert_eq!(header.id, Some(id(number as u32)));
        assert_eq!(header.project.as_deref(), Some(Path::new("/p")));
        assert_eq!(header.started_at, Some(AT.parse().unwrap()));
        assert_eq!(header.team.is_some(), header.kind == RecordKind::Run);
        assert_eq!(runs.index().find_latest(header.kind, Path::new("/p")).as_ref(), Ok(dir));
        let elsewhere = runs.index().find_latest(header.kind, Path::new("/q"));
        assert_eq!(elsewhere.unwrap_err().code, Code::NoSuchRun);
    }
}

#[test]
fn the_records_of_all_kinds_and_projects_come_latest_first() {
    let runs = Runs::new();
    let mut expected = runs.add_one_of_each();
    expected.push(runs.add_run(9, "/q"));
    expected.reverse();
    let found: Vec<PathBuf> = runs.index().all_headers().map(|header| header.dir).collect();
    assert_eq!(found, expected);
}

#[test]
fn a_damaged_run_is_not_passed_over_but_a_folder_without_a_ledger_is() {
    let runs = Runs::new();
    let sound = runs.add_run(1, "/p");
    let damaged = runs.add_run(2, "/q");
    fs::write(damaged.join(LEDGER), "{").unwrap();
    fs::remove_file(runs.add_run(3, "/p").join(LEDGER)).unwrap();
    assert_eq!(RecordKind::of(&damaged), RecordKind::Run);
    assert_eq!(runs.index().latest(RecordKind::Run, Path::new("/p/src"), 9), [damaged, sound]);
}

#[test]
fn a_damaged_time_or_id_does_not_hide_a_campaign() {
    let runs = Runs::new();
    let campaign = runs.add_one_of_each().remove(3);
    let text = fs::read_to_string(campaign.join(LEDGER)).unwrap();
    fs::write(campaign.join(LEDGER), text.replace("2026", "x")).unwrap();
    let header = runs.index().headers(RecordKind::Campaign).next().unwrap();
    assert_eq!((header.dir, header.id, header.started_at), (campaign, None, None));
}

#[test]
fn a_proposal_is_a_team_that_concerns_no_project() {
    let runs = Runs::new();
    let dir = runs.add(RecordKind::Team, 1, json!({"type": "team_proposed", "goal": "Win"}));
    assert!(Header::read(&dir).unwrap().is_proposal);
    assert!(runs.index().latest(RecordKind::Team, Path::new("/p"), 1).is_empty());
}

#[test]
fn a_name_is_a_folder_or_the_start_of_only_one_id() {
    let runs = Runs::new();
    let dirs = runs.add_one_of_each();
    let index = runs.index();
    assert_eq!(index.find_any(&dirs[1]).unwrap(), dirs[1].canonicalize().unwrap());
    assert_eq!(index.find_any(Path::new(id(3).as_str())).unwrap(), dirs[3]);
    assert_eq!(index.find(RecordKind::Run, Path::new("countersign/2026")).unwrap(), dirs[0]);

    runs.add_run(9, "/p");
    let error = index.find(RecordKind::Run, Path::new("2026")).unwrap_err();
    assert!(error.message.starts_with(&format!("`2026` could be {}", id(9))), "{error}");
    assert!(index.find_any(Path::new("1999")).unwrap_err().message.contains("a run's id"));
    let error = index.find(RecordKind::Campaign, Path::new("1999")).unwrap_err();
    assert!(error.message.contains("a campaign's id") && error.hint.contains("batch list"));
}

#[test]
fn many_runs_of_another_project_are_read_only_once() {
    let runs = Runs::new();
    let ours = [runs.add_run(0, "/p")];
    let others: Vec<PathBuf> = (1..=100).map(|number| runs.add_run(number, "/q")).collect();
    let latest = |here: &str| runs.index().latest(RecordKind::Run, Path::new(here), 1);
    assert_eq!(latest("/p"), ours);

    // A damaged run would be listed if it were read again.
    fs::write(others[99].join(LEDGER), "{").unwrap();
    assert_eq!(latest("/p"), ours);
    assert_eq!(latest("/q"), others[99..]);
    fs::write(runs.0.path().join("projects.json"), "damaged").unwrap();
    assert_eq!(latest("/p"), others[99..]);
}
