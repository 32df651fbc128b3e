//! What one run of a test command has left, and the one way to read its files.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use countersign_core::text::decode_lossy;

use crate::formats::text::without_colour;
use crate::paths::CopyPaths;

/// A report that is larger is unreadable.
const MAX_REPORT_MIB: u64 = 256;

/// The output and the files of a finished run. The tests could have written any of it.
pub(crate) struct RunOutput<'a> {
    pub(crate) paths: &'a CopyPaths,
    /// What the command has printed.
    pub(crate) log: &'a str,
    /// The files with a report's name that the command has written in the copy.
    pub(crate) new_files: Vec<PathBuf>,
    /// Whether the command exited 0.
    pub(crate) passed: bool,
    /// The files in the plug-ins' output folder, in order, or why they cannot be listed.
    pub(crate) plugin_files: Result<Vec<PathBuf>, String>,
}

impl<'a> RunOutput<'a> {
    pub(crate) fn new(
        paths: &'a CopyPaths,
        log: &'a str,
        new_files: Vec<PathBuf>,
        passed: bool,
    ) -> Self {
        let plugin_files = list(&paths.plugin_output()).map_err(|error| error.to_string());
        Self { paths, log, new_files, passed, plugin_files }
    }

    /// The files that plug-ins have written with this ending, which is usually a runner's id.
    pub(crate) fn plugin_files_with(&self, ending: &str) -> impl Iterator<Item = &PathBuf> {
        let files = self.plugin_files.iter().flatten();
        files.filter(move |file| file.extension().is_some_and(|own| own == ending))
    }

    /// Opens an ordinary file of the copy. The tests could have put a link or a pipe in its place.
    pub(crate) fn open(&self, path: &Path) -> Result<File, String> {
        let real = path.canonicalize().map_err(|error| error.to_string())?;
        let scratch = self.paths.scratch.canonicalize();
        if !real.is_file() || !scratch.is_ok_and(|scratch| real.starts_with(scratch)) {
            return Err("it is not a file in the copy".to_owned());
        }
        File::open(real).map_err(|error| error.to_string())
    }

    /// A whole file, or why it cannot be read.
    pub(crate) fn read(&self, path: &Path) -> Result<Vec<u8>, String> {
        let file = self.open(path)?;
        let length = file.metadata().map_err(|error| error.to_string())?.len();
        if length > MAX_REPORT_MIB << 20 {
            return Err(format!("it is larger than {MAX_REPORT_MIB} MiB"));
        }
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        Ok(bytes)
    }

    /// A whole file as text, or why it cannot be read.
    pub(crate) fn read_text(&self, path: &Path) -> Result<String, String> {
        Ok(decode_lossy(&self.read(path)?).into_owned())
    }

    /// The text of a plug-in's file, without escape codes. If that cannot be read it is empty, and
    /// `unreadable` says why.
    pub(crate) fn read_plugin_file(&self, path: &Path, unreadable: &mut Vec<String>) -> String {
        match self.read_text(path) {
            Ok(text) => without_colour(&text).into_owned(),
            Err(reason) => {
                tracing::debug!(?path, reason, "cannot read a plug-in's file");
                unreadable.push(format!("a test runner's results: {reason}"));
                String::new()
            }
        }
    }
}

fn list(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.push(entry?.path());
    }
    files.sort();
    Ok(files)
}
