"""A bounded cache of what fitted classifiers scored."""

from dataclasses import dataclass

from cachetools import LRUCache

from autopu_optuna.arrays import Floats

_ENTRY_OVERHEAD_BYTES = 400


@dataclass(frozen=True)
class Scored:
    """Probabilities, and the CPU time that they first cost."""

    probabilities: Floats
    fit_seconds: float
    predict_seconds: float

    @property
    def size(self) -> int:
        return self.probabilities.nbytes + _ENTRY_OVERHEAD_BYTES


class Memo:
    """Least recently used entries leave first. A key covers all that its entry depends on."""

    def __init__(self, capacity_bytes: int = 128 * 2**20) -> None:
        self._entries = LRUCache[bytes, Scored](capacity_bytes, getsizeof=lambda entry: entry.size)
        self._new_keys: list[bytes] = []

    def get(self, key: bytes) -> Scored | None:
        return self._entries.get(key)

    def put(self, key: bytes, entry: Scored) -> None:
        self._new_keys.append(key)
        self.learn({key: entry})

    def learn(self, entries: dict[bytes, Scored]) -> None:
        """Take in entries that another process computed."""
        for key, entry in entries.items():
            if key not in self._entries and entry.size <= self._entries.maxsize:
                self._entries[key] = entry

    def take_news(self) -> dict[bytes, Scored]:
        """The entries computed here since the last call, unless they have left already."""
        keys, self._new_keys = self._new_keys, []
        return {key: self._entries[key] for key in keys if key in self._entries}
