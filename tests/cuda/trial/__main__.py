import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.cuda.trial import kit
from tests.cuda.trial.parts import ROOT, parts
from tests.cuda.trial.report import Report
from tests.cuda.trial.running import run

_SITE = ROOT / "build" / "gpu-site"


def parse():
    names = list(parts(1, False))
    parser = argparse.ArgumentParser("python -m tests.cuda.trial", description="Try the CUDA back end.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--report", type=Path, default=ROOT / "build" / "gpu-report.md")
    parser.add_argument("--kit", type=Path, default=ROOT / "wheelhouse" / "gpu", help="the folder of wheels")
    parser.add_argument("--limit", type=float, default=540, help="seconds for each part; 540 by default")
    parser.add_argument("--workers", type=int, default=min(len(os.sched_getaffinity(0)), 12))
    parser.add_argument("--rehearse", action="store_true", help="use the fake driver, on any machine")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in names]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(names)}")
    if options.report.suffix != ".md":
        parser.error("the report's name must end in .md")
    options.parts = options.parts or names
    return options


def environment(is_rehearsal):
    variables = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_SITE), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "TENURE_TEST_DEVICES": "cuda:0",
        "TENURE_CACHE_DIR": str(ROOT / "build" / "cache"),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # JAX would take most of the GPU.
    }
    if not is_rehearsal:
        return variables
    printing = [sys.executable, "-m", "tests.cuda.fake", "env", "-0"]
    listed = subprocess.run(printing, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True, check=True)
    return dict(entry.split("=", 1) for entry in listed.stdout.split("\0") if entry)


def main():
    options, start = parse(), time.monotonic()
    kit.install(options.kit, _SITE)
    variables, commands = environment(options.rehearse), parts(options.workers, options.rehearse)
    machine = list(kit.describe(_SITE, variables))
    if not any(line.startswith("cuda:0") for line in machine):
        sys.exit("\n".join([*machine, "There is no GPU to try; pass --rehearse to use the fake driver."]))
    if options.rehearse:
        machine.insert(0, "**A rehearsal on the fake driver. Nothing here ran on a GPU.**")
    report, outcomes = Report(options.report, machine, commands), set()
    for part in options.parts:
        records = []
        for command in commands[part]:
            records.append(record := run(command, variables, start + options.limit))
            print(f"{part}: {record['title']}: {record['outcome']}", file=sys.stderr)
            report.record(part, records)
            outcomes.add(record["outcome"])
        start = time.monotonic()
    print(*report.summary(), "", f"The report is {options.report}", sep="\n")
    sys.exit(int(not outcomes <= {"passed", "skipped"}))


main()
