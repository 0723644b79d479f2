"""Giving a model an offline plan, without changing its operators."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tenure.errors import DoesNotFitError
from tenure.files import PathLike, check_path, naming
from tenure.models.tflite import advice
from tenure.models.tflite.arena.cpus import HOST, Cpu, cpu_named
from tenure.models.tflite.arena.placement import replay, scratch_blocks
from tenure.models.tflite.blocks import Demand, demand_of
from tenure.models.tflite.check import Check
from tenure.models.tflite.footprint import footprint
from tenure.models.tflite.model import Model
from tenure.models.tflite.offsets import with_offsets
from tenure.models.tflite.outcome import Attendant, ModelPlan, Outcome, about, decide, deliver
from tenure.models.tflite.reader import parse, read_model
from tenure.planning.block import Block, as_integer
from tenure.planning.result import Plan
from tenure.planning.solver import plan, watching


def read_blocks(path: PathLike, *, in_place: bool = False) -> list[Block]:
    """The blocks of a model of at most 2 GiB. Offsets that it carries already are pins."""
    with naming(path):
        model = read_model(path)
        return demand_of(model.subgraphs, model.offsets).tensor_blocks(in_place)


def plan_tflite(
    source: PathLike,
    target: PathLike,
    *,
    in_place: bool = False,
    ram: int | None = None,
    cpu: str = "host",
    **options: Any,
) -> ModelPlan:
    """Write a copy of a `.tflite` model with an offline plan, which TFLite Micro then follows.

    A plan that gains nothing is left out. With the `tflite` extra, both models are run and their arenas
    measured first. A warning says so if that check cannot run, or if the runtime's own plan is smaller.

    Args:
        source: The model. Offsets that it carries already do not move.
        target: Where to write, which may be `source`. After any failure it is as it was.
        in_place: Let element-wise steps, reshapes, slices and concatenations share their operands' bytes.
        ram: The most bytes that the runtime's whole arena may take.
        cpu: Whose kernels' scratch to plan for: "host", "cortex-m4", "cortex-m55" or "esp32-s3".
        **options: As for `plan`. `capacity` bounds the planned part alone.

    Raises:
        InputError: An argument is not valid, or the file is not a model that can be planned.
        DoesNotFitError: No plan within `ram` or `capacity` was found.
        InvalidPlanError: The planned model did not behave as the given one does.
    """
    check_path(source, "plan_tflite")
    check_path(target, "plan_tflite")
    with naming("plan_tflite"):
        ram = None if ram is None else as_integer(ram, "ram", 0)
        processor = cpu_named(cpu)
    return deliver(plan_model(source, processor, bool(in_place), options, Attendant()), source, target, ram)


def plan_model(
    source: PathLike, cpu: Cpu, in_place: bool, options: Mapping[str, Any], attendant: Attendant
) -> Outcome:
    """All of `plan_tflite` but the writing."""
    with about(source):
        given = read_model(source)
        demand = demand_of(given.subgraphs, given.offsets)
        with attendant.searching() as watch, watching(watch):
            result, planned = _planned(given, demand, cpu, in_place, options)
        with attendant.checking():
            check = Check(given)
            before = footprint(given, cpu, check.measurement)
            new = footprint(planned, cpu, check.measure(planned))
    outcome = decide(result, before, new, check, "the runtime's own plan is as small, so none is embedded")
    if not outcome.plan.embedded and (new.arena, new.planned) > (before.arena, before.planned):
        part, old, grown = "the arena", before.arena, new.arena
        if grown == old:
            part, old, grown = "tensors and scratch", before.planned, new.planned
        caution = (
            "kept the runtime's own plan, and left the model unchanged: once its kernels' scratch is added, "
            f"this plan would take {part} from {old} to {grown} bytes"
        )
        outcome = replace(outcome, cautions=(*outcome.cautions, caution))
    return replace(outcome, advice=advice.after_planning(outcome.after, None if in_place else demand))


def with_plan(model: Model, demand: Demand, result: Plan) -> Model:
    offsets = {tensor: result.offsets[block.id] for tensor, block in demand.blocks.items()}
    return parse(with_offsets(model, offsets))


def _planned(
    model: Model, demand: Demand, cpu: Cpu, in_place: bool, options: Mapping[str, Any]
) -> tuple[Plan, Model]:
    """The plan, and the model with it. The host's little scratch gets blocks only where that gains."""

    def attempt(blocks: list[Block], options: Mapping[str, Any]) -> tuple[Plan, Model]:
        result = plan(blocks, **options)
        return result, with_plan(model, demand, result)

    def size(planned: Model) -> int:
        return replay(demand_of(planned.subgraphs, planned.offsets), cpu).size

    tensors, scratch = demand.tensor_blocks(in_place), scratch_blocks(demand, cpu)
    if cpu is not HOST:
        return attempt(tensors + scratch, options)
    started = time.monotonic()
    best = attempt(tensors, options)
    if scratch and size(best[1]) > best[0].size:
        if (seconds := options.get("time_limit")) is not None:
            options = {**options, "time_limit": max(seconds - (time.monotonic() - started), 0)}
        with suppress(DoesNotFitError):
            best = min(best, attempt(tensors + scratch, options), key=lambda pair: size(pair[1]))
    return best
