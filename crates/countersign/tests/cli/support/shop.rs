//! A small project for the real test runners, whose total should be 190.

use crate::support::*;

pub(crate) const SHOP: (&str, &str) = ("shop.py", "def total():\n    return 190\n");

pub(crate) const TESTS: &str = "import unittest\nfrom shop import total\n\nclass T(unittest.TestCase):\n    \
    def test_a(self):\n        self.assertEqual(total(), 190)\n";

pub(crate) const BREAK_SHOP: &str = "sed -i s/190/191/ shop.??";

/// A repository with `files` and the command `test`, in which the runners start quickly.
pub(crate) fn project(files: &[(&str, &str)], test: &str) -> World {
    let mut world = project_with_own_caches(files, test);
    world.speed_up_runners();
    world
}

/// A repository with `files` and the command `test`, and nothing configured by the user.
pub(crate) fn project_with_own_caches(files: &[(&str, &str)], test: &str) -> World {
    let world = World::with_runners(files);
    world.write("countersign.toml", format!("test = {test:?}"));
    world.write(".gitignore", "seen\n.turbo\nCargo.lock\n");
    world.commit();
    world
}
