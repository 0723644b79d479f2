"""The trial's own machinery: a report must never show as passed what did not run."""

import os
import subprocess
import sys
import time

import pytest

from tests.cuda.trial.parts import ROOT, Command, _pytest, parts, suites
from tests.cuda.trial.report import Report
from tests.cuda.trial.running import run


def outcome(script, seconds=60, **options):
    return run(
        Command("a script", [sys.executable, "-uc", script], **options),
        dict(os.environ),
        time.monotonic() + seconds,
    )


@pytest.mark.parametrize(
    ("script", "options", "expected"),
    [
        ("print('3 passed, 1 skipped in 0.1s')", {}, ("passed", "3 passed, 1 skipped")),
        ("print('4 skipped in 0.1s')", {}, ("skipped", "4 skipped")),
        ("print('3 passed in 0.1s'); exit(1)", {}, ("failed", "3 passed")),
        ("import os; os.kill(os.getpid(), 9)", {}, ("failed", "")),
        ("import time; time.sleep(99)", {"seconds": 0.2}, ("timed out", "")),
        ("exit(1)", {"obstacle": "no tool"}, ("skipped", "no tool")),
        ("exit(1)", {"needs": ("os", "absent")}, ("skipped", "absent cannot be imported")),
    ],
)
def test_outcomes(script, options, expected):
    record = outcome(script, **options)
    assert (record["outcome"], record["summary"].partition(":")[0]) == expected


def test_a_run_that_is_killed_keeps_its_failures(tmp_path):
    script = "import os\ndef test_first(): assert 6 * 7 == 43\ndef test_second(): os.kill(os.getpid(), 9)"
    (path := tmp_path / "test_killed.py").write_text(script)
    record = run(Command("two tests", _pytest([str(path)], 1)), dict(os.environ), time.monotonic() + 60)
    assert record["outcome"] == "failed" and "assert (6 * 7) == 43" in record["output"]


def test_parts_from_one_machine_add_up_to_one_report(tmp_path):
    path, record = tmp_path / "report.md", outcome("print('hello')")
    Report(path, ["one"], "abc").record("a", [record])
    Report(path, ["one"], "abc").record("b", [record])
    assert path.read_text().count("| passed |") == path.read_text().count("hello") == 2
    assert "| c | | not run" in path.read_text()
    Report(path, ["another"], "abc").record("b", [record])
    assert "| a | | not run" in path.read_text()


def test_every_suite_is_in_a_part_that_needs_no_tool():
    commands = [x for name in ("tests", "large", "sharing") for x in parts(1, False)[name]]
    assert set(suites()) <= {argument for command in commands for argument in command.arguments}


@pytest.mark.parametrize(("arguments", "text"), [(["all"], "there is no part 'all'"), ([], "make gpu-kit")])
def test_bad_input(tmp_path, arguments, text):
    command = [sys.executable, "-m", "tests.cuda.trial", "--kit", tmp_path, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode and text in done.stderr
