"""Calling a function in a child process, for foreign code that may crash or hang on a malformed model.

Importing such a library takes a second or two, so a child that has done its work waits for the next call.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from tenure.errors import TenureError

_Result = TypeVar("_Result")

_MEMORY_LIMIT = 8 << 30  # The largest model is held three times over while it is parsed.

# The child finds modules where this process does. multiprocessing would run the user's script again.
_BOOTSTRAP = f"""
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from {__name__} import _serve
_serve()
"""

# At most one child, under its parent's process id, so that a forked copy of the parent starts its own.
_waiting: dict[int, subprocess.Popen[bytes]] = {}


class ChildError(Exception):
    """The child gave no result. The message completes a sentence that starts with what it was running."""


def is_installed(module: str) -> bool:
    """Whether a module could be imported, without the cost of importing it."""
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def call_isolated(function: Callable[..., _Result], *arguments: object, seconds: int) -> _Result:
    """Return `function(*arguments)` from another interpreter, which may use this much CPU time.

    Tenure's errors and ImportError are raised again here. Every other way of failing raises `ChildError`.
    """
    child = _waiting.pop(os.getpid(), None)
    if child is not None and child.poll() is not None:
        _dismiss(child)
        child = None
    child = child or _start()
    try:
        outcome = _ask(child, (function, arguments, seconds))
        # Foreign code that has failed may have damaged its process.
        if not isinstance(outcome, ChildError | ImportError):
            _waiting.setdefault(os.getpid(), child)
    except (EOFError, OSError, pickle.UnpicklingError):
        _dismiss(child)
        raise ChildError(cause_of_death(child.returncode)) from None
    finally:
        if _waiting.get(os.getpid()) is not child:
            _dismiss(child)
    if isinstance(outcome, TenureError | ChildError | ImportError):
        raise outcome
    result: _Result = outcome
    return result


def cause_of_death(status: int) -> str:
    if status >= 0:
        return f"stopped with exit status {status}"
    return "took too long" if -status == signal.SIGPROF else f"crashed ({signal.strsignal(-status)})"


def limit_time(seconds: int) -> None:
    """In a child: have the system end it after this much more CPU time, even if its parent is killed."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _start() -> subprocess.Popen[bytes]:
    try:
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the parent to act on, and the child's own forks end with it.
        )
    except OSError as error:
        raise ChildError(f"could not be started ({error.strerror or error})") from error
    assert child.stdin
    pickle.dump([os.path.realpath(folder) for folder in sys.path], child.stdin)
    return child


def _ask(child: subprocess.Popen[bytes], request: object) -> Any:
    assert child.stdin and child.stdout
    pickle.dump(request, child.stdin)
    child.stdin.flush()
    return pickle.load(child.stdout)


def _dismiss(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        if child.returncode is None:  # Once it has been waited for, its id may be another's.
            os.killpg(child.pid, signal.SIGKILL)


@atexit.register
def _dismiss_waiting() -> None:
    if child := _waiting.pop(os.getpid(), None):
        _dismiss(child)


def _serve() -> None:
    """Answer requests until the parent closes the pipe, as it does even when it is killed."""
    _limit_memory()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever the foreign code prints must stay out of the replies.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), replies)
        replies.flush()


def _answer(function: Callable[..., object], arguments: tuple[object, ...], seconds: int) -> object:
    limit_time(seconds)
    try:
        return function(*arguments)
    except (TenureError, ChildError, ImportError) as error:
        return error
    except Exception as error:
        return ChildError(f"failed ({type(error).__name__}: {' '.join(str(error).split())[:300]})")


def _limit_memory() -> None:
    limits = {resource.RLIMIT_CORE: 0}
    with suppress(OSError):
        # On top of what is mapped already, since a sanitizer reserves terabytes at start-up.
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        limits[resource.RLIMIT_AS] = pages * resource.getpagesize() + _MEMORY_LIMIT
    for kind, limit in limits.items():
        soft, hard = resource.getrlimit(kind)
        if soft == resource.RLIM_INFINITY or limit < soft:
            resource.setrlimit(kind, (limit, hard))
