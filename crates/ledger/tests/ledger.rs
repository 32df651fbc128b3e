use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use countersign_core::{Code, Result};
use countersign_ledger::{Entry, Fold, Folded, Keyring, Ledger, Soundness};
use tempfile::TempDir;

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
    Ledger::create(&path, "one", &keys, &1).unwrap().append(&[2, 3, 4], |_| Ok(())).unwrap();
    Fixture { bytes: fs::read(&path).unwrap(), dir, keys, path }
}

impl Fixture {
    fn open(&self) -> Result<(Ledger, Vec<u32>)> {
        let mut events = Vec::new();
        let ledger = Ledger::open(&self.path, &self.keys, |entry: Entry<u32>| {
            events.push(entry.event);
            Ok(())
        })?;
        Ok((ledger, events))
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
    Ledger::create(&other, "two", &fixture.keys, &1).unwrap();
    let spliced = [&fs::read(other).unwrap(), fixture.lines()[1]].concat();
    assert!(fixture.check(&spliced).unwrap_err().message.contains("another ledger"));
}

#[test]
fn a_torn_last_line_is_recovered() {
    let fixture = fixture();
    let torn = [&fixture.bytes[..], b"{\"v\":1,\"se"].concat();
    let sound = |torn_bytes| Soundness { truncation_checked: true, torn_bytes };
    assert_eq!(fixture.check(&torn).unwrap(), (vec![1, 2, 3, 4], sound(10)));
    fixture.open().unwrap().0.append(&[5], |_| Ok(())).unwrap();
    let (ledger, events) = fixture.open().unwrap();
    assert_eq!((events, ledger.soundness()), (vec![1, 2, 3, 4, 5], sound(0)));
}

#[test]
fn the_head_may_lag_and_without_it_truncation_is_unchecked() {
    let fixture = fixture();
    let head = fixture.dir.path().join("keys/heads/one.json");
    let old = fs::read_to_string(&head).unwrap();
    fixture.open().unwrap().0.append(&[5], |_| Ok(())).unwrap();
    fs::write(&head, &old).unwrap();
    assert_eq!(fixture.open().unwrap().1.len(), 5);
    let hash = |at: usize| countersign_core::Digest::of(fixture.lines()[at].trim_ascii_end());
    let rewound =
        old.replace("\"seq\": 4", "\"seq\": 1").replace(hash(3).as_str(), hash(0).as_str());
    for edited in [rewound, old.replace("\"v\": 1", "\"v\": 2")] {
        fs::write(&head, edited).unwrap();
        assert!(fixture.check(fixture.lines()[0]).unwrap_err().message.contains("was changed"));
    }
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
    fixture.open().unwrap().0.append(&[5], |_| Ok(())).unwrap();
    assert_eq!(fixture.open().unwrap().1, [1, 2, 3, 4, 5]);
    let new = fixture.dir.path().join("new");
    assert!(Ledger::create(&new, "new", &first, &1).is_err() && !new.exists());
}

#[test]
fn writers_that_share_a_ledger_lose_nothing() {
    let fixture = fixture();
    std::thread::scope(|scope| {
        for writer in 1..=4 {
            let mut ledger = fixture.open().unwrap().0;
            scope.spawn(move || {
                for event in (0..10).map(|n| writer * 100 + n) {
                    ledger.append(&[event], |_| Ok(())).unwrap();
                }
            });
        }
    });
    let events: std::collections::BTreeSet<u32> = fixture.open().unwrap().1.into_iter().collect();
    assert_eq!(events.len(), 44);
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Sum(u32);

impl Fold for Sum {
    type Event = u32;

    fn apply(&mut self, entry: &Entry<u32>) -> Result<()> {
        self.0 += entry.event;
        Ok(())
    }
}

#[test]
fn a_snapshot_spares_the_entries_before_it_and_hides_no_cut() {
    let Fixture { keys, path, dir: _dir, .. } = fixture();
    let sum = || Folded::<Sum>::open(&path, &keys).map(|it| it.state().0).map_err(|it| it.code);
    let mut folded = Folded::<Sum>::open(&path, &keys).unwrap();
    folded.append(|group| (0..200).try_for_each(|_| group.add(1).map(drop))).unwrap();
    let covered = fs::read_to_string(&path).unwrap();
    folded.append(|group| group.add(group.state().0)).unwrap();
    let whole = fs::read_to_string(&path).unwrap();

    fs::write(&path, whole.replace("\"event\":2,", "\"event\":7,")).unwrap();
    assert_eq!(sum(), Ok(420));
    assert!(Folded::<Sum>::replay(&path, &keys, |_, _| {}).is_err());
    for cut in [&covered[..], &covered[..covered.len() / 2]] {
        fs::write(&path, cut).unwrap();
        assert_eq!(sum(), Err(Code::Tampered));
    }

    fs::write(&path, whole).unwrap();
    let snapshot = path.with_extension("snapshot");
    let bytes = fs::read(&snapshot).unwrap();
    for at in 0..bytes.len() {
        fs::write(&snapshot, [&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat()).unwrap();
        assert_eq!(sum(), Ok(420));
    }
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
    fixture.open().unwrap().0.append(&[7, 8, 9], |_| Ok(())).unwrap();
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
    assert_eq!((ledger.id(), ledger.entries(), ledger.head()), ("one", 4, Some(&last)));
    fs::write(&fixture.path, fixture.lines()[0]).unwrap();
    assert!(ledger.append(&[5], |_| Ok(())).unwrap_err().message.contains("became shorter"));

    let (old, dir) = (fixture.keys.clone(), fixture.dir.path().join("keys"));
    fixture.check(&fixture.bytes).unwrap();
    fixture.keys.rotate().unwrap();
    assert!(fixture.keys.retired().iter().map(|key| key.id()).eq([old.key().id()]));
    assert!(old.can_sign().is_err() && fixture.keys.can_sign().is_ok());
    fixture.open().unwrap().0.append(&[5], |_| Ok(())).unwrap();
    // Whoever has the leaked key swaps the two, in a folder of their own.
    let (text, theirs) =
        (|path: PathBuf| fs::read(path).unwrap(), fixture.dir.path().join("thief"));
    let leaked = text(dir.join(format!("retired/{}.key", old.key().id())));
    Keyring::open(&theirs, Some(&text(dir.join("supervision.key")))).unwrap().rotate().unwrap();
    let thief = Keyring::open(&theirs, Some(&leaked)).unwrap();
    let other = fixture.dir.path().join("other.jsonl");
    Ledger::create(&other, "two", &fixture.keys, &1).unwrap();
    Ledger::open(&other, &thief, |_: Entry<u32>| Ok(())).unwrap().append(&[2], |_| Ok(())).unwrap();
    assert!(fixture.check(&text(other)).unwrap_err().message.contains("a retired key signed it"));
}

#[test]
fn a_fold_sees_what_others_have_added() {
    let Fixture { keys, path, dir: _dir, .. } = fixture();
    let [mut one, mut other] = [(); 2].map(|()| Folded::<Sum>::open(&path, &keys).unwrap());
    let numbers = other.append(|group| Ok([group.add(5)?, group.add(6)?])).unwrap();
    one.refresh().unwrap();
    assert_eq!((numbers, one.state().0), ([5, 6], 21));
    assert!(!path.with_extension("snapshot").exists());

    // A torn line gives way to an entry of the same length.
    let (before, length) = (fs::read(&path).unwrap(), || path.metadata().unwrap().len() as usize);
    other.append(|group| group.add(7)).unwrap();
    let (after, head) = (fs::read(&path).unwrap(), keys.dir().join("heads/one.json"));
    fs::write(&path, [&before[..], &vec![b'x'; length() - before.len()]].concat()).unwrap();
    fs::remove_file(head).unwrap();
    one.refresh().unwrap();
    fs::write(&path, after).unwrap();
    one.refresh().unwrap();
    assert_eq!(one.state().0, 28);
}

#[test]
fn a_blob_that_was_changed_or_removed_is_refused_until_it_is_put_again() {
    let dir = tempfile::tempdir().unwrap();
    let blobs = countersign_ledger::Blobs::new(dir.path().join("blobs"));
    let digest = blobs.put(b"log").unwrap();
    fs::write(blobs.path(&digest), "lug").unwrap();
    assert!(blobs.get(&digest).unwrap_err().message.contains("was changed"));
    blobs.put(b"log").unwrap();
    assert_eq!(blobs.get(&digest).unwrap(), b"log");
    fs::remove_file(blobs.path(&digest)).unwrap();
    assert!(blobs.get(&digest).unwrap_err().message.contains("is missing"));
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

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Seen(Vec<(u64, String)>);

impl Fold for Seen {
    type Event = u32;

    fn apply(&mut self, entry: &Entry<u32>) -> Result<()> {
        self.0.push((entry.seq, entry.at.to_string()));
        Ok(())
    }
}

#[test]
fn a_writer_folds_the_very_entry_that_a_reader_will() {
    let Fixture { keys, path, dir: _dir, .. } = fixture();
    let open = || Folded::<Seen>::open(&path, &keys).unwrap();
    let mut writer = open();
    let at = writer.append(|group| group.add(5).map(|_| group.at())).unwrap();
    assert_eq!(
        (&writer.state().0, &writer.state().0[4]),
        (&open().state().0, &(5, at.to_string()))
    );
}

#[test]
fn a_key_is_never_made_or_looked_for_where_it_should_not_be() {
    let mut fixture = fixture();
    let (none, given) = (fixture.dir.path().join("none"), [b'a'; 64]);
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
fn the_snapshot_of_another_ledger_is_passed_over() {
    let Fixture { keys, dir, .. } = fixture();
    let [ours, theirs] = [("aaa", 1), ("bbb", 2)].map(|(id, event)| {
        let path = dir.path().join(format!("{id}.jsonl"));
        Ledger::create(&path, id, &keys, &event).unwrap();
        let mut folded = Folded::<Sum>::open(&path, &keys).unwrap();
        // Ours is the longer, so that it has bytes where theirs ends.
        folded.append(|group| (0..400 / event).try_for_each(|_| group.add(3).map(drop))).unwrap();
        path
    });
    fs::copy(theirs.with_extension("snapshot"), ours.with_extension("snapshot")).unwrap();
    assert_eq!(Folded::<Sum>::open(&ours, &keys).unwrap().state().0, 1201);
}

#[test]
fn a_fold_that_is_ahead_of_its_file_appends_nothing_more() {
    let Fixture { keys, path, dir: _dir, bytes } = fixture();
    let mut folded = Folded::<Sum>::open(&path, &keys).unwrap();
    let fail = || Err::<u64, _>(countersign_core::Error::invalid("no", ""));
    folded.append(|_| fail()).unwrap_err();
    folded.append(|_| Ok(())).unwrap();
    folded.append(|group| group.add(1).and(fail())).unwrap_err();
    assert!(folded.append(|group| group.add(1)).is_err() && fs::read(path).unwrap() == bytes);
}
