"""A bounded cache of what fitted classifiers scored."""

from collections import OrderedDict
from dataclasses import dataclass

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
        self._room = capacity_bytes
        self._entries: OrderedDict[bytes, Scored] = OrderedDict()
        self._news: dict[bytes, Scored] = {}

    def get(self, key: bytes) -> Scored | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: bytes, entry: Scored) -> None:
        self._news[key] = entry
        self.learn({key: entry})

    def learn(self, entries: dict[bytes, Scored]) -> None:
        """Take in entries that another process computed."""
        for key, entry in entries.items():
            if key not in self._entries:
                self._entries[key] = entry
                self._room -= entry.size
        while self._room < 0:
            key, entry = self._entries.popitem(last=False)
            self._news.pop(key, None)
            self._room += entry.size

    def take_news(self) -> dict[bytes, Scored]:
        """The entries computed here since the last call."""
        news, self._news = self._news, {}
        return news
