"""Reading one thing at a time from a store, in far fewer trips."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Generic, TypeVar

V = TypeVar("V")

AT_ONCE = 500


class Batched(Generic[V]):
    """Reads each value once, when it is first needed, along with others that are expected."""

    def __init__(self, read: Callable[[list[str]], Mapping[str, V]]) -> None:
        self._read = read
        self._known: dict[str, V | None] = {}
        self._expected: dict[str, None] = {}

    def expect(self, keys: Iterable[str | None]) -> None:
        """Say what may be needed. This reads nothing."""
        self._expected |= dict.fromkeys(key for key in keys if key and key not in self._known)

    def learn(self, values: Mapping[str, V | None]) -> None:
        self._known |= values
        for key in values:
            self._expected.pop(key, None)

    def get(self, key: str) -> V | None:
        if key not in self._known:
            keys = dict.fromkeys([key, *islice(self._expected, AT_ONCE)])
            self.learn({**keys, **self._read(list(keys))})
        return self._known[key]

    def __getitem__(self, key: str) -> V:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value
