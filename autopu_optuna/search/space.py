"""A search space: its genes, and the params that are tried first."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from autopu_optuna.genes import FLAG, Gene, Params, Range


@dataclass(frozen=True)
class Space:
    """`portfolio` lists the params that a search tries before any random ones."""

    genes: tuple[Gene, ...]
    portfolio: tuple[Params, ...] = ()

    def choose(self, value_of: Callable[[Gene], Any]) -> dict[str, Any]:
        """Params with a value for each gene in use, and for no other."""
        params: dict[str, Any] = {}
        for gene in self.genes:
            if gene.is_used(params):
                params[gene.name] = value_of(gene)
        return params

    def nearest(self, candidates: Iterable[Params]) -> tuple[Params, ...]:
        """The distinct candidates that lie in the space once their numbers and flags are moved."""
        found: list[Params] = []
        for candidate in candidates:
            if (params := self._nearest(candidate)) and params not in found:
                found.append(params)
        return tuple(found)

    def _nearest(self, candidate: Params) -> Params | None:
        def value_of(gene: Gene) -> Any:
            value, values = candidate.get(gene.name), gene.values
            if isinstance(values, Range) and isinstance(value, int | float):
                return values.nearest(value)
            if values.holds(value) or isinstance(values, Range):
                return value
            return values.choices[0] if set(values.choices) < set(FLAG.choices) else None

        params = self.choose(value_of)
        is_whole = all(g.values.holds(params[g.name]) for g in self.genes if g.name in params)
        return params if is_whole else None

    def to_json(self) -> dict[str, Any]:
        return {"genes": [gene.to_json() for gene in self.genes], "portfolio": self.portfolio}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Space":
        return cls(tuple(map(Gene.from_json, fields["genes"])), tuple(fields["portfolio"]))
