"""Deciding between the given model and a new one, and what the caller learns of it."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

from tenure.errors import DoesNotFitError, InvalidPlanError
from tenure.files import PathLike, naming, replacing
from tenure.models.tflite.arena.cpus import HOST
from tenure.models.tflite.arena.persistent import unknown_operators
from tenure.models.tflite.check import Check
from tenure.models.tflite.footprint import Footprint
from tenure.models.tflite.work import multiply_adds
from tenure.planning.result import Plan
from tenure.planning.solver import Watcher

_OLD_RUNTIMES = (
    "the model has several subgraphs. TFLite Micro from before April 2023 misreads their plan and corrupts "
    "memory, so run it only on a later release"
)


@dataclass(frozen=True, repr=False)
class ModelPlan(Plan):
    """The plan of a TFLite model, and what the runtime made of it.

    Attributes:
        embedded: False if the plan gains nothing, so that the model was written unchanged.
        runtime_arena_before: The smallest arena that runs the given model. For the host it is measured, and
            None if the check could not run. For any other `cpu` it is an estimate.
        runtime_arena_after: The same for the model that was written.
    """

    embedded: bool = True
    runtime_arena_before: int | None = None
    runtime_arena_after: int | None = None


@dataclass(frozen=True)
class Outcome:
    """The model to write, which is that of `after`.

    Attributes:
        checked: Whether the runtime ran it.
        reason: Why it is the given model, unchanged. Empty if it has the plan.
        cautions: What the user must be warned of.
        advice: What would make the arena smaller still.
    """

    plan: ModelPlan
    before: Footprint
    after: Footprint
    checked: bool
    reason: str
    cautions: tuple[str, ...]
    advice: tuple[str, ...] = ()

    @property
    def added_operators(self) -> list[str]:
        """Those that the firmware's resolver must gain."""
        before, after = ({node.name for node in side.model.nodes} for side in (self.before, self.after))
        return sorted(after - before)

    @property
    def extra_macs(self) -> float:
        """The share by which the multiply-adds have grown."""
        before, after = (multiply_adds(side.model.nodes) for side in (self.before, self.after))
        return (after - before) / before if before else 0.0

    def misfit(self, ram: int | None) -> DoesNotFitError | None:
        after = self.after
        if ram is None or after.arena <= ram:
            return None
        return DoesNotFitError(
            f"the model does not fit in {ram} bytes, so nothing was written. Its arena takes {after.arena} "
            f"({after.basis}): {after.planned} planned and {after.persistent} persistent",
            best_size=after.arena,
            lower_bound=after.usage.peak,
            ids=[block.id for block in after.usage.live_at_peak()],
        )

    def write(self, target: PathLike) -> None:
        with replacing(target) as file:
            file.write(self.after.model.content)


class Attendant:
    """Gives a context to each slow part of the work. This one shows nothing, and never ends a search."""

    def searching(self) -> AbstractContextManager[Watcher]:
        return nullcontext(lambda size, bound, share: False)

    def checking(self) -> AbstractContextManager[None]:
        return nullcontext()


@contextmanager
def about(source: PathLike) -> Iterator[None]:
    """Start the message of a bad input or a failed check with the model's path."""
    try:
        with naming(source):
            yield
    except InvalidPlanError as error:
        raise InvalidPlanError(f"{source}: {error}", error.ids) from None


def decide(plan: Plan, before: Footprint, new: Footprint, check: Check, no_gain: str) -> Outcome:
    """Take the new model only if its whole arena is smaller. Otherwise `no_gain` is the reason."""
    embedded = new.arena < before.arena or (
        bool(new.model.offsets) and new.model.content == before.model.content
    )
    after = new if embedded else before
    cautions = []
    if check.hindrance:
        cautions.append(f"the result is unchecked: {check.hindrance}")
        if unknown := unknown_operators(after.model.nodes):
            cautions.append(
                f"the estimate lacks whatever the kernels of {', '.join(map(repr, unknown))} allocate"
            )
    if embedded and len(after.model.subgraphs) > 1:
        cautions.append(_OLD_RUNTIMES)
    known = after.measured or after.cpu is not HOST
    result = ModelPlan(
        **vars(plan),
        embedded=embedded,
        runtime_arena_before=before.arena if known else None,
        runtime_arena_after=after.arena if known else None,
    )
    return Outcome(result, before, after, not check.hindrance, "" if embedded else no_gain, tuple(cautions))


def deliver(outcome: Outcome, source: PathLike, target: PathLike, ram: int | None, *notes: str) -> ModelPlan:
    """Write the model if it fits, and warn the caller's caller of the cautions and of any `notes`."""
    if error := outcome.misfit(ram):
        error.args = (". ".join((f"{source}: {error}", *outcome.advice)),)
        raise error
    outcome.write(target)
    for caution in filter(None, (*outcome.cautions, *notes)):
        warnings.warn(f"{source}: {caution}", stacklevel=3)
    return outcome.plan
