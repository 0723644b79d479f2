"""A plan's figures in words, for the command line and the report alike."""

from tenure.planning.assignment import Assignment

_UNITS = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def in_units(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, len(_UNITS))
    return f"{size / 1024**power:.1f} {_UNITS[power - 1]}" if power > 0 else f"{size} B"


def verdict(plan: Assignment) -> str:
    if plan.size == plan.lower_bound:
        return "optimal: at the lower bound"
    excess = plan.size - plan.lower_bound
    share = excess / plan.lower_bound if plan.lower_bound else 0
    gap = f"{share:.2%}" if share >= 1e-4 else f"{excess} bytes"
    return f"{'optimal: proved, though ' if plan.optimal else ''}{gap} above the lower bound"
