"""Holding a new model to the given one, in TFLite Micro itself, which obeys any plan blindly."""

from collections.abc import Callable
from typing import TypeVar

from tenure.errors import InvalidPlanError
from tenure.models.isolation import ChildError, call_isolated, is_installed
from tenure.models.tflite import runtime
from tenure.models.tflite.blocks import padded
from tenure.models.tflite.model import Model
from tenure.models.tflite.runtime import Measurement, Subject

_Result = TypeVar("_Result")

_CPU_SECONDS = 120
_LARGEST_ARENA = (1 << 31) - 1
_MISSING = "TFLite Micro is not installed; on x86-64 Linux, pip install 'tenure[tflite]'"


class Check:
    """A given model, and how it behaves in the runtime.

    Attributes:
        measurement: That of the given model. None if it cannot be run, and then `hindrance` says why.
    """

    def __init__(self, given: Model) -> None:
        self._given = given
        self.measurement: Measurement | None = None
        self.hindrance = _MISSING
        if is_installed("tflite_micro"):
            try:
                self.measurement, self.hindrance = _run(runtime.measure, given), ""
            except ImportError as error:
                self.hindrance = f"{_MISSING} ({error})"
            except ChildError as error:
                self.hindrance = f"TFLite Micro cannot run the given model here; it {error}"

    def measure(self, new: Model) -> Measurement | None:
        """Measure a model that must give the same outputs. None if the given one cannot be run."""
        if self.measurement is None or new.content == self._given.content:
            return self.measurement
        measurement = _run_new(runtime.measure, new)
        if measurement.outputs != self.measurement.outputs:
            raise _failure("gives other outputs")
        return measurement

    def compare(self, given: Model, new: Model) -> None:
        """Hold two models to the same outputs, where both have had inner tensors added to those."""
        if self.measurement and _run_new(runtime.first_outputs, given) != _run_new(
            runtime.first_outputs, new
        ):
            raise _failure("computes other values inside the model")


def _run(function: Callable[[Subject], _Result], model: Model) -> _Result:
    tensors = sum(padded(tensor.size) for tensor in model.tensors if tensor.is_regular)
    ample = 4 * (tensors + len(model.content)) + max(model.offsets.values(), default=0) + (16 << 20)
    ports = len(model.main.inputs), len(model.main.outputs)
    subject = Subject(model.content, *ports, min(ample, _LARGEST_ARENA))
    return call_isolated(function, subject, seconds=_CPU_SECONDS)


def _run_new(function: Callable[[Subject], _Result], model: Model) -> _Result:
    try:
        return _run(function, model)
    except ChildError as error:
        raise _failure(str(error)) from None


def _failure(fault: str) -> InvalidPlanError:
    return InvalidPlanError(
        f"with the new model, TFLite Micro {fault}, so nothing was written. A kernel may use more of a "
        "tensor than the model declares, or for longer; keep the model as it is"
    )
