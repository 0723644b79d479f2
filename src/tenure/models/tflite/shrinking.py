"""Rewriting a model so that it needs a smaller arena."""

from collections.abc import Iterable
from dataclasses import replace

from tenure.errors import InputError
from tenure.files import PathLike, check_path, naming
from tenure.models.tflite import advice
from tenure.models.tflite.arena.cpus import cpu_named
from tenure.models.tflite.arena.persistent import whole_arena
from tenure.models.tflite.arena.placement import scratch_blocks
from tenure.models.tflite.blocks import demand_of
from tenure.models.tflite.check import Check
from tenure.models.tflite.codes import CODES
from tenure.models.tflite.footprint import footprint
from tenure.models.tflite.model import Model, Subgraph
from tenure.models.tflite.obstacles import compiled_for_npu, obstacle_to_rewriting
from tenure.models.tflite.outcome import Attendant, ModelPlan, Outcome, about, decide, deliver
from tenure.models.tflite.planning import with_plan
from tenure.models.tflite.reader import parse, read_model
from tenure.models.tflite.rewrite.appraisal import MODEL_EFFORT
from tenure.models.tflite.rewrite.search import Terms, search
from tenure.models.tflite.writer import with_main
from tenure.planning.block import as_integer
from tenure.planning.result import Plan
from tenure.planning.solver import as_amount, plan

_MOST_ATTEMPTS = 3
_MOST_FINAL_EFFORT = 2  # For the plan of the model that the search chose, which Ctrl-C does not cut short.


def shrink_tflite(
    source: PathLike,
    target: PathLike,
    *,
    ram: int | None = None,
    cpu: str = "host",
    operators: Iterable[str] | None = None,
    max_extra_macs: float = 0.1,
    effort: float = 1.0,
) -> ModelPlan:
    """Write a `.tflite` model that gives the same outputs in a smaller arena, in the stock TFLite Micro.

    Convolutions are split into bands of rows or groups of channels, and the result gets an offline plan.
    It is checked, and returned, as by `plan_tflite`. A warning names any operators that the firmware's
    resolver must gain, or says why the model was written unchanged.

    Args:
        source: The model.
        target: Where to write, which may be `source`. After any failure it is as it was.
        ram: The most bytes that the runtime's whole arena may take. The rewrite is then the one with the
            fewest added operators and multiply-adds that fits, and not the smallest.
        cpu: As for `plan_tflite`.
        operators: The kinds that may be added to those which the model has, such as `["SLICE", "PAD"]`.
        max_extra_macs: The share by which the multiply-adds may grow.
        effort: How much to search. It counts work, not time, so the same arguments give the same model.

    Raises:
        InputError: An argument is not valid, or the file is not a model that can be planned.
        DoesNotFitError: No rewrite within `ram` was found.
        InvalidPlanError: The rewritten model did not behave as the given one does.
    """
    check_path(source, "shrink_tflite")
    check_path(target, "shrink_tflite")
    with naming("shrink_tflite"):
        terms = terms_of(ram, cpu, operators, max_extra_macs, effort)
    outcome = shrink_model(source, terms, Attendant())
    unchanged = outcome.reason and f"wrote the model unchanged: {outcome.reason}"
    added = ", ".join(outcome.added_operators)
    return deliver(outcome, source, target, terms.ram, unchanged, added and f"the firmware must add {added}")


def terms_of(ram: object, cpu: object, operators: object, max_extra_macs: object, effort: object) -> Terms:
    """The arguments of `shrink_tflite`, if they are valid."""
    return Terms(
        cpu_named(cpu),
        None if ram is None else as_integer(ram, "ram", 0),
        None if operators is None else _operator_names(operators),
        as_amount(max_extra_macs, "max_extra_macs"),
        as_amount(effort, "effort"),
    )


def shrink_model(source: PathLike, terms: Terms, attendant: Attendant) -> Outcome:
    """All of `shrink_tflite` but the writing."""
    with about(source):
        given = read_model(source)
        demand_of(
            given.subgraphs, given.offsets
        )  # A model that cannot be planned is refused before it is run.
        with attendant.checking():
            check = Check(given)
        before = footprint(given, terms.cpu, check.measurement)
        if reason := compiled_for_npu(given):
            outcome = decide(before.layout, before, before, check, reason)
            return replace(outcome, plan=replace(outcome.plan, embedded=False), reason=reason, cautions=())

        obstacle = obstacle_to_rewriting(given)
        # The search goes by estimates, so its goal is moved by what they missed in the last measurement.
        new, goal = before, None
        for _ in range(_MOST_ATTEMPTS):
            if terms.ram is not None:
                missed = new.arena - whole_arena(new.model.subgraphs, new.layout.size, terms.cpu)
                goal = terms.ram - missed
            with attendant.searching() as watch:
                main = given.main if obstacle else search(given, replace(terms, ram=goal), watch).main
                result, rewritten = _planned(given, main, terms)
            with attendant.checking():
                new = footprint(rewritten, terms.cpu, check.measure(rewritten))
                if main is not given.main:
                    _compare_inner_tensors(given, main, check)
            estimate = whole_arena(rewritten.subgraphs, new.layout.size, terms.cpu)
            if terms.ram is None or goal is None or new.arena <= terms.ram or estimate > goal:
                break

    fits = terms.ram is not None and before.arena <= terms.ram
    no_gain = "it fits as it is" if fits else "no rewrite and no plan makes its arena smaller"
    outcome = decide(result, before, new, check, no_gain)
    if not outcome.plan.embedded:  # The plan that is returned describes the model that is written.
        outcome = decide(before.layout, before, new, check, no_gain)
    if obstacle:
        outcome = replace(outcome, cautions=(*outcome.cautions, f"its operators were left alone: {obstacle}"))
    return replace(outcome, advice=advice.after_shrinking(outcome.after, terms, outcome.extra_macs))


def _operator_names(operators: object) -> frozenset[str]:
    if isinstance(operators, str) or not isinstance(operators, Iterable):
        raise InputError(f"operators must be a list of names, such as ['SLICE', 'PAD'], not {operators!r}")
    names = list(operators)
    for name in names:
        if not isinstance(name, str) or name.upper() not in CODES:
            raise InputError(
                f"operators: {name!r} is not one of TFLite's; a rewrite can use CONCATENATION, PAD and SLICE"
            )
    return frozenset(name.upper() for name in names)


def _planned(given: Model, main: Subgraph, terms: Terms) -> tuple[Plan, Model]:
    """The model with this main subgraph and a plan of its own, read back from its bytes."""
    model = replace(given, offsets={}) if main is given.main else parse(with_main(given, main))
    demand = demand_of(model.subgraphs, {})
    blocks = demand.tensor_blocks(in_place=True) + scratch_blocks(demand, terms.cpu)
    result = plan(blocks, effort=min(max(terms.effort, MODEL_EFFORT), _MOST_FINAL_EFFORT))
    return result, with_plan(model, demand, result)


def _compare_inner_tensors(given: Model, main: Subgraph, check: Check) -> None:
    """A classifier gives much the same answer to any noise, so its outputs alone would hide a wrong row."""
    kept, old = set(given.main.operators), set(given.main.tensors)
    inner = tuple(t for node in main.operators if node not in kept for t in node.results if t in old)
    exposed = (replace(graph, outputs=(*graph.outputs, *inner)) for graph in (given.main, main))
    check.compare(*(parse(with_main(given, graph)) for graph in exposed))
