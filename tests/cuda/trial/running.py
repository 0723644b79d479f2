"""Runs one command of a trial, and says how it went."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

from tests.cuda.trial.parts import ROOT

_MOST_CHARACTERS = 200_000  # Of a command's output. The end is kept.


def run(command, variables, deadline):
    """A record for the report. Its outcome is passed, failed, timed out or skipped."""
    start, variables = time.monotonic(), variables | dict(command.variables)
    if obstacle := command.obstacle or _missing(command.needs, variables):
        outcome, summary, output = "skipped", obstacle, ""
    else:
        status, output = _output(command.arguments, variables, deadline - start)
        counts = re.findall(r"^(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s", output, re.MULTILINE)
        summary = counts[-1] if counts else ""
        if status is None or status:
            outcome = "timed out" if status is None else "failed"
        else:
            outcome = "skipped" if summary and "passed" not in summary else "passed"
    seconds = round(time.monotonic() - start)
    return {
        "title": command.title,
        "outcome": outcome,
        "summary": summary,
        "seconds": seconds,
        "output": output,
    }


def _missing(modules, variables):
    for module in modules:
        done = subprocess.run([sys.executable, "-c", f"import {module}"], env=variables, capture_output=True)
        if done.returncode:
            return f"{module} cannot be imported: {done.stderr.decode().strip().splitlines()[-1]}"
    return ""


def _output(arguments, variables, seconds):
    """The status is None if the time ran out. What had been printed by then is kept."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            arguments, cwd=ROOT, env=variables, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = process.wait(max(seconds, 0))
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError):  # Its workers go with it.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        return status, log.read().decode(errors="replace")[-_MOST_CHARACTERS:]
