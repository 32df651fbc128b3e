//! The repository's own files, for tests that follow the documentation.

use std::path::Path;

use crate::support::*;

pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_countersign");

pub(crate) fn with_the_binary_on_path(mut world: World) -> World {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), world.env["PATH"]);
    world.set("PATH", &path);
    world
}

/// The first code block of a page that has `sign` in it.
pub(crate) fn block(page: &str, sign: &str) -> String {
    let text = std::fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap();
    let found = text.split("```").skip(1).step_by(2).find(|block| block.contains(sign));
    found
        .unwrap_or_else(|| panic!("{page} has no block with {sign}"))
        .split_once('\n')
        .unwrap()
        .1
        .to_owned()
}
