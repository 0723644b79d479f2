"""A plan: an offset for every block."""

from collections.abc import Mapping
from dataclasses import dataclass

from tenure.errors import InputError, InvalidPlanError
from tenure.files import PathLike
from tenure.planning import formats, verifier
from tenure.planning.assignment import Assignment
from tenure.planning.block import Block


@dataclass(frozen=True, repr=False)
class Plan(Assignment):
    """Where each block lies in one arena.

    Attributes:
        blocks: The blocks, in the order that they were given.
        offsets: Each block's offset in bytes, by id.
        size: The bytes that the arena needs.
        lower_bound: The most bytes live at one time. No plan can be smaller.
        optimal: True only if it is proved that no smaller plan exists.
        alignment: Every block but an alias lies at a multiple of this, as well as of its own alignment.
    """

    def save(self, path: PathLike) -> None:
        """Write the plan to a `.json` or `.csv` file."""
        verify(self)
        formats.write_plan(self, path)

    @staticmethod
    def load(path: PathLike) -> "Plan":
        """Read a `.json` or `.csv` plan, from any tool, and verify it.

        No stored figure is trusted, so the plan is `optimal` only if it reaches the lower bound.
        """
        stored = formats.read_plan(path)
        try:
            plan = checked_plan(stored.blocks, stored.offsets, stored.alignment)
        except InvalidPlanError as error:
            raise InvalidPlanError(f"{path}: {error}", error.ids) from None
        if stored.size is not None and stored.size < plan.size:
            raise InvalidPlanError(
                f"{path}: invalid plan: its size is {stored.size}, but its blocks end at {plan.size}"
            )
        return plan

    def _repr_html_(self) -> str:
        from tenure.planning.report import notebook_view

        return notebook_view(self)

    def __repr__(self) -> str:
        figures = f"size={self.size}, lower_bound={self.lower_bound}, optimal={self.optimal}"
        return f"<Plan of {len(self.blocks)} blocks: {figures}>"


def checked_plan(
    blocks: tuple[Block, ...], offsets: Mapping[str, int], alignment: int = 1, proved_bound: int = 0
) -> Plan:
    """The plan with these offsets, if the verifier passes them. Every plan is made here."""
    usage = verifier.check(blocks, offsets, alignment)
    return Plan(
        blocks, offsets, usage.size, usage.peak, usage.size <= max(usage.peak, proved_bound), alignment
    )


def verify(plan: Plan) -> None:
    """Check a plan against every constraint of its blocks, with code that the solver does not share.

    Raises:
        InvalidPlanError: It names the blocks at fault.
    """
    if not isinstance(plan, Plan):
        raise InputError(f"verify: expected a Plan, not {type(plan).__name__}; read a file with Plan.load")
    usage = verifier.check(plan.blocks, plan.offsets, plan.alignment)
    if plan.size != usage.size:
        raise InvalidPlanError(f"invalid plan: its size is {plan.size}, but its blocks end at {usage.size}")
    if plan.lower_bound != usage.peak:
        raise InvalidPlanError(
            f"invalid plan: its lower bound is {plan.lower_bound}, but at most {usage.peak} bytes are live"
        )
