"""What `tenure plan` and `tenure shrink` both take."""

import re
from fractions import Fraction
from pathlib import Path

import click

from tenure.cli.paths import FILE, check_targets
from tenure.errors import InputError

_BYTES = re.compile(r"([0-9]{1,30}(?:\.[0-9]{1,30})?)\s*(?:([kmgt])(i?b?)|b|bytes)?")


def parse_bytes(text: str) -> int:
    if re.fullmatch(r"0x[0-9a-f]{1,16}", text.lower()):
        return int(text, 16)
    match = _BYTES.fullmatch(text.strip().lower())
    if match is None or (match[2] is None and "." in match[1]):
        raise click.BadParameter(f"{text!r} is not a size; write it like 65536, 64KiB or 1.5MiB")
    base = 1000 if match[3] == "b" else 1024
    return int(Fraction(match[1]) * base ** " kmgt".index(match[2] or " "))


ram = click.option(
    "--ram",
    type=parse_bytes,
    metavar="BYTES",
    help="Fail unless TFLite Micro's whole arena fits. 1K and 1KiB are 1024 bytes; 1kB is 1000.",
)
cpu = click.option(
    "--cpu",
    default="host",
    metavar="CPU",
    help="Whose TFLite kernels to plan for: host (the default), cortex-m4, cortex-m55 or esp32-s3.",
)
effort = click.option(
    "--effort", type=float, default=1.0, metavar="X", help="How much to search; 1 is some seconds."
)
header = click.option(
    "--header",
    type=FILE,
    metavar="FILE.h",
    help="Write the TFLite model, its arena's size and its operators for C.",
)
report = click.option("--report", type=FILE, metavar="FILE.html", help="Draw the plan as a web page.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")


def check_outputs(source: Path, output: Path | None, header: Path | None, report: Path | None) -> None:
    """Catch a mistyped name now, and not after the search. Only `output` may be the source."""
    if header and header.suffix.lower() not in (".h", ".hh", ".hpp"):
        raise InputError(f"{header}: end a header's name in .h")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: a report is a web page; end its name in .html")
    advice = "give each a name of its own"
    check_targets([header, report], [source], advice)
    check_targets([output, header, report], [], advice)
