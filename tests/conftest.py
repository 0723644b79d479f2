import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")
# Compiled code stays out of the home folder, and serves the next run of the tests.
os.environ.setdefault("TENURE_CACHE_DIR", str(Path(__file__).parent.parent / "build" / "cache"))


def pytest_sessionstart():
    """Keeps each GPU's primary context for the whole run, though each test closes its device.

    Making a context takes a good part of a second, and compute-sanitizer gives up on a process that is slow
    to start the driver.
    """
    if "cuda" in os.environ.get("TENURE_TEST_DEVICES", ""):
        from tenure.cuda import driver

        for gpu in driver.gpus():
            driver.call("tests", "cuDevicePrimaryCtxRetain", gpu.handle)


def pytest_runtest_setup(item):
    if item.get_closest_marker("fuzz") and not os.environ.get("TENURE_FUZZ"):
        pytest.skip("TENURE_FUZZ is not set")


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark inputs."""
    if not os.environ.get("TENURE_DATA"):
        pytest.skip("TENURE_DATA is not set")
    return Path(os.environ["TENURE_DATA"])


@pytest.fixture(scope="session")
def python():
    """Runs a script in a new interpreter, checks that it ends well and quietly, and returns its output."""

    def run(script, *flags, **environment):
        done = subprocess.run(
            [sys.executable, *flags, "-c", textwrap.dedent(script)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns its status, output and errors."""
    from tenure.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run
