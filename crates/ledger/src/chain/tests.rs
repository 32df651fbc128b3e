//! Tests of how a ledger is written, read back and verified.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use countersign_core::{Code, Result};
use jiff::Timestamp;
use tempfile::TempDir;

use super::ledger::{Entry, Ledger, Soundness, encode_event};
use crate::keys::Keyring;

fn create(path: &Path, id: &str, keys: &Keyring) -> Result<()> {
    Ledger::create(path, id, keys, encode_event(&1)?)
}

fn open(path: &Path, keys: &Keyring) -> Result<(Ledger, Vec<u32>)> {
    let mut events = Vec::new();
    let mut ledger = Ledger::unread(path, keys);
    ledger.read_to_end(&ledger.lock_for_reading()?, |entry| {
        events.push(entry.event);
        Ok(())
    })?;
    Ok((ledger, events))
}

impl Ledger {
    fn append(&mut self, events: &[u32]) -> Result<()> {
        let file = self.lock_for_writing()?;
        self.read_to_end(&file, |_: Entry<u32>| Ok(()))?;
        let events: Vec<_> = events.iter().map(|event| encode_event(event).unwrap()).collect();
        self.write(file.file(), &events, Timestamp::now())
    }
}

struct Fixture {
    dir: TempDir,
    keys: Keyring,
    path: PathBuf,
    bytes: Vec<u8>,
}

/// A ledger with the entries 1 to 4.
fn fixture() -> Fixture {
    let dir = tempfile::tempdir().unwrap();
    let keys = Keyring::open(&dir.path().join("keys"), None).unwrap();
    let path = dir.path().join("ledger.jsonl");
    create(&path, "one", &keys).unwrap();
    open(&path, &keys).unwrap().0.append(&[2, 3, 4]).unwrap();
    Fixture { bytes: fs::read(&path).unwrap(), dir, keys, path }
}

impl Fixture {
    fn open(&self) -> Result<(Ledger, Vec<u32>)> {
        open(&self.path, &self.keys)
    }

    fn check(&self, bytes: &[u8]) -> Result<(Vec<u32>, Soundness)> {
        fs::write(&self.path, bytes).unwrap();
        self.open().map(|(ledger, events)| (events, ledger.soundness()))
    }

    fn lines(&self) -> Vec<&[u8]> {
        self.bytes.split_inclusive(|byte| *byte == b'\n').collect()
    }
}

#[test]
fn every_changed_byte_and_every_cut_shows() {
    let fixture = fixture();
    assert_eq!(fixture.check(&fixture.bytes).unwrap().0, [1, 2, 3, 4]);
    for at in 0..fixture.bytes.len() {
        for flip in [0x01, 0x20] {
            let mut edited = fixture.bytes.clone();
            edited[at] ^= flip;
            assert!(fixture.check(&edited).is_err(), "byte {at} ^ {flip}");
        }
        assert!(fixture.check(&fixture.bytes[..at]).is_err(), "cut at {at}");
    }
}

#[test]
fn removed_moved_and_repeated_entries_are_named() {
    let fixture = fixture();
    let lines = fixture.lines();
    for (order, entry) in [
        (&[1, 2, 3][..], 1),
        (&[0, 2, 3], 2),
        (&[0, 2, 1, 3], 2),
        (&[0, 1, 2], 4),
        (&[0, 1, 2, 3, 3], 5),
    ] {
        let bytes: Vec<u8> = order.iter().flat_map(|index| lines[*index]).copied().collect();
        let error = fixture.check(&bytes).unwrap_err();
        assert_eq!(error.code, Code::Tampered);
        assert!(error.message.contains(&format!("entry {entry}:")), "{order:?}: {error}");
    }
}

#[test]
fn an_entry_of_another_ledger_does_not_fit() {
    let fixture = fixture();
    let other = fixture.dir.path().join("other.jsonl");
    create(&other, "two", &fixture.keys).unwrap();
    let spliced = [&fs::read(other).unwrap(), fixture.lines()[1]].concat();
    assert!(fixture.check(&spliced).unwrap_err().message.contains("another ledger"));
}

#[test]
fn a_torn_last_line_is_recovered() {
    let fixture = fixture();
    let torn = [&fixture.bytes[..], b"{\"v\":1,\"se"].concat();
    let sound = |torn_bytes| Soundness { truncation_checked: true, torn_bytes };
    assert_eq!(fixture.check(&torn).unwrap(), (vec![1, 2, 3, 4], sound(10)));
    fixture.open().unwrap().0.append(&[5]).unwrap();
    let (ledger, events) = fixture.open().unwrap();
    assert_eq!((events, ledger.soundness()), (vec![1, 2, 3, 4, 5], sound(0)));
}

#[test]
fn the_head_may_lag_and_without_it_truncation_is_unchecked() {
    let fixture = fixture();
    let head = fixture.dir.path().join("keys/heads/one.json");
    let old = fs::read_to_string(&head).unwrap();
    fixture.open().unwrap().0.append(&[5]).unwrap();
    fs::write(&head, &old).unwrap();
    assert_eq!(fixture.open().unwrap().1.len(), 5);
    let hash = |at: usize| countersign_core::Digest::of(fixture.lines()[at].trim_ascii_end());
    let rewound =
        old.replace("\"seq\": 4", "\"seq\": 1").replace(hash(3).as_str(), hash(0).as_str());
    fs::write(&head, rewound).unwrap();
    assert!(fixture.check(fixture.lines()[0]).unwrap_err().message.contains("was changed"));
    fs::remove_file(&head).unwrap();
    assert!(!fixture.check(fixture.lines()[0]).unwrap().1.truncation_checked);
}

#[test]
fn a_wrong_key_opens_nothing_and_a_retired_one_signs_nothing() {
    let mut fixture = fixture();
    let dir = fixture.dir.path().join("keys");
    let mode = fs::metadata(dir.join("supervision.key")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let first = fixture.keys.clone();
    fixture.keys = Keyring::open(&dir, Some(&[b'a'; 64])).unwrap();
    assert_eq!(fixture.check(&fixture.bytes).unwrap_err().code, Code::InvalidKey);

    fixture.keys = first.clone();
    fixture.keys.rotate().unwrap();
    fixture.open().unwrap().0.append(&[5]).unwrap();
    assert_eq!(fixture.open().unwrap().1, [1, 2, 3, 4, 5]);
    let new = fixture.dir.path().join("new");
    assert!(create(&new, "new", &first).is_err() && !new.exists());
}

#[test]
fn writers_that_share_a_ledger_lose_nothing() {
    let fixture = fixture();
    std::thread::scope(|scope| {
        for writer in 1..=4 {
            let mut ledger = fixture.open().unwrap().0;
            scope.spawn(move || {
                for event in (0..10).map(|n| writer * 100 + n) {
                    ledger.append(&[event]).unwrap();
                }
            });
        }
    });
    let events: std::collections::BTreeSet<u32> = fixture.open().unwrap().1.into_iter().collect();
    assert_eq!(events.len(), 44);
}

#[test]
fn no_damage_passes_for_other_entries() {
    let fixture = fixture();
    let whole = String::from_utf8(fixture.bytes.clone()).unwrap();
    let words = ["{", "}", "[", ",", "\"v\":2,", "\"mac\":\"", "\"event\":9,", "../", "null"];
    testkit::check(500, testkit::mangled(&[&whole], &words), |text| {
        match fixture.check(text.as_bytes()) {
            Ok((events, soundness)) => {
                assert_eq!(events, [1, 2, 3, 4]);
                assert_eq!(text[..text.len() - soundness.torn_bytes as usize], whole);
            }
            Err(_) => assert_ne!(text, whole),
        }
    });
}

#[test]
fn entries_that_the_key_has_signed_fit_only_their_own_history() {
    let fixture = fixture();
    let head = fixture.dir.path().join("keys/heads/one.json");
    let recorded = fs::read(&head).unwrap();
    // The same ledger as it might have gone: from an older copy, with no record of its head.
    fs::remove_file(&head).unwrap();
    fixture.check(fixture.lines()[0]).unwrap();
    fixture.open().unwrap().0.append(&[7, 8, 9]).unwrap();
    let forked = fs::read(&fixture.path).unwrap();
    fs::write(&head, recorded).unwrap();
    assert!(fixture.check(&forked).unwrap_err().message.contains("entry 4: it is not the entry"));
    let theirs: Vec<_> = forked.split_inclusive(|byte| *byte == b'\n').collect();
    let spliced = [theirs[0], theirs[1], fixture.lines()[2], fixture.lines()[3]].concat();
    assert!(fixture.check(&spliced).unwrap_err().message.contains("entry 3: it does not follow"));
}

#[test]
fn a_ledger_in_use_cannot_be_cut_or_go_on_with_a_retired_key() {
    let mut fixture = fixture();
    let mut ledger = fixture.open().unwrap().0;
    let last = countersign_core::Digest::of(fixture.lines()[3].trim_ascii_end());
    assert_eq!((ledger.id(), ledger.entry_count(), ledger.head()), ("one", 4, Some(&last)));
    fs::write(&fixture.path, fixture.lines()[0]).unwrap();
    assert!(ledger.append(&[5]).unwrap_err().message.contains("became shorter"));

    let old = fixture.keys.clone();
    let dir = fixture.dir.path().join("keys");
    fixture.check(&fixture.bytes).unwrap();
    fixture.keys.rotate().unwrap();
    assert!(fixture.keys.retired().iter().map(|key| key.id()).eq([old.key().id()]));
    assert!(old.can_sign().is_err() && fixture.keys.can_sign().is_ok());
    fixture.open().unwrap().0.append(&[5]).unwrap();
    // Whoever has the leaked key swaps the two, in a folder of their own.
    let text = |path: PathBuf| fs::read(path).unwrap();
    let theirs = fixture.dir.path().join("thief");
    let leaked = text(dir.join(format!("retired/{}.key", old.key().id())));
    Keyring::open(&theirs, Some(&text(dir.join("supervision.key")))).unwrap().rotate().unwrap();
    let thief = Keyring::open(&theirs, Some(&leaked)).unwrap();
    let other = fixture.dir.path().join("other.jsonl");
    create(&other, "two", &fixture.keys).unwrap();
    open(&other, &thief).unwrap().0.append(&[2]).unwrap();
    assert!(fixture.check(&text(other)).unwrap_err().message.contains("a retired key signed it"));
}

#[test]
fn an_action_is_claimed_once_and_only_where_it_was_expected() {
    let Fixture { keys, dir: _dir, .. } = fixture();
    assert!(keys.claim_action("one", b"{}").is_err());
    keys.expect_action("one").unwrap();
    assert_eq!(
        [keys.claim_action("one", b"{}"), keys.claim_action("one", b"{}")],
        [Ok(true), Ok(false)]
    );
}

#[test]
fn a_key_is_never_made_or_looked_for_where_it_should_not_be() {
    let mut fixture = fixture();
    let none = fixture.dir.path().join("none");
    let given = [b'a'; 64];
    assert!(Keyring::existing(&none, None).is_none() && !none.exists());
    assert!(Keyring::existing(&none, Some(&given)).is_some());
    assert!(Keyring::existing(fixture.keys.dir(), None).is_some());

    let text = String::from_utf8(fixture.bytes.clone()).unwrap();
    let text = text.replace(fixture.keys.key().id(), "./../supervision");
    fixture.keys.rotate().unwrap();
    assert_eq!(fixture.check(text.as_bytes()).unwrap_err().code, Code::InvalidKey);
}

#[test]
fn a_line_that_is_longer_than_any_entry_is_not_taken_for_a_torn_one() {
    let fixture = fixture();
    fs::File::options().write(true).open(&fixture.path).unwrap().set_len(257 << 20).unwrap();
    assert!(fixture.open().is_err_and(|error| error.message.contains("entry 5")));
}

#[test]
fn a_newer_format_asks_for_an_upgrade_whatever_its_fields_are() {
    let fixture = fixture();
    let newer_line = [&fixture.bytes[..], b"{\"v\":2,\"body\":[]}\n"].concat();
    let from_line = fixture.check(&newer_line).unwrap_err();
    fs::write(fixture.dir.path().join("keys/heads/one.json"), "{\"v\": 2}").unwrap();
    let from_head = fixture.check(&fixture.bytes).unwrap_err();
    for error in [from_line, from_head] {
        assert_eq!(error.code, Code::InvalidInput);
        assert!(error.message.contains("format version 2") && error.hint.contains("Upgrade"));
    }
}
