"""cuBLAS and cuSOLVER, through the bindings of nvmath-python. Each is loaded when it is first needed."""

import threading
from functools import partial
from importlib import import_module
from typing import Any

from tenure.cuda.context import Context
from tenure.errors import DeviceError, OutOfMemoryError

BLAS, SOLVER = "cublas", "cusolverDn"
_TITLES = {BLAS: "cuBLAS", SOLVER: "cuSOLVER"}
_ALLOCATION_FAILED = {BLAS: 3, SOLVER: 2}  # From cublasStatus_t and cusolverStatus_t.


class Libraries:
    """A device's handles. A handle has one stream at a time, so whoever sets that holds the lock."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._handles: dict[tuple[str, str], int] = {}
        self.lock = threading.RLock()

    def call(self, library: str, function: str, *arguments: object) -> Any:
        """Call a function whose first argument is the library's handle. The context must be current."""
        return _call(library, function, self._handle(library), *arguments)

    def ask(self, library: str, function: str, *arguments: object) -> Any:
        """As `call`, from outside the context."""
        with self.lock:
            return self._context.run(self.call, library, function, *arguments)

    def load(self, library: str) -> None:
        self._context.run(self._handle, library)

    def solver_parameters(self) -> int:
        """The default options of cuSOLVER's 64-bit routines."""
        return int(self._context.run(self._handle, SOLVER, "_params"))

    def _handle(self, library: str, kind: str = "") -> int:
        if (handle := self._handles.get((library, kind))) is None:
            made = self._context.own(
                _call(library, f"create{kind}"), partial(_call, library, f"destroy{kind}")
            )
            handle = self._handles.setdefault((library, kind), made)
        return handle


def _call(library: str, function: str, *arguments: object) -> Any:
    try:
        return getattr(import_module(f"nvmath.bindings.{library}"), function)(*arguments)
    except Exception as error:
        title, status = _TITLES[library], getattr(error, "status", None)
        if status == _ALLOCATION_FAILED[library]:
            raise OutOfMemoryError(
                f"{title}: {function} ran out of memory; free some tensors, and trim() the device"
            ) from None
        if status is not None:
            raise DeviceError(f"{title}: {function} failed with {error}") from None
        if isinstance(error, ImportError | RuntimeError):  # The bindings or the library itself are missing.
            raise DeviceError(
                f"large matrices need {title}, which cannot be loaded; pip install 'tenure[cuda]' ({error})"
            ) from error
        raise
