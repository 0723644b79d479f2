"""TFLite Micro: the blocks of a model, and the same model with an offline plan in it."""

import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from tenure.errors import InputError, InvalidPlanError
from tenure.files import PathLike, replacing
from tenure.models.isolation import ChildError, call_isolated, is_installed
from tenure.models.modelfile import read_model_bytes
from tenure.models.tflite import runtime
from tenure.models.tflite.lifetimes import blocks_of
from tenure.models.tflite.model import Model, parse
from tenure.models.tflite.schema import UNPLANNED
from tenure.models.tflite.writer import with_offsets
from tenure.planning.block import Block
from tenure.planning.formats import naming
from tenure.planning.result import Plan, size_without_reuse
from tenure.planning.solver import plan

_CPU_SECONDS = 120

_MISSING = "TFLite Micro is not installed; on x86-64 Linux, pip install 'tenure[tflite]'"
_OLD_RUNTIMES = (
    "the model has several subgraphs. TFLite Micro of 2022 or earlier may misread their plan and corrupt "
    "memory, so run it only on a later release"
)


@dataclass(frozen=True, repr=False)
class ModelPlan(Plan):
    """The plan of a TFLite model, and what the runtime made of it.

    Attributes:
        embedded: False if the runtime's own plan did better, so that the model was written unchanged.
        runtime_arena_before: The smallest arena that runs the given model, measured with the host's kernels.
            None if the check could not run.
        runtime_arena_after: The same for the model that was written.
    """

    embedded: bool = True
    runtime_arena_before: int | None = None
    runtime_arena_after: int | None = None


@dataclass(frozen=True)
class Outcome:
    plan: ModelPlan
    cautions: tuple[str, ...] = ()


def read_blocks(path: PathLike) -> list[Block]:
    """The blocks of a model of at most 2 GiB. Offsets that it carries already are pins."""
    with naming(path):
        return blocks_of(parse(read_model_bytes(path)))[0]


def plan_tflite(source: PathLike, target: PathLike, **options: Any) -> ModelPlan:
    """Write a copy of a `.tflite` model with an offline plan, which TFLite Micro then follows.

    With the `tflite` extra, both models are run and their arenas measured first. A warning says so if that
    check cannot run, or if the runtime's own plan is smaller and has been kept.

    Args:
        source: The model. Offsets that it carries already do not move.
        target: Where to write, which may be `source`. After any failure it is as it was.
        **options: As for `plan`. `capacity` bounds the planned tensors, not the runtime's whole arena.

    Raises:
        InputError: The file is not a model that can be planned.
        DoesNotFitError: No plan within `capacity` was found.
        InvalidPlanError: The planned model did not behave as the given one does.
    """
    outcome = embed(source, target, **options)
    for caution in outcome.cautions:
        warnings.warn(f"{source}: {caution}", stacklevel=2)
    return outcome.plan


def embed(
    source: PathLike,
    target: PathLike,
    searching: Callable[[], AbstractContextManager[object]] = nullcontext,
    /,
    **options: Any,
) -> Outcome:
    """`plan_tflite`, with its warnings returned. `searching` gives a context for the search alone."""
    for path in (source, target):
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"plan_tflite: expected a path, not {path!r}")
    with naming(source):
        model = parse(read_model_bytes(source))
        blocks, ids = blocks_of(model)
        with searching():
            result = ModelPlan(**vars(plan(blocks, **options)))
        content = with_offsets(model, _offsets(model, ids, result))
    outcome = _check(source, model, content, result)
    with replacing(target) as file:
        file.write(content if outcome.plan.embedded else model.content)
    if outcome.plan.embedded and len(model.subgraphs) > 1:
        return replace(outcome, cautions=(*outcome.cautions, _OLD_RUNTIMES))
    return outcome


def _offsets(model: Model, ids: Mapping[int, str], result: Plan) -> list[int]:
    # To learn whether a variable of a later subgraph is planned, the runtime looks up its index within that
    # subgraph as if it were the first. An offset found there would leave the variable without memory.
    mistaken = {
        index - subgraph.tensors.start
        for subgraph in model.subgraphs[1:]
        for index in subgraph.tensors
        if model.tensors[index].variable and model.offsets[index] == UNPLANNED
    }
    return [
        result.offsets[ids[index]] if index in ids and index not in mistaken else offset
        for index, offset in enumerate(model.offsets)
    ]


def _check(source: PathLike, model: Model, content: bytes, result: ModelPlan) -> Outcome:
    """Run the model with and without its plan, and decide which to write."""

    def measure(candidate: bytes) -> runtime.Measurement:
        main = model.subgraphs[0]
        figures = len(main.inputs), len(main.outputs), size_without_reuse(result) + result.size
        return call_isolated(runtime.measure, candidate, *figures, seconds=_CPU_SECONDS)

    def unchecked(reason: str) -> Outcome:
        return Outcome(result, (f"the result is unchecked: {reason}",))

    if not is_installed("tflite_micro"):
        return unchecked(_MISSING)
    try:
        before = measure(model.content)
    except ImportError as error:
        return unchecked(f"{_MISSING} ({error})")
    except ChildError as error:
        return unchecked(f"TFLite Micro cannot run the given model here; it {error}")

    try:
        after = before if content == model.content else measure(content)
        fault = "" if after.outputs == before.outputs else "gives other outputs"
    except ChildError as error:
        fault = str(error)
    if fault:
        raise InvalidPlanError(
            f"{source}: with the plan, TFLite Micro {fault}, so nothing was written. A kernel may use more "
            "of a tensor than the model declares, or for longer; keep the model as it is"
        )

    result = replace(result, runtime_arena_before=before.arena, runtime_arena_after=after.arena)
    if after.arena <= before.arena and after.planned <= before.planned:
        return Outcome(result)
    part, old, new = "the arena", before.arena, after.arena
    if new <= old:
        part, old, new = "tensors and scratch", before.planned, after.planned
    caution = (
        f"kept the runtime's own plan, and wrote the model unchanged: once its kernels' scratch is added, "
        f"this plan would take {part} from {old} to {new} bytes"
    )
    return Outcome(replace(result, embedded=False, runtime_arena_after=before.arena), (caution,))
