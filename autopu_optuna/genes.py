"""A gene is one searchable setting: its name, its values, and when it is in use. All are data."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

# A trial's value for each gene in use, by the gene's name.
Params: TypeAlias = Mapping[str, Any]
# It holds if each gene that it names is in use, with one of the listed values.
Condition: TypeAlias = Mapping[str, tuple[Any, ...]]


@dataclass(frozen=True)
class OneOf:
    choices: tuple[Any, ...]

    def holds(self, value: Any) -> bool:
        return value in self.choices

    def at(self, position: float) -> Any:
        """The value at a position from 0 up to 1."""
        return self.choices[int(position * len(self.choices))]

    def __str__(self) -> str:
        return ", ".join(map(str, self.choices))


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`. With `whole`, integers."""

    low: float
    high: float
    step: float | None = None
    log: bool = False
    whole: bool = False

    def holds(self, value: Any) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
            return False
        return math.isclose(self.nearest(float(value)), value, rel_tol=1e-9)

    def nearest(self, number: float) -> float:
        number = min(max(number, self.low), self.high)
        if step := self.step or self.whole:
            number = round(self.low + round((number - self.low) / step) * step, 10)
        return round(number) if self.whole else float(number)

    def at(self, position: float) -> float:
        """The value at a position from 0 up to 1."""
        if self.log:
            return self.nearest(self.low * (self.high / self.low) ** position)
        return self.nearest(self.low + (self.high - self.low) * position)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + (f" in steps of {self.step}" if self.step else "")


FLAG = OneOf((False, True))


@dataclass(frozen=True)
class Gene:
    """It is in use where any condition in `when` holds. Those name only earlier genes."""

    name: str
    values: OneOf | Range
    when: tuple[Condition, ...] = ({},)

    def is_used(self, params: Params) -> bool:
        return any(
            all(name in params and params[name] in values for name, values in condition.items())
            for condition in self.when
        )

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self.values), "when": self.when}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Gene":
        own = {key: value for key, value in fields.items() if key not in ("name", "when")}
        values = OneOf(tuple(own["choices"])) if "choices" in own else Range(**own)
        conditions = ({k: tuple(v) for k, v in condition.items()} for condition in fields["when"])
        return cls(fields["name"], values, tuple(conditions))


def when(name: str, *values: Any) -> tuple[Condition, ...]:
    """Gene `name` is in use, with one of `values`."""
    return ({name: values},)


def within(genes: Iterable[Gene], conditions: tuple[Condition, ...]) -> list[Gene]:
    """The same genes, used only where one of `conditions` also holds."""
    return [
        replace(gene, when=tuple({**outer, **own} for outer in conditions for own in gene.when))
        for gene in genes
    ]


def merged(genes: Iterable[Gene]) -> tuple[Gene, ...]:
    """One gene for each name, in use wherever any of that name was."""
    by_name: dict[str, Gene] = {}
    for gene in genes:
        first = by_name.setdefault(gene.name, replace(gene, when=()))
        if first.values != gene.values:
            raise ValueError(f"two genes named {gene.name!r} have different values: rename one")
        by_name[gene.name] = replace(first, when=first.when + gene.when)
    return tuple(by_name.values())
