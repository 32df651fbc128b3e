//! Reads the numbers that a shard reports in its `metrics.json`.
//!
//! The file holds one JSON object, or one on each line, of which later ones count. It is parsed as
//! JSON5, which accepts the `NaN` that Python writes.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use countersign_core::text::{decode_lossy, shorten};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::folder::{METRICS, open_regular_file};
use crate::event::{COST, Metrics};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_METRICS: usize = 64;
const MAX_NAME_BYTES: usize = 100;
/// The parser is recursive, so deeper text could overflow the stack.
const MAX_DEPTH: usize = 64;

#[derive(Deserialize)]
#[serde(untagged)]
enum ReportedValue {
    Number(f64),
    Other(IgnoredAny),
}

/// The metrics in `folder` that can be read, and the reason if some cannot.
pub(super) fn read_metrics(folder: &Path) -> (Metrics, Option<String>) {
    let (bytes, is_cut) = match read_end(&folder.join(METRICS)) {
        Ok(read) => read,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return (Metrics::new(), None),
        Err(error) => return (Metrics::new(), Some(error.to_string())),
    };
    let text = decode_lossy(&bytes);
    let objects = match parse_object(&text) {
        Ok(whole) => vec![Ok(whole)],
        Err(_) => {
            // The first line of a file that was cut is incomplete.
            let lines = text.lines().skip(is_cut.into());
            lines.filter(|line| !line.trim().is_empty()).map(parse_object).collect()
        }
    };
    let mut problem = objects
        .iter()
        .find_map(|object| object.as_ref().err())
        .map(|why| shorten(&format!("it is not a JSON object, or one on each line: {why}"), 200));

    let mut all = Metrics::new();
    for (name, value) in objects.into_iter().flatten().flatten() {
        if let ReportedValue::Number(number) = value {
            all.insert(name, if number.is_finite() { Some(number) } else { None });
        }
    }
    let count = all.len();
    // The cost comes first, so that the limit never drops it.
    let cost = all.remove_entry(COST);
    let kept: Metrics = cost
        .into_iter()
        .chain(all)
        .filter(|(name, _)| name.len() <= MAX_NAME_BYTES)
        .take(MAX_METRICS)
        .collect();
    if problem.is_none() && kept.len() < count {
        problem =
            Some(format!("only {MAX_METRICS} numbers, with names of up to 100 bytes, are kept"));
    }
    (kept, problem)
}

/// The last [`MAX_FILE_BYTES`] of a file, and whether anything came before them.
fn read_end(path: &Path) -> io::Result<(Vec<u8>, bool)> {
    let mut file = open_regular_file(path, OpenOptions::new().read(true))?;
    let start = file.metadata()?.len().saturating_sub(MAX_FILE_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok((bytes, start > 0))
}

fn parse_object(text: &str) -> Result<BTreeMap<String, ReportedValue>, String> {
    if nests_too_deeply(text) {
        return Err("it is nested too deeply".to_owned());
    }
    json5::from_str(text).map_err(|error| error.to_string())
}

fn nests_too_deeply(text: &str) -> bool {
    let mut depth = 0usize;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Result<Vec<(String, Option<f64>)>, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(METRICS), text).unwrap();
        match read_metrics(folder.path()) {
            (metrics, Some(problem)) if metrics.is_empty() => Err(problem),
            (metrics, _) => Ok(Vec::from_iter(metrics)),
        }
    }

    #[test]
    fn metrics_are_one_object_or_one_on_each_line() {
        let loss = |value| Ok(vec![("loss".to_owned(), value)]);
        assert_eq!(check("\u{feff}{\r\n \"loss\": 2,\r\n \"note\": \"x\"\r\n}"), loss(Some(2.0)));
        assert_eq!(check("{\"loss\": 3}\n\n{\"loss\": 1e-3, \"all\": [1]}\n"), loss(Some(0.001)));
        assert_eq!(check("{\"loss\": NaN}"), loss(None));
        assert_eq!(check("{\"loss\": 3}\n{\"lo"), loss(Some(3.0)));
        assert!(check("loss=1").is_err());
        assert!(check(&"{a:".repeat(100_000)).is_err());
    }
}
