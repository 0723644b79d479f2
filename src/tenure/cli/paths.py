"""The files that a command names, and the checks that come before its work."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from tenure.errors import InputError
from tenure.files import STANDARD_STREAM, check_unprotected, is_standard_output, writing


class _File(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        is_dash = value == "-" or value is STANDARD_STREAM
        return STANDARD_STREAM if is_dash else super().convert(value, param, ctx)


FILE = _File(path_type=Path, readable=False)


def is_same_file(source: Path, target: Path) -> bool:
    """Whether the target is the source, under any name or link."""
    if target is STANDARD_STREAM:
        return False
    try:
        return os.path.samestat(os.fstat(0) if source is STANDARD_STREAM else source.stat(), target.stat())
    except (OSError, ValueError):  # Reading or writing will name the fault.
        return False


def check_targets(targets: Iterable[Path | None], inputs: Sequence[Path], if_repeated: str) -> None:
    """Refuse an output that cannot be written, or that would replace one of `inputs` or another output."""
    seen = set()
    for target in filter(None, targets):
        if not is_standard_output(target):
            _check_writable(target)
            if target.is_file() and any(is_same_file(source, target) for source in inputs):
                raise InputError(f"{target}: this is one of the inputs; write to another file")
        if (place := os.path.realpath(target)) in seen:
            raise InputError(f"{target}: two outputs would go to this file; {if_repeated}")
        seen.add(place)


def _check_writable(target: Path) -> None:
    with writing(target):
        if not target.parent.is_dir():
            raise InputError(f"{target}: cannot write: there is no folder {target.parent}; make it first")
        if target.is_dir():
            raise InputError(f"{target}: cannot write: this is a folder; give a file's name")
        check_unprotected(target)
