"""Running a model in TFLite Micro itself, to check a plan and to measure the arena.

The runtime trusts its model, and can crash on a bad one or in an arena that is too small. So all this runs in
a child process, which forks again for each attempt. The runtime has wheels for Linux alone.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenure.models.isolation import ChildError, cause_of_death, limit_time

# Enough for state to carry over, and for random conditions to take both of their branches.
_ROUNDS = 8
_SECONDS_PER_ROUND = 15  # Random inputs may keep a loop from ever ending.


@dataclass(frozen=True)
class Measurement:
    """One model in the runtime, with the host's kernels.

    Attributes:
        arena: The fewest bytes with which it starts and runs.
        planned: The bytes of those that hold its tensors and its kernels' scratch.
        outputs: A digest of its outputs over several rounds of random inputs, the same ones every time.
    """

    arena: int
    planned: int
    outputs: bytes


class Subject(NamedTuple):
    """A model, how many inputs and outputs it has, and an arena that is surely large enough."""

    content: bytes
    inputs: int
    outputs: int
    ample: int


def measure(subject: Subject) -> Measurement:
    def works(arena: int, rounds: int) -> bool:
        try:
            _attempt(subject, arena, rounds)
        except ChildError:
            return False
        return True

    digest, log = _attempt(subject, subject.ample, _ROUNDS)
    head, tail = (_figure(log, part) for part in ("head", "tail"))
    # Starting takes more than the model then keeps, and a few kernels borrow more again as they run.
    arena = _least(lambda size: works(size, 0), head + tail - 16, subject.ample)
    return Measurement(_least(lambda size: works(size, 1), arena, subject.ample), head, digest)


def first_outputs(subject: Subject) -> bytes:
    """A digest of the outputs of one round."""
    return _attempt(subject, subject.ample, 1)[0]


def _attempt(subject: Subject, arena: int, rounds: int) -> tuple[bytes, str]:
    from tflite_micro import runtime

    def run() -> bytes:
        limit_time(_SECONDS_PER_ROUND)
        interpreter = runtime.Interpreter.from_bytes(subject.content, arena_size=arena)
        digest = hashlib.sha256()
        for array in _outputs(interpreter, subject.inputs, subject.outputs, rounds):
            digest.update(array.tobytes())
        interpreter.print_allocations()
        return digest.digest()

    return _in_fork(run)


def _outputs(interpreter: Any, inputs: int, outputs: int, rounds: int) -> Iterator[NDArray[Any]]:
    generator = np.random.default_rng(0)
    for _ in range(rounds):
        for index in range(inputs):
            details = interpreter.get_input_details(index)
            interpreter.set_input(_random(generator, details["shape"], np.dtype(details["dtype"])), index)
        limit_time(_SECONDS_PER_ROUND)
        interpreter.invoke()
        yield from (interpreter.get_output(index) for index in range(outputs))


def _random(generator: np.random.Generator, shape: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "fc":
        return np.asarray(generator.standard_normal(tuple(shape)), dtype)
    if dtype.kind != "b" and dtype.itemsize <= 2:
        return generator.integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, tuple(shape), dtype, endpoint=True
        )
    # Wide integers are indices or counts, which must stay small.
    return np.asarray(generator.integers(0, 2, tuple(shape)), dtype)


def _figure(log: str, part: str) -> int:
    if match := re.search(rf"Arena allocation {part} (\d+) bytes", log):
        return int(match[1])
    raise ChildError("did not report its allocations")


def _least(works: Callable[[int], bool], low: int, high: int) -> int:
    """The first size from `low` up that works, given that `high` does. It is usually close to `low`."""
    step = 1
    while low < high:
        size = min(low + step - 1, (low + high) // 2)
        if works(size):
            high = size
        else:
            low, step = size + 1, step * 16
    return high


def _in_fork(function: Callable[[], bytes]) -> tuple[bytes, str]:
    """The function's result, and what the runtime logged meanwhile."""
    with tempfile.TemporaryFile() as result, tempfile.TemporaryFile() as log:
        if (pid := os.fork()) == 0:
            try:
                os.dup2(log.fileno(), 2)
                result.write(function())
                result.flush()
                os._exit(0)
            except Exception as error:
                os.write(2, f"{error}\n".encode())
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        result.seek(0)
        log.seek(0)
        text = log.read(1 << 16).decode(errors="replace").strip()
        if status != 0:
            complaint = text.splitlines()[0][:200] if text else ""
            raise ChildError(f"says: {complaint}" if status == 1 and complaint else cause_of_death(status))
        return result.read(), text
