"""`any`, `all`, `sum` and `next` of a generator expression, where each system has its own items.

`any(f(x) for x in xs if p(x))` is rewritten to `consume(any, ((lambda: p(x), lambda: f(x)) for x in xs))`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tenure.compiler.tracing.capture import libraries
from tenure.compiler.tracing.control.branches import Block
from tenure.compiler.tracing.control.effects import remainder
from tenure.compiler.tracing.control.failures import fail_where_raising
from tenure.compiler.tracing.control.joins import NOTHING, is_array
from tenure.compiler.tracing.control.logic import both, choose, negation, truth
from tenure.compiler.tracing.session import refuse

_Pairs = Iterator[tuple[Block, Block]]  # The filter and the value of each item.


def consume(function: Any, pairs: _Pairs, *args: Any) -> Any:
    for builtin, form in _FORMS.items():
        if builtin is libraries.original(function):
            return form(pairs, *args)
    return function((value() for passes, value in pairs if passes()), *args)


def _first(pairs: _Pairs, default: Any) -> tuple[Any, Any]:
    """Whether an item passes its filter, and the first that does. No system evaluates a later one."""

    def step(passes: Block, value: Block) -> tuple[Any, Any]:
        return choose(passes(), lambda: (True, value()), lambda: (False, default))  # type: ignore[no-any-return]

    found: Any = False
    for pair in pairs:
        found, result = step(*pair)
        if found is not False:
            break
    else:
        return False, default
    for pair in () if found is True else remainder(pairs, pairs):
        found, result = choose(found, partial(tuple, (True, result)), partial(step, *pair))
        if found is True:
            break
    return found, result


def _exists(pairs: _Pairs, test: Callable[[Any], Any]) -> Any:
    def holds(passes: Block, value: Block) -> Any:
        return both(truth(passes()), lambda: test(value()))

    return _first(((partial(holds, *pair), bool) for pair in pairs), False)[0]


def _next(pairs: _Pairs, default: Any = NOTHING) -> Any:
    found, result = _first(pairs, default)
    if default is NOTHING and found is False:
        raise StopIteration
    if default is NOTHING and found is not True:
        fail_where_raising(negation(found), StopIteration())
    return result


def _sum(pairs: _Pairs, start: Any = 0) -> Any:
    return sum(_terms(pairs), start)


def _terms(pairs: _Pairs) -> Iterable[Any]:
    for passes, value in pairs:
        mask = truth(passes())
        term = choose(mask, value, lambda: NOTHING)
        if mask is True:
            yield term
        elif is_array(term):
            yield np.where(mask, term, 0)[()]
        elif term is not NOTHING:
            raise refuse(f"a traced filter chooses which {type(term).__name__} is summed", "use a loop")


_FORMS: dict[Any, Callable[..., Any]] = {
    any: lambda pairs: _exists(pairs, truth),
    all: lambda pairs: negation(_exists(pairs, negation)),
    next: _next,
    sum: _sum,
}
