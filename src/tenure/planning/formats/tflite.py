"""Pickles of release 0.1.0 name `ModelPlan` as a member of this module."""

from importlib import import_module


def __getattr__(name: str) -> object:
    if name != "ModelPlan":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("tenure.models.tflite").ModelPlan
