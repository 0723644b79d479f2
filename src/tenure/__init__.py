"""Tenure decides where every tensor lives before anything runs, then runs without allocating."""

from importlib import import_module
from typing import TYPE_CHECKING

from tenure.errors import (
    DeviceError,
    DoesNotFitError,
    FreedError,
    InputError,
    InvalidPlanError,
    LinAlgError,
    OutOfMemoryError,
    TenureError,
    TraceError,
)

if TYPE_CHECKING:
    from tenure import fstat, linalg
    from tenure.compiler import compile, cond, grad, hessian, jacobian, scan, value_and_grad, while_loop
    from tenure.cpu import get_num_threads, set_num_threads
    from tenure.memory import (
        Arena,
        Buffer,
        Tensor,
        asarray,
        device,
        devices,
        empty,
        from_address,
        from_dlpack,
        full,
        zeros,
    )
    from tenure.memory.formats import load, save
    from tenure.models import read_blocks
    from tenure.models.executorch import executorch_planner
    from tenure.models.tflite import plan_tflite, shrink_tflite
    from tenure.planning import Block, OffsetAllocator, Plan, plan, verify

__version__ = "0.1.0"

# A layer is imported when one of its names is first used, so that a program pays only for what it calls.
_SUBPACKAGES = ("fstat", "linalg")
_LAYERS = {
    "compiler": ("compile", "cond", "grad", "hessian", "jacobian", "scan", "value_and_grad", "while_loop"),
    "cpu": ("get_num_threads", "set_num_threads"),
    "memory": (
        *("Arena", "Buffer", "Tensor", "device", "devices"),
        *("asarray", "empty", "from_address", "from_dlpack", "full", "zeros"),
    ),
    "memory.formats": ("load", "save"),
    "models": ("read_blocks",),
    "models.executorch": ("executorch_planner",),
    "models.tflite": ("plan_tflite", "shrink_tflite"),
    "planning": ("Block", "OffsetAllocator", "Plan", "plan", "verify"),
}

__all__ = [
    "Arena",
    "Block",
    "Buffer",
    "DeviceError",
    "DoesNotFitError",
    "FreedError",
    "InputError",
    "InvalidPlanError",
    "LinAlgError",
    "OffsetAllocator",
    "OutOfMemoryError",
    "Plan",
    "Tensor",
    "TenureError",
    "TraceError",
    "asarray",
    "compile",
    "cond",
    "device",
    "devices",
    "empty",
    "executorch_planner",
    "from_address",
    "from_dlpack",
    "fstat",
    "full",
    "get_num_threads",
    "grad",
    "hessian",
    "jacobian",
    "linalg",
    "load",
    "plan",
    "plan_tflite",
    "read_blocks",
    "save",
    "scan",
    "set_num_threads",
    "shrink_tflite",
    "value_and_grad",
    "verify",
    "while_loop",
    "zeros",
]

if not TYPE_CHECKING:  # A type checker that saw __getattr__ would accept misspelt names.

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return import_module(f"tenure.{name}")
        for layer, names in _LAYERS.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"tenure.{layer}"), name)
                return value
        raise AttributeError(f"module 'tenure' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
