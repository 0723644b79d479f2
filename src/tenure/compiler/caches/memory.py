"""A dictionary that forgets its oldest entries."""

from contextlib import suppress
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class Cache(dict[Key, Item]):
    """Reading costs what it does in a dict. Threads need no lock: at worst, they build an entry twice."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def put(self, key: Key, item: Item) -> Item:
        self[key] = item
        with suppress(RuntimeError, KeyError):  # Another thread is changing it too.
            while len(self) > self._limit:
                del self[next(iter(self))]
        return item
