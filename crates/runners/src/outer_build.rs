//! Tells a module of a larger build from a project of its own. A module is tested by the command of
//! that build, as it may not build by itself.

use std::path::Path;

use crate::project::Project;

impl Project<'_> {
    /// Whether a folder above this one has the build file `name`, and that makes this folder a part
    /// of its build. `lists` is given that file's text, and the way from there to this folder.
    pub(crate) fn is_part_of_outer_build(
        &self,
        name: &str,
        lists: fn(&str, &Path) -> bool,
    ) -> bool {
        self.enclosing_folders().skip(1).any(|root| {
            let way_here = self.root.strip_prefix(root).unwrap_or(self.root);
            let text = Project { root, tree: self.tree }.read_text(name);
            text.is_some_and(|text| lists(&text, way_here))
        })
    }
}
