"""Machine code for a program, from the cache if it is there."""

import functools
import hashlib
import json
import os
import platform
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

from tenure import cpu
from tenure.compiler import _native
from tenure.compiler.caches import disk
from tenure.compiler.caches.memory import Cache
from tenure.compiler.host.llvm.targets import TARGETS, Target
from tenure.compiler.lowering.program import Program
from tenure.errors import DeviceError

_LOADED: Cache[str, _native.MachineCode] = Cache(64)

# One thread generates code at a time, and `fork` waits for it. A child would otherwise inherit LLVM in the
# middle of a compilation, or the import lock of a module of the generator.
_LOCK = threading.RLock()
os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK._at_fork_reinit)  # type: ignore[attr-defined]


def machine_code(program: Program) -> _native.MachineCode:
    """Raises DeviceError, with the reason, where this host cannot generate code or run it."""
    target = _target()
    # The constants are left out but for their zeros and ones, so a new gain needs no new code.
    described = (
        target,
        program.dtype,
        program.arguments,
        program.prologue,
        program.body,
        program.plan.offsets,
    )
    key = disk.key_of(_generator_version(), repr(described).encode(), program.literals.tobytes())
    if code := _LOADED.get(key):
        return code
    description, _, image = disk.cached("cpu", f"{key}.code", lambda: _generate(program, target)).partition(
        b"\n"
    )
    try:
        return _LOADED.put(key, _native.MachineCode(image, *json.loads(description)))
    except RuntimeError as error:
        raise DeviceError(f"the system refuses executable memory ({error})") from None


def _generate(program: Program, target: Target) -> bytes:
    with _LOCK:
        from tenure.compiler.host.llvm.tiles import generate  # A call from the cache saves these imports.

        return generate(program, target)


def _target() -> Target:
    try:
        if "llvmlite.binding" not in sys.modules and find_spec("llvmlite") is None:
            raise ImportError
    except ImportError:
        raise DeviceError("llvmlite is not installed; install it with pip") from None
    machine = platform.machine()
    if machine not in ("x86_64", "aarch64", "arm64"):
        raise DeviceError(f"no code is generated for {machine} processors")
    return TARGETS[cpu.ISA if machine == "x86_64" else "neon"]


@functools.cache
def _generator_version() -> bytes:
    """A digest of the code generator's source, so that no other version's code is ever run."""
    compiler = Path(__file__).parent.parent
    files = sorted(path for folder in ("scalar", "host/llvm") for path in (compiler / folder).glob("*.py*"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()
