//! A shard's output folder: its log, its metrics, and how it compares with a second run's.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use countersign_core::Digest;
use countersign_core::text::decode_lossy;
use countersign_core::text::{shorten, tail};
use rustix::fs::{CWD, OFlags, RenameFlags};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::event::{COST, Metrics};

const LOG: &str = "output.log";
pub(super) const METRICS: &str = "metrics.json";
/// Where an earlier attempt's log and metrics go.
const EARLIER: &str = "earlier";
const METRICS_BYTES: u64 = 1 << 20;
const MAX_METRICS: usize = 64;
const LAST_WORDS: usize = 1500;

/// Makes `folder` ready. `spare` is the last shard's, if that stayed empty: to rename it is
/// cheaper than to make one, and leaves no empty folders behind.
pub(super) fn prepare(folder: &Path, spare: Option<PathBuf>) -> io::Result<()> {
    if let Some(spare) = spare {
        if rustix::fs::renameat_with(CWD, &spare, CWD, folder, RenameFlags::NOREPLACE).is_ok() {
            return Ok(());
        }
        let _ = fs::remove_dir(spare);
    }
    fs::create_dir_all(folder)?;
    if [LOG, METRICS].iter().any(|name| folder.join(name).symlink_metadata().is_ok()) {
        let numbered = (1..).map(|number: u64| folder.join(EARLIER).join(number.to_string()));
        let free = numbered.into_iter().find(|it| !it.exists()).unwrap_or_default();
        fs::create_dir_all(&free)?;
        // An earlier attempt's metrics must not be read as this one's.
        for name in [LOG, METRICS] {
            if folder.join(name).symlink_metadata().is_ok() {
                fs::rename(folder.join(name), free.join(name))?;
            }
        }
    }
    Ok(())
}

pub(super) fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

/// Opens a file that a shard may have replaced, without waiting on a pipe.
fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a file")) }
}

/// Its start is written as it comes, so that it can be followed. Its end is added last.
pub(super) struct Log {
    path: PathBuf,
    file: Option<File>,
    keep: usize,
    total: u64,
    end: VecDeque<u8>,
}

impl Log {
    pub(super) fn new(folder: &Path, keep: usize) -> Self {
        Self { path: folder.join(LOG), file: None, keep, total: 0, end: VecDeque::new() }
    }

    /// A log that cannot be written does not stop its shard.
    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.total == 0 {
            self.file = open(&self.path, OpenOptions::new().create(true).append(true)).ok();
        }
        let room = (self.keep as u64).saturating_sub(self.total).min(bytes.len() as u64);
        self.file.iter_mut().for_each(|file| drop(file.write_all(&bytes[..room as usize])));
        self.total += bytes.len() as u64;
        self.end.extend(bytes);
        self.end.drain(..self.end.len().saturating_sub(self.keep.max(LAST_WORDS)));
    }

    /// Gives its last words.
    pub(super) fn close(mut self) -> String {
        let (end, unwritten) =
            (self.end.make_contiguous(), self.total.saturating_sub(self.keep as u64));
        let kept = unwritten.min(self.keep as u64);
        if let Some(file) = &mut self.file {
            if unwritten > kept {
                let _ = write!(file, "\n[{} bytes left out]\n", unwritten - kept);
            }
            let _ = file.write_all(&end[end.len() - kept as usize..]);
        }
        tail(&String::from_utf8_lossy(&end[end.len().saturating_sub(LAST_WORDS)..]), LAST_WORDS)
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reported {
    Number(f64),
    Other(IgnoredAny),
}

/// One object, or one on each line, of which later ones count. JSON5 reads Python's `NaN`.
/// Gives all that can be read, and why the rest cannot.
pub(super) fn metrics(folder: &Path) -> (Metrics, Option<String>) {
    let read = || {
        let (mut file, mut bytes) =
            (open(&folder.join(METRICS), OpenOptions::new().read(true))?, Vec::new());
        let start =
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(METRICS_BYTES)))?;
        file.take(METRICS_BYTES).read_to_end(&mut bytes).map(|_| (bytes, start > 0))
    };
    let (bytes, is_cut) = match read() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Default::default(),
        Err(error) => return (Metrics::new(), Some(error.to_string())),
        Ok(read) => read,
    };
    let text = decode_lossy(&bytes);
    let parse = |text: &str| match nests_deeply(text) {
        true => Err("it is nested too deeply".to_owned()),
        false => json5::from_str::<BTreeMap<String, Reported>>(text).map_err(|it| it.to_string()),
    };
    let lines = text.lines().skip(is_cut.into()).filter(|line| !line.trim().is_empty());
    let objects = parse(&text).map_or_else(|_| lines.map(parse).collect(), |whole| vec![Ok(whole)]);
    let unread = objects.iter().find_map(|object| object.as_ref().err());
    let unread = unread
        .map(|why| shorten(&format!("it is not a JSON object, or one on each line: {why}"), 200));
    let numbers = objects.into_iter().flatten().flatten().filter_map(|(name, value)| match value {
        Reported::Number(value) => Some((name, value.is_finite().then_some(value))),
        Reported::Other(_) => None,
    });
    let mut all: Metrics = numbers.collect();
    let (count, cost) = (all.len(), all.remove_entry(COST));
    let kept: Metrics =
        cost.into_iter().chain(all).filter(|it| it.0.len() <= 100).take(MAX_METRICS).collect();
    let dropped = (kept.len() < count)
        .then(|| format!("only {MAX_METRICS} numbers, with names of up to 100 bytes, are kept"));
    (kept, unread.or(dropped))
}

fn nests_deeply(text: &str) -> bool {
    let steps = text
        .bytes()
        .map(|byte| i32::from(b"[{".contains(&byte)) - i32::from(b"]}".contains(&byte)));
    steps
        .scan(0, |depth, step| {
            *depth = (*depth + step).max(0);
            Some(*depth)
        })
        .any(|depth| depth > 64)
}

/// The metrics and files that differ. The logs count only where there is nothing else.
pub(super) fn differences(first: &Path, second: &Path) -> Vec<String> {
    let files = |top: &Path| -> BTreeSet<PathBuf> {
        let entries = walkdir::WalkDir::new(top).into_iter().flatten();
        let entries = entries.filter(|it| it.file_type().is_file() || it.file_type().is_symlink());
        let names = entries.filter_map(|it| Some(it.path().strip_prefix(top).ok()?.to_owned()));
        names.filter(|name| !name.starts_with(EARLIER)).collect()
    };
    let mut names = &files(first) | &files(second);
    if names.len() > 1 {
        names.remove(Path::new(LOG));
    }
    let mut differing = Vec::new();
    if let [(a, None), (b, None)] = [first, second].map(metrics) {
        names.remove(Path::new(METRICS));
        let keys: BTreeSet<_> =
            a.keys().chain(b.keys()).filter(|key| a.get(*key) != b.get(*key)).collect();
        differing.extend(keys.into_iter().map(|key| format!("the metric {key}")));
    }
    let changed = names.iter().filter(|name| !are_the_same(first, second, name));
    differing.extend(changed.take(10).map(|name| shorten(&name.to_string_lossy(), 200)));
    differing.truncate(10);
    differing
}

/// Compares a file of two output folders. One that cannot be read is not known to be the same.
fn are_the_same(first: &Path, second: &Path, name: &Path) -> bool {
    let target = |folder: &Path| {
        let target = fs::read_link(folder.join(name)).ok()?;
        Some(target.strip_prefix(folder).unwrap_or(&target).to_owned())
    };
    let digest = |folder: &Path| {
        open(&folder.join(name), OpenOptions::new().read(true)).and_then(Digest::of_stream).ok()
    };
    match (target(first), target(second)) {
        (None, None) => digest(first).is_some_and(|one| digest(second) == Some(one)),
        (one, other) => one == other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Result<Vec<(String, Option<f64>)>, String> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(METRICS), text).unwrap();
        let (metrics, problem) = metrics(folder.path());
        problem.filter(|_| metrics.is_empty()).map_or(Ok(Vec::from_iter(metrics)), Err)
    }

    #[test]
    fn metrics_are_one_object_or_one_on_each_line() {
        let loss = |value| Ok(vec![("loss".to_owned(), value)]);
        assert_eq!(check("\u{feff}{\r\n \"loss\": 2,\r\n \"note\": \"x\"\r\n}"), loss(Some(2.0)));
        assert_eq!(check("{\"loss\": 3}\n\n{\"loss\": 1e-3, \"all\": [1]}\n"), loss(Some(0.001)));
        assert_eq!(check("{\"loss\": NaN}"), loss(None));
        assert_eq!(check("{\"loss\": 3}\n{\"lo"), loss(Some(3.0)));
        assert!(check("loss=1").is_err() && check(&"{a:".repeat(100_000)).is_err());
    }

    #[test]
    fn a_spot_check_compares_links_and_does_not_pass_over_what_it_cannot_read() {
        let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
        for (folder, best) in folders.iter().zip(["epoch-1", "epoch-2"]) {
            let link = |target: PathBuf, name| {
                std::os::unix::fs::symlink(target, folder.path().join(name))
            };
            link(best.into(), "best").unwrap();
            link(folder.path().join("epoch-9"), "last").unwrap();
        }
        let [first, second] = folders.each_ref().map(|folder| folder.path());
        assert_eq!(differences(first, second), ["best"]);
        assert!(!are_the_same(first, second, Path::new("unreadable")));
    }

    #[test]
    fn a_long_log_keeps_both_ends() {
        for (printed, kept) in [
            ("abc", "abc"),
            ("abcdefg", "abcdefg"),
            ("abcdefghijk", "abcd\n[3 bytes left out]\nhijk"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let mut log = Log::new(folder.path(), 4);
            printed.as_bytes().chunks(3).for_each(|piece| log.push(piece));
            assert_eq!(log.close(), printed);
            assert_eq!(fs::read_to_string(folder.path().join(LOG)).unwrap(), kept);
        }
    }
}
