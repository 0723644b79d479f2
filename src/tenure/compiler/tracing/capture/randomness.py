"""Notices that random numbers were drawn while tracing. One draw would serve every system and every call."""

from __future__ import annotations

import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from tenure.compiler.tracing.session import located, refuse
from tenure.errors import TraceError

_GENERATORS = (
    *(("numpy.random", name) for name in ("Generator", "RandomState", "BitGenerator")),
    ("random", "Random"),
)
_SAME_NUMBERS = "would give every system and every call the same numbers"
_REMEDY = "draw the numbers outside the compiled function, and pass them in"


def is_generator(value: Any) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in _GENERATORS)


def refusal(source: str) -> TraceError:
    return refuse(f"{source} {_SAME_NUMBERS}", _REMEDY)


class Draws:
    """Watches the global generators, those that captured objects hold, and the system's entropy.

    A draw need not reach the result: another thread may have made it, or a solver that starts at random.
    """

    def __init__(self) -> None:
        self._states: dict[Callable[[], Any], Any] = {}
        self._has_advanced = False
        self.has_used_entropy = False
        self.sampler: str | None = None  # The message for a distribution that was sampled, with its line.

    def watch_global_generators(self) -> None:
        self._states |= {read: read() for read in (random.getstate, _numpy_state, _torch_state)}

    def watch(self, generator: Any) -> None:
        if not isinstance(generator, random.SystemRandom):
            self._states[lambda: pickle.dumps(generator)] = pickle.dumps(generator)

    def on_call(self, frame: FrameType) -> None:
        """Note a call of a library's function."""
        name = frame.f_code.co_qualname
        if name.startswith("SystemRandom.") or (name == "Random.seed" and frame.f_locals["a"] is None):
            self.has_used_entropy = True
        elif name.endswith(".rvs") and self.sampler is None:
            self.sampler = located(f"sampling a distribution {_SAME_NUMBERS}; {_REMEDY}")

    def has_advanced(self) -> bool:
        """Whether the state of a generator has changed."""
        return self._has_advanced or any(read() != state for read, state in self._states.items())

    @contextmanager
    def ignored(self) -> Iterator[None]:
        self._has_advanced = self.has_advanced()
        try:
            yield
        finally:
            self._states = {read: read() for read in self._states}


def _numpy_state() -> Any:
    read = getattr(sys.modules.get("numpy.random"), "get_state", None)
    return read and pickle.dumps(read(legacy=False))


def _torch_state() -> Any:
    read = getattr(sys.modules.get("torch"), "get_rng_state", None)
    return read and read().numpy().tobytes()
