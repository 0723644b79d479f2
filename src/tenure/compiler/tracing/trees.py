"""Arrays in nested tuples, lists, named tuples and dicts, as results and carries are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tenure.compiler.tracing.capture.twins import original


class Tree(NamedTuple):
    """The nesting alone. `kind` is None for an array, and `keys` are those of a dict."""

    kind: Any = None
    children: tuple[Tree, ...] = ()
    keys: tuple[Any, ...] = ()

    def pack(self, leaves: Sequence[Any]) -> Any:
        return leaves[0] if self.kind is None else self._build(iter(leaves))

    def match(self, obj: Any) -> list[Any] | None:
        """The leaves of an object that is nested like this, or None. Any sequence may stand for another."""
        if self.kind is None:
            return None if obj is None or isinstance(obj, tuple | list | dict) else [obj]
        if self.kind is _NONE:
            return [] if obj is None else None
        if self._is_dict and isinstance(obj, dict) and set(obj) == set(self.keys):
            obj = [obj[key] for key in self.keys]
        elif self._is_dict or not isinstance(obj, tuple | list) or len(obj) != len(self.children):
            return None
        leaves = []
        for child, item in zip(self.children, obj, strict=True):
            if (found := child.match(item)) is None:
                return None
            leaves += found
        return leaves

    def __str__(self) -> str:
        if self.kind in (None, _NONE):
            return "array" if self.kind is None else "None"
        if self._is_dict:
            return f"{{{', '.join(f'{k!r}: {c}' for k, c in zip(self.keys, self.children, strict=True))}}}"
        return f"({', '.join(map(str, self.children))}{',' * (len(self.children) == 1)})"

    @property
    def _is_dict(self) -> bool:
        return self.kind is not None and issubclass(self.kind, dict)

    def _build(self, leaves: Iterator[Any]) -> Any:
        items = [next(leaves) if child.kind is None else child._build(leaves) for child in self.children]
        if self.kind is tuple or self.kind is list:
            return self.kind(items)
        if self._is_dict:
            return self.kind(zip(self.keys, items, strict=True))
        return None if self.kind is _NONE else self.kind._make(items)


_NONE = type(None)


def split(obj: Any) -> tuple[Tree, list[Any]]:
    """The nesting and the leaves."""
    leaves: list[Any] = []

    def visit(item: Any) -> Tree:
        if item is None:
            return Tree(_NONE)
        if isinstance(item, dict):
            is_result = type(item).__module__.startswith("scipy.optimize")  # Its items are attributes too.
            return Tree(type(item) if is_result else dict, tuple(map(visit, item.values())), tuple(item))
        if isinstance(item, list):
            return Tree(list, tuple(map(visit, item)))
        if isinstance(item, tuple):
            return Tree(
                original(item.__class__) if hasattr(item, "_fields") else tuple, tuple(map(visit, item))
            )
        leaves.append(item)
        return Tree()

    return visit(obj), leaves
