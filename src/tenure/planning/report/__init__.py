"""A plan, or several side by side, as one self-contained web page."""

import heapq
import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2

from tenure.files import PathLike, replacing
from tenure.planning import verifier
from tenure.planning.assignment import Assignment, size_without_reuse
from tenure.planning.problem import group_aliases
from tenure.planning.wording import in_units, verdict

# Past this, a browser slows down and the smallest rectangles are far below a pixel.
_MOST_RECTANGLES = 200_000
_MOST_LISTED = 12
_MOST_ALIASES_NAMED = 4


@dataclass(frozen=True)
class Panel:
    """One plan on the page.

    Attributes:
        steps: The operator that runs at each time from 0 on, if the plan is a model's.
        arena: The bytes of a runtime's whole arena, if the plan is only a part of it.
        planned: The bytes of that part.
    """

    plan: Assignment
    heading: str = ""
    steps: Sequence[str] = ()
    arena: int | None = None
    planned: int = 0


def write_report(plan: Assignment, path: PathLike, title: str) -> None:
    write_panels([Panel(plan)], path, title)


def write_panels(
    panels: Sequence[Panel], path: PathLike, title: str, notes: Sequence[tuple[str, str]] = ()
) -> None:
    """The panels are drawn to one scale. Each note is a topic and its text."""
    page = _render(panels, title, notes)
    with replacing(path) as file:
        file.write(page.encode())


def notebook_view(plan: Assignment) -> str:
    """The page in a frame of its own, where its styles and script cannot touch the notebook's."""
    page = html.escape(_render([Panel(plan)], "Plan", ()))
    return (
        f'<iframe sandbox="allow-scripts" style="width:100%;height:760px;border:0" srcdoc="{page}"></iframe>'
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"in_units": in_units, "grouped": "{:,}".format}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")


def _render(panels: Sequence[Panel], title: str, notes: Sequence[tuple[str, str]]) -> str:
    top = max(panel.plan.size for panel in panels)
    page = _template().render(title=title, notes=notes, panels=[_contents(panel, top) for panel in panels])
    return page.encode(errors="replace").decode()  # An id or a file name may hold a lone surrogate.


def _contents(panel: Panel, top: int) -> dict[str, object]:
    """What the template needs for one panel, whose picture reaches up to the address `top`."""

    def operator_at(time: int) -> str:
        return panel.steps[time] if 0 <= time < len(panel.steps) else ""

    plan = panel.plan
    usage = verifier.check(plan.blocks, plan.offsets, plan.alignment)
    spans = [k for k, root in enumerate(usage.roots) if root.size]
    drawn = _largest(usage, spans)
    roots = [usage.roots[k] for k in drawn]
    aliases = group_aliases(plan.blocks)
    # The axis has one step for each time at which something happens, however unevenly the clock ran.
    times = sorted({usage.peak_time, *(ends[k] for ends in (usage.lowers, usage.uppers) for k in drawn)})
    steps = {time: step for step, time in enumerate(times)}
    picture = {
        "times": _exact(times),
        "ids": [root.id for root in roots],
        "lowers": [steps[usage.lowers[k]] for k in drawn],
        "uppers": [steps[usage.uppers[k]] for k in drawn],
        "offsets": _exact([usage.starts[k] for k in drawn]),
        "sizes": _exact([root.size for root in roots]),
        "aliases": {
            index: [alias.id for alias, _ in aliases[root.id][:_MOST_ALIASES_NAMED]]
            for index, root in enumerate(roots)
            if root.id in aliases
        },
        "operators": [operator_at(time) for time in times] if panel.steps else [],
        "top": top,
        "bound": plan.lower_bound,
        "peak": steps[usage.peak_time],
    }
    live = usage.live_at_peak()
    return {
        **vars(panel),
        "verdict": verdict(plan),
        "no_reuse": size_without_reuse(plan),
        "left_out": len(spans) - len(drawn),
        "peak_time": usage.peak_time,
        "peak_operator": operator_at(usage.peak_time),
        "largest": live[:_MOST_LISTED],
        "others": live[_MOST_LISTED:],
        "picture": picture,
    }


def _largest(usage: verifier.Usage, spans: list[int]) -> list[int]:
    if len(spans) <= _MOST_RECTANGLES:
        return spans
    return heapq.nlargest(
        _MOST_RECTANGLES, spans, lambda k: usage.roots[k].size * (usage.uppers[k] - usage.lowers[k])
    )


def _exact(numbers: list[int]) -> Sequence[int | str]:
    """JavaScript would round a number past 2**53, so those travel as text."""
    return [number if abs(number) < 2**53 else str(number) for number in numbers]
