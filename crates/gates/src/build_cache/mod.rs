//! Keeps what a base has built, so that each candidate and each later base starts from it.
//!
//! Only output that cannot be out of date for any tree is kept: caches that find their entries by
//! content, and what [`cargo`] has compiled of other people's code. Only a base ever adds to it, and
//! a base starts only from what a commit in its own history has built. So no candidate's output
//! reaches a base or another candidate.
//!
//! Each run or check has the output in a folder of its own, whose files are hard links into the
//! [`shared`] one. No file in either is ever written again. A cache that cannot be read or written
//! only costs time, so those errors are logged and dropped.

mod bytecode;
mod cargo;
mod folders;
mod shared;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::Result;
use countersign_files::remove_all;
use countersign_runners::catalog;
use countersign_sandbox::Overlay;
use countersign_workspace::{Checkout, has_link_on_the_way};
use serde::{Deserialize, Serialize};
use tracing::debug;

pub(crate) use self::shared::SHARED_FOLDER;
use self::shared::SharedOutput;
use crate::executor::sandboxed::SandboxExecutor;
use crate::tree::Tree;

/// The folder, in a copy's, with the overlays' upper folders.
const LAYERS: &str = "layers";
/// The mark that a copy has been given the output. It lists the folders that are overlays.
const GIVEN_MARK: &str = "layers/given";
const INDEX_FILE: &str = "index.json";
/// A smaller folder is copied. Ending an overlay makes the kernel write out its whole disk, which
/// can take longer.
const MIN_OVERLAY_BYTES: u64 = 32_000_000;

/// A folder of output, in a copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Place {
    /// From the top of the tree.
    InTree(PathBuf),
    /// From the copy's scratch folder.
    InScratch(PathBuf),
}

impl Place {
    /// The folder in `copy`, unless a link that could lead anywhere is on the way to it.
    fn in_copy(&self, copy: &Checkout) -> Option<PathBuf> {
        let (top, path) = match self {
            Self::InTree(path) => (copy.tree(), path),
            Self::InScratch(path) => (copy.scratch(), path),
        };
        (!has_link_on_the_way(top, &path.join("any"))).then(|| top.join(path))
    }
}

/// What a folder of output holds. The files for each place are in a folder named by its position.
#[derive(Serialize, Deserialize)]
struct OutputIndex {
    /// Each place, with the size of its files.
    places: Vec<(Place, u64)>,
    /// When the first of the bases that have added to it was built.
    started: SystemTime,
}

impl OutputIndex {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(INDEX_FILE)).ok()?).ok()
    }
}

/// Where a run or a check keeps its base's output.
#[derive(Clone)]
pub struct BuildCache {
    /// This run's own folder.
    pub own: PathBuf,
    /// The folder of the cached bases, in which earlier runs and checks have left theirs.
    pub bases: PathBuf,
}

impl BuildCache {
    /// Gives `copy` the output, unless it has had it since it was last cleared.
    pub(crate) fn give_to(&self, executor: &SandboxExecutor, copy: &Checkout) -> Result<()> {
        if copy.mark(GIVEN_MARK).is_some() {
            return Ok(());
        }
        let overlays = self.try_giving(executor, copy).unwrap_or_else(|error| {
            debug!(%error, "the base's build output cannot be used");
            Vec::new()
        });
        copy.set_mark(GIVEN_MARK, &serde_json::json!(overlays).to_string())
    }

    /// Has `copy` go without the output until it is cleared, and ends its overlays.
    pub(crate) fn withhold_from(copy: &Checkout) -> Result<()> {
        copy.set_mark(GIVEN_MARK, "[]")
    }

    /// Returns the positions of the places that are to be overlays.
    fn try_giving(&self, executor: &SandboxExecutor, copy: &Checkout) -> io::Result<Vec<usize>> {
        if !self.own.exists() {
            SharedOutput::of(executor, &self.bases).link_into(&self.own)?;
        }
        let Some(index) = OutputIndex::read(&self.own) else { return Ok(Vec::new()) };
        bytecode::restore(&self.own, copy)?;
        let launcher = &executor.launcher;
        let mut can_overlay = None;
        let mut overlays = Vec::new();
        for (position, (place, bytes)) in index.places.iter().enumerate() {
            let Some(target) = place.in_copy(copy).filter(|target| !target.exists()) else {
                continue;
            };
            fs::create_dir_all(&target)?;
            let try_overlay = || launcher.sandbox.can_overlay(launcher.host, copy.scratch());
            if *bytes >= MIN_OVERLAY_BYTES && *can_overlay.get_or_insert_with(try_overlay) {
                let overlay = self.overlay(copy, position, target);
                fs::create_dir_all(overlay.upper)?;
                fs::create_dir_all(overlay.work)?;
                overlays.push(position);
            } else if let Err(error) = folders::copy(&self.files_at(position), &target) {
                // A file that is cut short must not be taken for a whole one.
                remove_all(&target)?;
                return Err(error);
            }
        }
        debug!(places = index.places.len(), ?overlays, "a copy starts with the base's output");
        Ok(overlays)
    }

    fn files_at(&self, position: usize) -> PathBuf {
        self.own.join(position.to_string())
    }

    fn overlay(&self, copy: &Checkout, position: usize, target: PathBuf) -> Overlay {
        let layers = copy.scratch().join(LAYERS);
        Overlay {
            lower: self.files_at(position),
            upper: layers.join(format!("upper-{position}")),
            work: layers.join(format!("work-{position}")),
            target,
        }
    }

    /// The overlays that each process in `copy` needs.
    pub(crate) fn overlays(&self, copy: &Checkout) -> Vec<Overlay> {
        let mark = copy.mark(GIVEN_MARK).unwrap_or_default();
        let positions: Vec<usize> = serde_json::from_str(&mark).unwrap_or_default();
        let places = OutputIndex::read(&self.own).map(|index| index.places).unwrap_or_default();
        let mut overlays = Vec::new();
        for position in positions {
            // A reset of the copy removes the folder if it is not ignored.
            if let Some(target) = places.get(position).and_then(|(place, _)| place.in_copy(copy))
                && fs::create_dir_all(&target).is_ok()
            {
                overlays.push(self.overlay(copy, position, target));
            }
        }
        overlays
    }

    /// Takes the output out of the executor's copy, in which only `base` has run.
    pub(crate) fn take_from_base(&self, executor: &SandboxExecutor, base: &Tree) -> Result<()> {
        let packages = cargo::Packages::of(base)?;
        let taken = self.try_taking(&executor.reused_copy, &packages).and_then(|has_output| {
            // Uncommitted work may be an agent's, and is in no later base's history.
            if has_output && executor.base.head.as_ref() == Some(&executor.base.commit) {
                SharedOutput::of(executor, &self.bases).publish(&self.own)?;
            }
            Ok(())
        });
        if let Err(error) = taken {
            debug!(%error, "the base's build output is not kept");
            countersign_workspace::remove_tree(&self.own)?;
        }
        Ok(())
    }

    /// Returns whether there is any output.
    fn try_taking(&self, copy: &Checkout, packages: &cargo::Packages) -> io::Result<bool> {
        let overlays = self.overlays(copy);
        let earlier = OutputIndex::read(&self.own);
        // Without its index, a folder that is only half changed is not used.
        remove_all(&self.own.join(INDEX_FILE))?;
        fs::create_dir_all(&self.own)?;
        let mut index =
            earlier.unwrap_or(OutputIndex { places: Vec::new(), started: SystemTime::now() });
        let caches = catalog::content_addressed_caches().into_iter();
        let caches = caches.map(|cache| Place::InScratch(cache.to_owned()));
        for place in caches.chain(packages.output_folders(copy).into_iter().map(Place::InTree)) {
            let Some(folder) = place.in_copy(copy) else { continue };
            let overlay = overlays.iter().find(|overlay| overlay.target == folder);
            let has_entries = fs::read_dir(&folder).is_ok_and(|mut found| found.next().is_some());
            if overlay.is_none() && !has_entries {
                continue;
            }
            let known = index.places.iter().position(|(other, _)| *other == place);
            let position = known.unwrap_or(index.places.len());
            let kept = self.files_at(position);
            match overlay {
                Some(overlay) => folders::merge_upper(&overlay.upper, &kept)?,
                None => remove_all(&kept).and_then(|()| fs::rename(&folder, &kept))?,
            }
            if let Place::InTree(path) = &place {
                packages.remove_own_output(path, &kept)?;
            }
            let bytes = folders::size(&kept);
            match known {
                Some(position) => index.places[position].1 = bytes,
                None => index.places.push((place, bytes)),
            }
        }
        let has_bytecode = bytecode::keep(copy, &self.own)?;
        fs::write(self.own.join(INDEX_FILE), serde_json::json!(index).to_string())?;
        Ok(has_bytecode || !index.places.is_empty())
    }
}
