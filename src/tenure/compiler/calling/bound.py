"""What `bind` returns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn, cast

import numpy as np

from tenure.compiler import _native
from tenure.compiler.calling.call import Call
from tenure.compiler.calling.numbers import WithNumbers
from tenure.compiler.calling.operands import Operands
from tenure.compiler.lowering.backend import AcceleratorLaunch, Failures
from tenure.compiler.lowering.scratch import Scratch
from tenure.errors import InputError
from tenure.memory import Buffer, Tensor, asarray


class BoundStep(_native.Repeater):
    """A call whose checks are done. Calling it reads what its arrays hold now."""

    def __init__(
        self,
        call: Call,
        operands: Operands,
        given: Sequence[object],
        out: Any,
        scratch: Scratch,
        stream: object,
    ) -> None:
        super().__init__()
        self._call, self._device, self._out, self._scratch = call, operands.device, out, scratch
        self._on_host = operands.accelerator is None
        self._check_stream(stream)
        self._stream = stream
        # Views of its own, whose shapes and strides the caller cannot change.
        self._arrays = tuple(x.view() if isinstance(x, np.ndarray) else x[...] for x in operands.arrays)
        # A buffer can be freed and allocated again, which only a view of it notices.
        handles = [x for x in given if isinstance(x, Tensor | Buffer)]
        self._handles = (*handles, *(asarray(x) for x in handles if isinstance(x, Buffer)))
        if out is not None and isinstance(call.launch, WithNumbers):  # The numbers are frozen.
            self._arrays = call.launch.completed(self._arrays)
            self._call = call = replace(call, launch=call.launch.inner)
        if not self._on_host and out is not None:
            launch = cast(AcceleratorLaunch, call.launch).bind(self._arrays, stream)
            self._call = replace(call, launch=launch)
        elif out is not None and not handles and isinstance(call.launch, _native.Launch):
            self._repeat(call.launch, self._arrays, scratch, out)

    def _check_and_run(self, *, stream: object = None) -> Any:
        if stream is None:
            stream = self._stream
        else:
            self._check_stream(stream)
        if stream is not None and self._out is None and self._device:
            self._device._refuse_capture(
                stream, "a step without out= allocates its results; bind it with out="
            )
        for handle in self._handles:
            handle._check(self._call.function)
        return self._call.run(self._arrays, self._out, self._device, self._scratch, stream)

    def _fail(self, failures: Failures) -> NoReturn:
        raise self._call.error(failures)

    def _check_stream(self, stream: object) -> None:
        if stream is not None and self._on_host:
            raise InputError(f"{self._call.function}: stream= is for CUDA, but the operands are on the host")

    def __reduce__(self) -> NoReturn:
        raise InputError(
            f"{self._call.function}: a bound step is tied to this process's memory, and cannot be pickled "
            "or copied; pickle the function, and bind it again"
        )

    def __repr__(self) -> str:
        return f"<bound step of {self._call.function} over a batch of shape {self._call.batch}>"
