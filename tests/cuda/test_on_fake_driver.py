"""The second and third layers: the tests that need a driver, in processes that have the fake one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cuda import fake
from tests.cuda.trial.parts import ROOT, suites

pytest.importorskip("cuda.bindings")


pytestmark = pytest.mark.skipif(
    "cuda" in os.environ.get("TENURE_TEST_DEVICES", ""), reason="they run in this process"
)
WITH_FUZZERS = [path for path in suites() if path.endswith(".py") and "fuzz" in (ROOT / path).read_text()]


@pytest.mark.parametrize("suite", suites(), ids=lambda path: Path(path).stem)
def test_suite(suite):
    run_pytest(suite)


@pytest.mark.fuzz
@pytest.mark.parametrize("suite", WITH_FUZZERS, ids=lambda path: Path(path).stem)
def test_long_fuzzers(suite):
    run_pytest(suite, "-m", "fuzz")


def run_pytest(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-p", "no:cacheprovider", *arguments],
        env=os.environ | fake.environment(),
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0 and " passed" in done.stdout and "fake driver:" not in done.stdout, (
        done.stdout
    )
