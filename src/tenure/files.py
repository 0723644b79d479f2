"""Naming what is wrong with a path, and writing a file so that it is either whole or unchanged."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tenure.errors import InputError

PathLike = str | os.PathLike[str]

STANDARD_STREAM = Path("-")
"""This very object stands for standard input or output. An equal path is a file of that name."""


def check_path(path: object, operation: str) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{operation}: expected a path, not {type(path).__name__}")


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Start the message of an InputError with the place where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def reading() -> Iterator[None]:
    """Turn the system's refusal into an InputError with the cause alone. The caller adds the path."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:  # A name may hold a null character.
        raise InputError(f"cannot read: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's refusal into an InputError that names the path."""
    if "\0" in os.fspath(path):
        raise InputError(f"{os.fspath(path)!r}: cannot write: a path cannot hold a null character")
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error


def check_unprotected(path: Path) -> None:
    """Raise OSError for a write-protected file. Renaming over it would consult only its folder's rights."""
    if path.is_file():
        os.close(os.open(path, os.O_WRONLY))


def is_standard_output(path: PathLike) -> bool:
    return path is STANDARD_STREAM or os.fspath(path) in ("/dev/stdout", "/dev/fd/1")


@contextmanager
def replacing(path: PathLike, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only if the block ends without an error.

    A durable file reaches the disk first, so that a power cut too leaves either the old file or the new.
    """
    with writing(path):
        if is_standard_output(path):
            # Opening it again by name would truncate a file that the shell is appending to.
            with os.fdopen(1, "wb", closefd=False) as stream:
                yield stream
        elif Path(path).exists() and not Path(path).is_file():
            # A pipe or a device has no contents to protect, and must stay what it is.
            with Path(path).open("wb") as stream:
                yield stream
        else:
            target = Path(os.path.realpath(path))
            check_unprotected(target)
            draft = target.with_name(f".{target.name[:64]}.{os.urandom(6).hex()}.tmp")
            try:
                with draft.open("xb") as file:
                    yield file
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
