"""Files of lifetimes and of plans. Each format has a module of its own, imported when its suffix is met."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from os import PathLike as OsPathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from tenure.errors import InputError
from tenure.files import PathLike
from tenure.planning.block import Block
from tenure.planning.problem import group_aliases

if TYPE_CHECKING:
    from tenure.planning.result import Plan

TABLES = {".csv": "csv", ".tsv": "csv", ".txt": "csv"}
_PLAN_READERS = {".json": "json", **TABLES}
_PLAN_WRITERS = {".json": "json", ".csv": "csv"}


@dataclass(frozen=True)
class StoredPlan:
    """What a file says, before it is verified."""

    blocks: tuple[Block, ...]
    offsets: dict[str, int]
    alignment: int = 1
    size: int | None = None


def read_plan(path: PathLike) -> StoredPlan:
    stored: StoredPlan = _module(format_of(path, _PLAN_READERS, "read a plan from")).read_plan(path)
    with naming(path):
        group_aliases(stored.blocks)
    return stored


def check_plan_suffix(path: PathLike) -> None:
    """Refuse a name that `write_plan` would refuse, before there is a plan to lose."""
    format_of(path, _PLAN_WRITERS, "save a plan as")


def write_plan(plan: "Plan", path: PathLike) -> None:
    _module(format_of(path, _PLAN_WRITERS, "save a plan as")).write_plan(plan, path)


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Start the message of an InputError with the place where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def format_of(path: PathLike, formats: Mapping[str, str], action: str) -> str:
    if not isinstance(path, str | OsPathLike):
        raise InputError(f"cannot {action} {path!r}: expected a path")
    suffix = Path(path).suffix.lower()
    if suffix not in formats:
        kind = f"a {suffix} file" if suffix else "a name with no suffix"
        raise InputError(f"{path}: cannot {action} {kind}; use one of {', '.join(formats)}")
    return formats[suffix]


def _module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
