"""The base of the classes that stand for SciPy's once they hold traced values."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, ClassVar

from tenure.compiler.tracing import dispatch
from tenure.compiler.tracing.session import refuse

# By the name of SciPy's class: what makes the counterpart of an instance, given a reader of its attributes.
COUNTERPARTS: dict[str, Callable[[Callable[[str], Any]], Counterpart]] = {}
CLASSES: dict[str, type[Counterpart]] = {}  # The counterparts of the classes that users call themselves.


class Counterpart:
    """Its public methods are rules, with the arguments of SciPy's methods of the same names."""

    public_name: ClassVar[str]
    _is_record = True  # Where paths join, two of them are merged attribute by attribute.

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if not name.startswith("_") and callable(member):
                method = _as_rule(f"{cls.public_name}.{name}", member)
                setattr(cls, name, staticmethod(method) if isinstance(member, staticmethod) else method)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.real_class(), name):
            raise AttributeError(f"{self.public_name} has no attribute {name!r}")
        raise missing(type(self), name)

    @classmethod
    def real_class(cls) -> Any:
        module, _, name = cls.public_name.rpartition(".")
        return getattr(sys.modules[module], name)


def missing(kind: type[Counterpart], name: str) -> Exception:
    traced = ", ".join(key for key, member in vars(kind).items() if key[0] != "_" and callable(member))
    return refuse(f"{kind.public_name}.{name} cannot be traced", f"these can: {traced}")


def _as_rule(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **options: Any) -> Any:
        return dispatch.follow(method, name, args, options)

    return call
