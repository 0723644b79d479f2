"""Keeps cubins on disk, each beside its source."""

import functools

from tenure.compiler.caches import disk
from tenure.cuda import nvrtc


def cubin(source: str, target: str) -> bytes:
    """As `nvrtc.compile`, from the cache if it is there."""
    key = disk.key_of(_toolchain().encode(), f"{nvrtc.OPTIONS}{target}".encode(), source.encode())
    return disk.cached(
        "cuda", f"{key}.cubin", lambda: nvrtc.compile(source, target).cubin, {".cu": source.encode()}
    )


@functools.cache
def _toolchain() -> str:
    return disk.key_of(repr((nvrtc.version(), nvrtc.headers())).encode())
