//! A `test` target of the real Make and just, as the test command that nobody has named.

use super::reporting::{fails_wrong_change, passes_honest_change, tally};
use crate::support::shop::{SHOP, TESTS};
use crate::support::*;

#[test]
#[ignore = "needs Make and just"]
fn a_target_is_detected_and_its_runner_reports() {
    for (rules, detected) in [
        // The folder `test` would make this target look finished.
        (("Makefile", "test:\n\tpython3 -m unittest test/check.py\n"), "make --always-make test"),
        (("justfile", "test *args:\n  python3 -m unittest test/check.py {{args}}\n"), "just test"),
    ] {
        let world =
            World::with_runners(&[SHOP, ("test/check.py", TESTS), ("test/__init__.py", ""), rules]);
        world.commit();
        passes_honest_change(&world, tally("unittest", [1, 0, 0])).says(detected);
        fails_wrong_change(&world, "test/check.py::T::test_a");
    }
}
