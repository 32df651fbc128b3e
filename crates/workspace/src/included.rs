//! Ignored files that the tests need, such as `.env`, which `.worktreeinclude` names.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use countersign_core::text::decode_lossy;
use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::real_path;

use crate::files::write;
use crate::left_out::Omission;
use crate::snapshot::Tree;
use crate::{Checkout, dependencies};

pub(crate) const LIST: &str = ".worktreeinclude";
const MAX_FILES: usize = 10_000;
/// The mark that lists a copy's included files.
const MARK: &str = "included";

impl Tree<'_> {
    /// The ignored and the `left_out` untracked files that `patterns` match, but for dependencies
    /// and what is `excluded`.
    pub(crate) fn included(
        &self,
        patterns: Option<Vec<u8>>,
        excluded: &[PathBuf],
        left_out: &[Omission],
    ) -> Result<Vec<PathBuf>> {
        let Some(patterns) = patterns else { return Ok(Vec::new()) };
        let list = self.index.with_extension("patterns");
        let text = decode_lossy(&patterns);
        write(&list, text.as_bytes())?;
        let mut matching = self.git(["ls-files", "-z", "-o", "-i", "-X"]).args([&list]).list()?;
        let excluded: Vec<PathBuf> = excluded.iter().map(|path| real_path(path)).collect();
        matching.retain(|path| {
            let file = self.dir.join(path);
            !dependencies::is_inside(path)
                && path.to_str().is_some()
                && file.is_file()
                && !excluded.iter().any(|other| real_path(&file).starts_with(other))
        });
        let ignored =
            self.ignored(&Vec::from_iter(matching.iter().map(|path| Path::new(".").join(path))))?;
        if ignored.len() > MAX_FILES {
            let message = format!("{LIST} names more than {MAX_FILES} files");
            return Err(Error::invalid(
                message,
                "Have the `setup` command make them, or grant `read` under [sandbox].",
            ));
        }
        let mut included: Vec<PathBuf> =
            ignored.into_iter().map(|path| path.components().skip(1).collect()).collect();
        let untracked = left_out.iter().filter(|it| !it.reason.is_edit()).map(|it| &it.full_path);
        included.extend(untracked.filter(|file| matching.contains(file)).cloned());
        Ok(included)
    }
}

impl Checkout<'_> {
    /// Copies in the user's `files`. No snapshot holds them, whatever becomes of the ignore rules.
    pub fn include(&self, files: &[PathBuf]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.set_mark(
            MARK,
            &Vec::from_iter(files.iter().map(|file| file.to_string_lossy())).join("\0"),
        )?;
        for file in files {
            let theirs = self.source_root().join(file);
            let Some((length, time)) = theirs.metadata().ok().and_then(state) else { continue };
            if self.tree().join(file).symlink_metadata().ok().and_then(state)
                != Some((length, time))
            {
                let ours = self.make_way(file)?;
                fs::copy(&theirs, &ours)
                    .and_then(|_| File::open(&ours)?.set_modified(time))
                    .at("copy", &theirs)?;
            }
        }
        Ok(())
    }

    pub fn edited_includes(&self) -> Vec<PathBuf> {
        let [ours, theirs] = [self.tree(), self.source_root()]
            .map(|top| move |file: &Path| top.join(file).metadata().ok().and_then(state));
        self.included().into_iter().filter(|file| ours(file) != theirs(file)).collect()
    }

    pub(crate) fn included(&self) -> std::collections::BTreeSet<PathBuf> {
        self.mark(MARK).unwrap_or_default().split_terminator('\0').map(PathBuf::from).collect()
    }
}

fn state(found: fs::Metadata) -> Option<(u64, std::time::SystemTime)> {
    Some((found.len(), found.modified().ok()?))
}
