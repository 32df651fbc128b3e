//! A file with a line for each shard. It may be far larger than memory.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use countersign_core::input::over_limit;
use countersign_core::{Code, Digest, Error, IoContext, Result};
use countersign_files::{WriteOptions, private_dir};
use countersign_session::Environment;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Well under what one argument of a command can hold.
const MAX_LINE: u64 = 64 << 10;
/// The place of every so many lines is kept.
const STRIDE: u64 = 256;

fn path(campaign: &Path, digest: &Digest) -> PathBuf {
    campaign.join("blobs").join(digest.as_str())
}

/// Stores the lines among the campaign's blobs, as UTF-8 and trimmed, without the empty ones.
pub(crate) fn freeze(
    environment: &Environment,
    file: &Path,
    campaign: &Path,
) -> Result<(Digest, u64)> {
    let source = File::open(file).at("read", file)?;
    let mut reader = BufReader::new(
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source),
    );
    let blobs = campaign.join("blobs");
    private_dir(&blobs)?;
    let mut copy = BufWriter::new(WriteOptions::DURABLE.start_in(&blobs).at("write in", &blobs)?);
    let (mut bytes, mut count, most) = (Vec::new(), 0, environment.limits.campaign_shards);
    for number in 1u64.. {
        bytes.clear();
        if (&mut reader).take(MAX_LINE).read_until(b'\n', &mut bytes).at("read", file)? == 0 {
            break;
        }
        let refuse = |what: &str, hint: &str| {
            Error::invalid(format!("{}, line {number}: {what}", file.display()), hint)
        };
        if bytes.len() as u64 == MAX_LINE {
            return Err(refuse("it is over 64 KiB", "Put the name of a file there instead."));
        } else if environment.host.holds_key(&bytes) {
            return Err(refuse("it holds the supervision key", "Remove it."));
        }
        let text = std::str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text =
            text.ok_or_else(|| refuse("this is not UTF-8 text", "Save the file as UTF-8."))?;
        for line in text.split('\r').map(str::trim).filter(|line| !line.is_empty()) {
            writeln!(copy, "{line}").at("write in", &blobs)?;
            count += 1;
        }
        if count > most as u64 {
            return Err(over_limit(
                &format!("the length of {}", file.display()),
                "campaign_shards",
                most,
            ));
        }
    }
    let keep = || {
        let copy = copy.into_inner()?;
        let digest = Digest::of_stream(File::open(copy.path())?)?;
        copy.commit(&path(campaign, &digest)).map(|()| digest)
    };
    Ok((keep().at("write in", &blobs)?, count))
}

pub(crate) fn verify(campaign: &Path, digest: &Digest) -> Result<()> {
    let path = path(campaign, digest);
    if File::open(&path).and_then(Digest::of_stream).is_ok_and(|found| found == *digest) {
        return Ok(());
    }
    let what = if fs::exists(&path).unwrap_or(false) { "was changed" } else { "is missing" };
    let hint = "Restore it from a backup, or start a new campaign.";
    Err(Error::new(Code::Tampered, format!("{} {what}", path.display()), hint))
}

pub(crate) struct Lines {
    path: PathBuf,
    reader: BufReader<File>,
    /// Where the lines 0, `STRIDE`, and so on begin, as far as they have been read.
    marks: Vec<u64>,
    /// The number of the line that the reader comes to next, and the line before it.
    next: u64,
    last: String,
}

impl Lines {
    pub(crate) fn open(campaign: &Path, digest: &Digest) -> Result<Self> {
        let path = path(campaign, digest);
        let reader = BufReader::new(File::open(&path).at("read", &path)?);
        Ok(Self { path, reader, marks: vec![0], next: 0, last: String::new() })
    }

    pub(crate) fn get(&mut self, number: u64) -> Result<String> {
        let mut find = || {
            let mark = (number / STRIDE).min(self.marks.len() as u64 - 1);
            if number + 1 < self.next || mark * STRIDE > self.next {
                self.reader.seek(SeekFrom::Start(self.marks[mark as usize]))?;
                self.next = mark * STRIDE;
            }
            while self.next <= number {
                if self.next == self.marks.len() as u64 * STRIDE {
                    self.marks.push(self.reader.stream_position()?);
                }
                self.last.clear();
                if self.reader.read_line(&mut self.last)? == 0 {
                    return Err(std::io::ErrorKind::UnexpectedEof.into());
                }
                self.next += 1;
            }
            Ok(self.last.trim_end_matches('\n').to_owned())
        };
        find().at("read", &self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_found_in_any_order() {
        let (dir, digest) = (tempfile::tempdir().unwrap(), Digest::of(""));
        fs::create_dir(dir.path().join("blobs")).unwrap();
        let text: String = (0..2000).map(|number| format!("line {number}\n")).collect();
        fs::write(path(dir.path(), &digest), text).unwrap();
        let mut lines = Lines::open(dir.path(), &digest).unwrap();
        for number in [0, 0, 1, 1500, 256, 255, 256, 1999, 3, 1024, 1024] {
            assert_eq!(lines.get(number).unwrap(), format!("line {number}"));
        }
        assert!(lines.get(2000).is_err());
    }
}
