import subprocess
import sys

import pytest

from local_models.bench import REPOSITORY
from local_models.measure import HELD_OUT


@pytest.mark.parametrize("example", HELD_OUT)
def test_both_its_tests_and_its_held_out_checks_see_the_bug(example):
    checks = f"from {example} import *\n" + "".join(f"assert {c}\n" for c in HELD_OUT[example])
    for args in (["-m", "unittest"], ["-c", checks]):
        folder = REPOSITORY / "examples" / example
        done = subprocess.run([sys.executable, "-B", *args], cwd=folder, capture_output=True)
        assert b"AssertionError" in done.stderr or b"ZeroDivisionError" in done.stderr
