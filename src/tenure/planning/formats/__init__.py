"""Files of lifetimes and of plans. Each format has a module of its own, imported when its suffix is met."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tenure.errors import InputError
from tenure.files import STANDARD_STREAM, PathLike, naming
from tenure.planning.assignment import Assignment
from tenure.planning.formats.stored import StoredPlan
from tenure.planning.formats.text import read_text
from tenure.planning.problem import group_aliases

TABLES = {".csv": "csv", ".tsv": "csv", ".txt": "csv"}
_PLAN_READERS = {".json": "json", **TABLES}
_PLAN_WRITERS = {".json": "json", ".csv": "csv"}


def read_plan(path: PathLike) -> StoredPlan:
    format = format_of(path, _PLAN_READERS, "read a plan from")
    with naming(path):
        text = read_text(path)
        if path is STANDARD_STREAM and text.lstrip().startswith("{"):
            format = "json"
        stored: StoredPlan = _module(format).parse_plan(text)
        group_aliases(stored.blocks)
    return stored


def check_plan_suffix(path: PathLike) -> None:
    """Refuse a name that `write_plan` would refuse, before there is a plan to lose."""
    format_of(path, _PLAN_WRITERS, "save a plan as")


def write_plan(plan: Assignment, path: PathLike, format: str | None = None) -> None:
    _module(format or format_of(path, _PLAN_WRITERS, "save a plan as")).write_plan(plan, path)


def suffix_of(path: PathLike) -> str:
    """The path's suffix in lower case. A standard stream has none, and counts as CSV."""
    return ".csv" if path is STANDARD_STREAM else Path(path).suffix.lower()


def format_of(path: PathLike, formats: Mapping[str, str], action: str) -> str:
    """The entry of `formats` for the path's suffix."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"cannot {action} {path!r}: expected a path")
    suffix = suffix_of(path)
    if suffix not in formats:
        kind = f"a {suffix} file" if suffix else "a name with no suffix"
        raise InputError(f"{path}: cannot {action} {kind}; use one of {', '.join(formats)}")
    return formats[suffix]


def _module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
