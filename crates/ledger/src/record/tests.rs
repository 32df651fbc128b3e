//! Tests of a record's folder: its ledger, blobs and readable copies.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{BlobStore, Code, Digest, Error, Result, RunId};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Fold, Group, Record, Snapshots, Storage, Views, try_lock};
use crate::chain::{Entry, LEDGER};
use crate::keys::Keyring;

const KEY: &str = "00112233445566778899aabbccddeeff102132435465768798a9bacbdcedfe0f";

fn id(number: u32) -> RunId {
    format!("20260102-030405-{number:08}").parse().unwrap()
}

/// A shared fold, which adds its events up and remembers when the last one came.
#[derive(Clone, Default, Debug, PartialEq, Serialize, Deserialize)]
struct Sum {
    total: u32,
    last: Option<(u64, String)>,
}

impl Fold for Sum {
    type Event = u32;
    const STORAGE: Storage<Self> = Storage::Shared(Snapshots::JSON);

    fn apply(&mut self, entry: &Entry<u32>) -> Result<()> {
        self.total += entry.event;
        self.last = Some((entry.seq, entry.at.to_string()));
        Ok(())
    }

    fn blobs(_: &u32) -> Vec<Digest> {
        Vec::new()
    }
}

#[derive(Serialize, Deserialize)]
enum NoteEvent {
    Text(String),
    Attached(Digest),
    Shown(Digest),
    Withdrawn,
}

/// An exclusive fold, which counts its entries and accepts at most `MAX` of them.
#[derive(Clone, Default)]
struct Notes<const MAX: u32 = 9>(u32);

impl<const MAX: u32> Fold for Notes<MAX> {
    type Event = NoteEvent;
    const STORAGE: Storage<Self> = Storage::Exclusive;
    const RESERVED_FILES: &[&str] = &["note.txt"];

    fn apply(&mut self, _: &Entry<NoteEvent>) -> Result<()> {
        self.0 += 1;
        if self.0 > MAX {
            return Err(Error::new(Code::IllegalStep, "too many", "Stop."));
        }
        Ok(())
    }

    fn blobs(event: &NoteEvent) -> Vec<Digest> {
        match event {
            NoteEvent::Attached(blob) => vec![blob.clone()],
            _ => Vec::new(),
        }
    }

    fn update_views(event: &NoteEvent, views: &mut Views) {
        match event {
            NoteEvent::Shown(blob) => views.show("note.txt", blob),
            NoteEvent::Withdrawn => views.withdraw("note.txt"),
            _ => {}
        }
    }
}

struct Fixture {
    top: TempDir,
    keys: Keyring,
    dir: PathBuf,
}

impl Fixture {
    fn new<S: Fold>(first: S::Event) -> Self {
        let top = tempfile::tempdir().unwrap();
        let keys = Keyring::open(&top.path().join("keys"), Some(KEY.as_bytes())).unwrap();
        let dir = top.path().join(id(1).as_str());
        Record::<S>::create(&dir, &id(1), &keys, &first).unwrap();
        Self { top, keys, dir }
    }

    fn notes() -> Self {
        Self::new::<Notes>(text("first"))
    }

    fn open<S: Fold>(&self) -> Result<Record<S>> {
        Record::open(&self.dir, &self.keys)
    }

    fn open_locked<S: Fold>(&self) -> Record<S> {
        Record::open_locked(&self.dir, &self.keys).unwrap()
    }

    fn validation_error(&self) -> Option<String> {
        Record::<Notes>::validate(&self.dir, &self.keys).err().map(|error| error.message)
    }

    fn ledger(&self) -> PathBuf {
        self.dir.join(LEDGER)
    }

    fn head(&self) -> PathBuf {
        self.keys.dir().join(format!("heads/{}.json", id(1)))
    }
}

fn text(text: &str) -> NoteEvent {
    NoteEvent::Text(text.to_owned())
}

fn add_many(group: &mut Group<Sum>, count: u32, event: u32) -> Result<()> {
    for _ in 0..count {
        group.add(event)?;
    }
    Ok(())
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn a_snapshot_spares_the_entries_before_it_and_hides_no_cut() {
    let fixture = Fixture::new::<Sum>(2);
    let path = fixture.ledger();
    let total = || fixture.open::<Sum>().map(|sum| sum.state().total).map_err(|error| error.code);
    let mut record = fixture.open::<Sum>().unwrap();
    record.append(|group| add_many(group, 200, 1)).unwrap();
    let covered = read(&path);
    record.append(|group| group.add(group.state().total)).unwrap();
    let whole = read(&path);
    assert!(record.entries().is_empty());

    fs::write(&path, whole.replace("\"event\":2,", "\"event\":7,")).unwrap();
    assert_eq!(total(), Ok(404));
    assert!(Record::<Sum>::validate(&fixture.dir, &fixture.keys).is_err());
    for cut in [&covered[..], &covered[..covered.len() / 2]] {
        fs::write(&path, cut).unwrap();
        assert_eq!(total(), Err(Code::Tampered));
    }

    fs::write(&path, whole).unwrap();
    let snapshot = path.with_extension("snapshot");
    let bytes = fs::read(&snapshot).unwrap();
    for at in 0..bytes.len() {
        let mut edited = bytes.clone();
        edited[at] ^= 1;
        fs::write(&snapshot, edited).unwrap();
        assert_eq!(total(), Ok(404));
    }
}

#[test]
fn the_snapshot_of_another_ledger_is_passed_over() {
    let ours = Fixture::new::<Sum>(1);
    let theirs = Fixture::new::<Sum>(2);
    // Ours is the longer, so that it has bytes where theirs ends.
    ours.open().unwrap().append(|group| add_many(group, 400, 3)).unwrap();
    theirs.open().unwrap().append(|group| add_many(group, 200, 3)).unwrap();
    fs::copy(theirs.dir.join("ledger.snapshot"), ours.dir.join("ledger.snapshot")).unwrap();
    assert_eq!(ours.open::<Sum>().unwrap().state().total, 1201);
}

#[test]
fn a_shared_record_sees_what_others_have_added() {
    let fixture = Fixture::new::<Sum>(10);
    let path = fixture.ledger();
    let mut one = fixture.open::<Sum>().unwrap();
    let mut other = fixture.open::<Sum>().unwrap();
    let numbers = other.append(|group| Ok([group.add(5)?, group.add(6)?])).unwrap();
    one.refresh().unwrap();
    assert_eq!((numbers, one.state().total), ([2, 3], 21));
    assert!(!path.with_extension("snapshot").exists());

    // A torn line gives way to an entry of the same length.
    let before = read(&path);
    other.add(7).unwrap();
    let after = read(&path);
    fs::write(&path, before.clone() + &"x".repeat(after.len() - before.len())).unwrap();
    fs::remove_file(fixture.head()).unwrap();
    one.refresh().unwrap();
    fs::write(&path, after).unwrap();
    one.refresh().unwrap();
    assert_eq!(one.state().total, 28);
}

#[test]
fn a_writer_folds_the_very_entry_that_a_reader_will() {
    let fixture = Fixture::new::<Sum>(1);
    let mut writer = fixture.open::<Sum>().unwrap();
    let at = writer.append(|group| group.add(5).map(|_| group.at())).unwrap();
    assert_eq!(writer.state(), fixture.open::<Sum>().unwrap().state());
    assert_eq!(writer.state().last, Some((2, at.to_string())));
}

#[test]
fn a_shared_state_that_is_ahead_of_its_file_appends_nothing_more() {
    let fixture = Fixture::new::<Sum>(1);
    let before = read(fixture.ledger());
    let mut record = fixture.open::<Sum>().unwrap();
    let fail = || Err::<u64, _>(Error::invalid("no", ""));
    record.append(|_| fail()).unwrap_err();
    record.append(|_| Ok(())).unwrap();
    record.append(|group| group.add(1).and(fail())).unwrap_err();
    record.add(1).unwrap_err();
    assert_eq!(read(fixture.ledger()), before);
}

#[test]
fn an_exclusive_record_drops_a_refused_group_whole_and_goes_on() {
    let fixture = Fixture::notes();
    let mut record = fixture.open_locked::<Notes<2>>();
    let refused = record.append(|group| group.add(text("a")).and(group.add(text("b"))));
    assert_eq!(refused.unwrap_err().code, Code::IllegalStep);
    assert_eq!((record.state().0, record.entries().len()), (1, 1));
    assert_eq!(record.add(text("c")), Ok(2));
    assert_eq!(fixture.open::<Notes<2>>().unwrap().entries().len(), 2);
}

#[test]
fn an_exclusive_state_always_matches_what_reached_the_file() {
    let fixture = Fixture::notes();
    let mut record = fixture.open_locked::<Notes>();
    let failed = record.append(|group| {
        // The head cannot be written over a folder.
        fs::remove_file(fixture.head()).unwrap();
        fs::create_dir(fixture.head()).unwrap();
        group.add(text("written"))
    });
    assert_eq!((failed.unwrap_err().code, record.state().0), (Code::Io, 2));

    fs::remove_dir(fixture.head()).unwrap();
    fixture.keys.clone().rotate().unwrap();
    assert_eq!(record.add(text("unsigned")).unwrap_err().code, Code::InvalidKey);
    assert_eq!((record.state().0, fixture.open::<Notes>().unwrap().state().0), (2, 2));
}

#[test]
fn an_exclusive_record_is_locked_and_never_appends_after_a_strangers_entry() {
    let fixture = Fixture::notes();
    let mut record = fixture.open_locked::<Notes>();
    assert_eq!(try_lock(&fixture.dir).unwrap_err().code, Code::RunBusy);

    let other_lock = super::lock_new(fixture.top.path()).unwrap();
    let stranger = Record::<Notes>::open_with_lock(&fixture.dir, &fixture.keys, other_lock);
    stranger.unwrap().add(text("theirs")).unwrap();
    assert_eq!(record.add(text("ours")).unwrap_err().code, Code::RunBusy);
    record.add(text("ours")).unwrap_err();
    assert_eq!(fixture.open::<Notes>().unwrap().entry_count(), 2);
}

#[test]
fn the_key_is_stored_in_no_entry_and_no_blob() {
    let fixture = Fixture::notes();
    let mut record = fixture.open_locked::<Notes>();
    assert_eq!(record.add(text(KEY)).unwrap_err().code, Code::KeyLeaked);
    assert_eq!(record.put("a log", KEY.as_bytes()).unwrap_err().code, Code::KeyLeaked);
    let new = fixture.top.path().join("new");
    let created = Record::<Notes>::create(&new, &id(2), &fixture.keys, &text(KEY));
    assert_eq!(created.unwrap_err().code, Code::KeyLeaked);
    assert!(!new.exists() && !read(fixture.ledger()).contains(KEY));
}

#[test]
fn a_signed_entry_that_the_fold_refuses_is_not_called_tampered() {
    let fixture = Fixture::notes();
    fixture.open_locked::<Notes>().add(text("second")).unwrap();
    let error = fixture.open::<Notes<1>>().err().unwrap();
    assert_eq!(error.code, Code::InvalidInput);
    assert!(error.message.contains("entry 2: it is signed") && error.hint.contains("upgrade"));
}

#[test]
fn a_folder_may_have_any_name_but_another_records() {
    let fixture = Fixture::notes();
    let backup = fixture.top.path().join("backup");
    fs::rename(&fixture.dir, &backup).unwrap();
    assert!(Record::<Notes>::open(&backup, &fixture.keys).is_ok());
    let other = fixture.top.path().join(id(2).as_str());
    fs::rename(&backup, &other).unwrap();
    assert_eq!(Record::<Notes>::open(&other, &fixture.keys).err().unwrap().code, Code::Tampered);
}

#[test]
fn a_view_follows_the_ledger_and_an_edited_one_is_reported() {
    let fixture = Fixture::notes();
    let file = fixture.dir.join("note.txt");
    let mut record = fixture.open_locked::<Notes>();
    for contents in ["old", "new"] {
        record.add(NoteEvent::Shown(record.put("a note", contents.as_bytes()).unwrap())).unwrap();
        assert_eq!(read(&file), contents);
    }
    fs::write(&file, "old").unwrap();
    record.restore_views().unwrap();
    assert_eq!(read(&file), "new");
    fs::write(&file, "edited").unwrap();
    assert!(record.restore_views().unwrap_err().message.contains("differs from the ledger"));
    fs::remove_file(&file).unwrap();
    record.restore_views().unwrap();
    record.add(NoteEvent::Withdrawn).unwrap();
    assert!(!file.exists());
    drop(record);
    assert_eq!(fixture.validation_error(), None);
    assert_eq!(Record::<Notes>::validate(&fixture.dir, &fixture.keys).unwrap().1.blobs, 2);
}

#[test]
fn a_reserved_file_needs_an_entry() {
    let fixture = Fixture::notes();
    fs::write(fixture.dir.join("note.txt"), "forged").unwrap();
    assert!(fixture.validation_error().unwrap().contains("is not in the ledger"));
}

#[test]
fn a_blob_that_was_changed_or_removed_is_refused_until_it_is_put_again() {
    let fixture = Fixture::notes();
    let mut record = fixture.open_locked::<Notes>();
    let digest = record.put("a log", b"log").unwrap();
    record.add(NoteEvent::Attached(digest.clone())).unwrap();
    let path = record.blob_dir().path(&digest);
    let assert_refused = |words: &str| {
        assert!(record.get(&digest).unwrap_err().message.contains(words));
        assert!(fixture.validation_error().unwrap().contains(words));
    };
    fs::write(&path, "lug").unwrap();
    assert_refused("was changed");
    record.put("a log", b"log").unwrap();
    assert_eq!((record.get(&digest).unwrap(), fixture.validation_error()), (b"log".into(), None));
    fs::remove_file(&path).unwrap();
    assert_refused("is missing");
}
