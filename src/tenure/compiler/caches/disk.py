"""Keeps compiled code on disk, in a folder for each kind of device. Any fault in the cache is only a miss."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tenure.errors import InputError
from tenure.files import replacing

CACHE_BYTES = 256 << 20  # For each folder.
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_written: dict[Path, int] = {}  # The bytes in each folder at its last pruning, and those written since.


def key_of(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def cached(
    kind: str, name: str, compile: Callable[[], bytes], beside: dict[str, bytes] | None = None
) -> bytes:
    """What `compile` gives. The name is a key and a suffix. `beside` has more files, by their suffixes."""
    try:
        path = folder(kind) / name
    except RuntimeError:  # This user has no home.
        return compile()
    image = _read(path)
    if image is None:
        image = compile()
        with suppress(OSError, InputError):
            _write(path, (beside or {}) | {path.suffix: image + _checksum(path, image)})
    return image


def folder(kind: str) -> Path:
    if chosen := os.environ.get("TENURE_CACHE_DIR"):
        return Path(chosen).expanduser() / kind
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenure" / kind


def _checksum(path: Path, image: bytes) -> bytes:
    """An image is run as it is, so a damaged one must never be handed out."""
    return hashlib.sha256(path.name.encode() + image).digest()


def _read(path: Path) -> bytes | None:
    try:
        if not path.is_file() or path.stat().st_size > CACHE_BYTES:
            return None
        contents = path.read_bytes()
    except OSError:
        return None
    image = contents[:-_CHECKSUM_BYTES]
    if contents[-_CHECKSUM_BYTES:] != _checksum(path, image):
        return None
    with suppress(OSError):
        os.utime(path)  # Pruning goes by last use.
    return image


def _write(path: Path, files: dict[str, bytes]) -> None:
    cache = path.parent
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    for suffix, contents in files.items():
        with replacing(path.with_suffix(suffix)) as file:
            file.write(contents)
    # Listing thousands of entries takes longer than compiling one, so it waits until the folder may be full.
    _written[cache] = _written.get(cache, CACHE_BYTES) + sum(map(len, files.values()))
    if _written[cache] > CACHE_BYTES:
        _written[cache] = _prune(cache)


def _prune(cache: Path) -> int:
    """Keep the most recently used entries that fit in CACHE_BYTES, and return their size."""
    entries: dict[str, list[tuple[int, int, Path]]] = {}
    for path in cache.glob(f"{'[0-9a-f]' * 64}.*"):
        with suppress(OSError):  # Another process may be pruning too.
            status = path.stat()
            entries.setdefault(path.stem, []).append((status.st_mtime_ns, status.st_size, path))
    total = kept = 0
    for files in sorted(entries.values(), key=max, reverse=True):
        if (total := total + sum(size for _, size, _ in files)) <= CACHE_BYTES:
            kept = total
            continue
        for *_, path in files:
            path.unlink(missing_ok=True)
    return kept
