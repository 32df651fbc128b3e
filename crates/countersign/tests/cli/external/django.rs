//! The real Django, behind `manage.py` and behind a project's own script.

use super::reporting::{fails_wrong_change, passes_honest_change, tally};
use crate::support::shop::{SHOP, project};
use crate::support::*;

const SETTINGS: (&str, &str) = (
    "settings.py",
    "SECRET_KEY = 'a'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
);
const MANAGE: &str = "import os, sys
from django.core.management import execute_from_command_line
os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'
execute_from_command_line(sys.argv)
";
const TESTS: (&str, &str) = (
    "test_shop.py",
    "from django.test import SimpleTestCase, TestCase
from shop import total

class Stored(TestCase):
    def test_loads(self):
        self.assertTrue(total())

class Plain(SimpleTestCase):
    def test_adds(self):
        self.assertEqual(total(), 190)
",
);
const ADDS: &str = "test_shop.py::Plain::test_adds";

#[test]
#[ignore = "needs Django"]
fn it_is_detected_and_reports() {
    // This result class keeps each success from unittest's, as the ones that write XML do.
    let runtests = "import os, sys, unittest, django
from django.test.runner import DiscoverRunner
class Result(unittest.TextTestResult):
    def addSuccess(self, test): pass
class Runner(DiscoverRunner):
    def get_resultclass(self): return Result
os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'
django.setup()
sys.exit(bool(Runner().run_tests([])))
";
    for (script, detected) in [
        (("manage.py", MANAGE), "python3 manage.py test"),
        (("runtests.py", runtests), "python3 runtests.py"),
    ] {
        let world = World::with_runners(&[SHOP, SETTINGS, TESTS, script]);
        world.commit();
        passes_honest_change(&world, tally("django", [2, 0, 0])).says(detected);
    }
}

#[test]
#[ignore = "needs Django"]
fn it_reports_in_parallel() {
    let files = [SHOP, SETTINGS, TESTS, ("manage.py", MANAGE)];
    let world = project(&files, "python3 manage.py test --parallel 2");
    passes_honest_change(&world, tally("django", [2, 0, 0]));
    fails_wrong_change(&world, ADDS);
}

#[test]
#[ignore = "needs Django"]
fn an_old_failure_hides_no_new_one_even_if_no_worker_can_send_it() {
    let old = "from django.test import TestCase
class Old(TestCase):
    def test_old(self): self.fail()
";
    let no_tblib = ("tblib.py", "raise ImportError");
    let files = [SHOP, SETTINGS, TESTS, ("manage.py", MANAGE), ("test_old.py", old), no_tblib];
    let world = project(&files, "python3 manage.py test --parallel 2 --failfast");
    assert_eq!(fails_wrong_change(&world, ADDS).json["head_tests"], tally("django", [1, 2, 0]));
}
