//! A file with a line for each shard. It may be far larger than memory.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use countersign_core::input::over_limit;
use countersign_core::{Code, Digest, Error, IoContext, Result};
use countersign_files::{WriteOptions, private_dir};
use countersign_session::Environment;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The limit on a line, which is well under what one argument of a command can hold.
const MAX_LINE: u64 = 64 << 10;
/// The offset of every so many lines is remembered.
const STRIDE: u64 = 256;

fn path(campaign: &Path, digest: &Digest) -> PathBuf {
    campaign.join("blobs").join(digest.as_str())
}

/// Stores the lines among the campaign's blobs, as UTF-8 and trimmed, without the empty ones.
/// Returns the blob's digest and the number of lines.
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
    let mut bytes = Vec::new();
    let mut count = 0;
    let limit = environment.limits.campaign_shards;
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
        if count > limit as u64 {
            return Err(over_limit(
                &format!("the length of {}", file.display()),
                "campaign_shards",
                limit,
            ));
        }
    }
    let commit = || -> io::Result<Digest> {
        let copy = copy.into_inner()?;
        let digest = Digest::of_stream(File::open(copy.path())?)?;
        copy.commit(&path(campaign, &digest))?;
        Ok(digest)
    };
    Ok((commit().at("write in", &blobs)?, count))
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

/// Reads the stored lines by number, in any order, and fastest in sequence.
pub(crate) struct Lines {
    path: PathBuf,
    reader: BufReader<File>,
    /// Where the lines 0, `STRIDE`, and so on begin, as far as they have been read.
    offsets: Vec<u64>,
    /// The number of the line that the reader comes to next, and the line before it.
    next: u64,
    last: String,
}

impl Lines {
    pub(crate) fn open(campaign: &Path, digest: &Digest) -> Result<Self> {
        let path = path(campaign, digest);
        let reader = BufReader::new(File::open(&path).at("read", &path)?);
        Ok(Self { path, reader, offsets: vec![0], next: 0, last: String::new() })
    }

    pub(crate) fn get(&mut self, number: u64) -> Result<String> {
        self.read_up_to(number).at("read", &self.path)?;
        Ok(self.last.trim_end_matches('\n').to_owned())
    }

    /// Leaves the line with this number in `last`.
    fn read_up_to(&mut self, number: u64) -> io::Result<()> {
        let nearest = (number / STRIDE).min(self.offsets.len() as u64 - 1);
        let is_behind_reader = number + 1 < self.next;
        if is_behind_reader || nearest * STRIDE > self.next {
            self.reader.seek(SeekFrom::Start(self.offsets[nearest as usize]))?;
            self.next = nearest * STRIDE;
        }
        while self.next <= number {
            if self.next == self.offsets.len() as u64 * STRIDE {
                self.offsets.push(self.reader.stream_position()?);
            }
            self.last.clear();
            if self.reader.read_line(&mut self.last)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.next += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_found_in_any_order() {
        let dir = tempfile::tempdir().unwrap();
        let digest = Digest::of("");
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
