"""Notices the user's code when it runs as it is, and not as a traced copy, so that its reads are unwatched.

That happens where a library calls a function that it holds, such as the density of a SciPy distribution.
Installed packages are taken not to change, and what only logs, prints or imports does not reach the result.
"""

from __future__ import annotations

import functools
import gc
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType, FunctionType
from typing import Any

from tenure.compiler.tracing.session import ACTIVE, is_library

_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_OUTPUT = ("write", "flush", "__del__")
_BYSTANDERS = (
    "importlib._bootstrap",
    "_frozen_importlib",
    "logging",
    "warnings",
    "_py_warnings",
    "bdb",
    "annotationlib",
)


class Copied(dict[str, Any]):
    """The globals of a traced copy."""


def is_generated(function: FunctionType) -> bool:
    """Whether a function is a library's own, or one that `namedtuple` wrote."""
    return _is_generated(function.__globals__.get("__name__")) and not wraps_user_code(function)


def wraps_user_code(function: FunctionType) -> bool:
    """Whether a library's function is what a decorator such as `np.errstate` made of the user's."""
    return hasattr(function, "__wrapped__") and not is_library(function.__module__)


@functools.lru_cache(maxsize=1024)
def _is_generated(module: str | None) -> bool:
    return is_library(module) or str(module).startswith("namedtuple_")


@contextmanager
def calls_observed(
    on_unwatched: Callable[[FrameType], None], on_draw: Callable[[FrameType], None]
) -> Iterator[None]:
    """Report the calls in this thread that run unwatched, and those that may draw random numbers."""
    session = ACTIVE.get()
    collector: int | None = None

    # The garbage collector runs finalizers and callbacks in the middle of unrelated code.
    def before_collection(phase: str, _: Any) -> None:
        nonlocal collector
        collector = threading.get_ident()

    def after_collection(phase: str, _: Any) -> None:
        nonlocal collector
        collector = collector if phase == "start" else None

    def on_call(frame: FrameType, event: str, _: Any) -> None:
        names = frame.f_globals
        if names.get("__name__") in ours or event != "call" or isinstance(names, Copied):
            return
        if str(module := names.get("__name__")).startswith("tenure."):
            ours.add(module)  # Most calls are ours, so they take the shortest way out.
        elif ACTIVE.get() is not session or collector == threading.get_ident():
            return
        elif _is_generated(module):
            on_draw(frame)
        elif _reaches_result(frame):
            on_unwatched(frame)

    ours: set[str | None] = set()
    # A debugger or a profiler may hold either hook. The trace hook is cheaper, since it skips calls of C.
    hooks = (sys.gettrace, sys.settrace), (sys.getprofile, sys.setprofile)
    get, install = next(((get, install) for get, install in hooks if get() is None), hooks[0])
    previous: Any = get()
    gc.callbacks.insert(0, before_collection)
    gc.callbacks.append(after_collection)
    install(on_call)
    try:
        yield
    finally:
        if get() is on_call:  # `breakpoint()` in the function installs its own.
            install(previous)
        gc.callbacks.remove(before_collection)
        gc.callbacks.remove(after_collection)


def unobserved(rule: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Call a rule. Unless it is given a function, it runs none of the user's code, and is spared the hook."""
    hook = sys.gettrace()
    if getattr(hook, "__module__", None) != __name__ or any(map(callable, (*args, *options.values()))):
        return rule(*args, **options)
    sys.settrace(None)
    try:
        return rule(*args, **options)
    finally:
        sys.settrace(hook)


def _reaches_result(called: FrameType) -> bool:
    frame: FrameType | None = called
    if _INSTALLED.search(str(called.f_globals.get("__file__"))):
        return False
    if "__name__" not in called.f_globals and not isinstance(
        getattr(called.f_back, "f_globals", None), Copied
    ):
        return False  # A library wrote this code for itself, as SciPy does for each distribution.
    while frame is not None and not isinstance(frame.f_globals, Copied):
        if frame.f_code.co_name in _OUTPUT or str(frame.f_globals.get("__name__")).startswith(_BYSTANDERS):
            return False
        frame = frame.f_back
    return True
