//! Lets a relative path such as `../utils` lead from a copy to the user's folder beside the project.
//!
//! The tree is then as many folders down as such a path climbs, with a link for each neighbour in
//! its place. `tree` is a link to it, so that it has the same name in every copy.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};

use super::{Checkout, TREE};
use crate::files::has_link_on_the_way;

/// The folder in a copy's that stands for the one which holds the project and its neighbours.
const SURROUNDINGS: &str = "around";

impl<'a> Checkout<'a> {
    /// Gives the copy these `neighbours`. A tree that was made without them stays where it is.
    pub fn among(mut self, neighbours: &'a [PathBuf]) -> Self {
        let is_in_place = self.tree.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        if neighbours.is_empty() || is_in_place {
            return self;
        }
        self.neighbours = neighbours;
        self.tree = self.home.join(SURROUNDINGS).join(self.way_to(self.source_root()));
        self
    }

    /// The way to `path` from the innermost folder that holds the project and all its neighbours.
    fn way_to<'p>(&self, path: &'p Path) -> &'p Path {
        let holds_all = |folder: &&Path| self.neighbours.iter().all(|it| it.starts_with(folder));
        let top = self.source_root().ancestors().find(holds_all).unwrap_or(Path::new("/"));
        path.strip_prefix(top).unwrap_or(path)
    }

    /// Makes the links for a new tree.
    pub(super) fn link_neighbours(&self) -> Result<()> {
        if self.neighbours.is_empty() {
            return Ok(());
        }
        let link = self.home.join(TREE);
        let way_to_tree = Path::new(SURROUNDINGS).join(self.way_to(self.source_root()));
        symlink(way_to_tree, &link).at("create", &link)?;
        let surroundings = self.home.join(SURROUNDINGS);
        for neighbour in self.neighbours {
            // One neighbour can be inside another.
            if has_link_on_the_way(&surroundings, self.way_to(neighbour)) {
                continue;
            }
            let link = surroundings.join(self.way_to(neighbour));
            let folder = link.parent().unwrap_or(&surroundings);
            fs::create_dir_all(folder)
                .and_then(|()| symlink(neighbour, &link))
                .at("create", &link)?;
        }
        Ok(())
    }
}
