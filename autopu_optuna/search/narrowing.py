"""Narrow a space to the values that a user lists."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from autopu_optuna.classifiers.spelling import spelled
from autopu_optuna.errors import InputError
from autopu_optuna.genes import Condition, Gene, OneOf, Range
from autopu_optuna.search.space import Space
from autopu_optuna.search.spaces import classifier_genes


def parse_only(texts: Iterable[str]) -> dict[str, list[str]]:
    """From `GENE=A,B` and `GENE=LOW:HIGH`. Naming a gene again adds to its values."""
    only: dict[str, list[str]] = {}
    for text in texts:
        name, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"cannot read {text!r}: write GENE=A,B or GENE=LOW:HIGH")
        listed = re.split(r",(?![^\[(]*[\])])", values)  # At the commas outside brackets.
        only.setdefault(name.strip(), []).extend(value.strip() for value in listed)
    return only


def wanted_values(space: Space, only: Any) -> dict[str, OneOf | Range]:
    """What `only` leaves of each gene that it names, however it was spelled."""
    if not isinstance(only, Mapping):
        raise InputError(f"only is {only!r}: give a dict, such as {{'classifier': ['svm']}}")
    genes, wanted = {gene.name: gene.values for gene in space.genes}, {}
    for name, given in only.items():
        if name not in genes:
            close = difflib.get_close_matches(str(name), genes, 1)
            hint = f"did you mean {close[0]!r}? " if close else ""
            raise InputError(f"unknown gene {name!r}: {hint}The genes are {', '.join(genes)}")
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        listed, values = list(given) if is_list else [given], genes[name]
        if not listed:
            raise InputError(f"no value is left for {name}: choose from {values}")
        wanted[name] = (
            _choices(name, values, listed)
            if isinstance(values, OneOf)
            else _range(name, values, listed)
        )
    return wanted


def allows(space: Space, only: Any) -> bool:
    """Whether the space has all the genes and values that `only` names."""
    try:
        wanted_values(space, only)
    except InputError:
        return False
    return True


def _choices(name: str, values: OneOf, listed: list[Any]) -> OneOf:
    kept: list[Any] = []
    for given in listed:
        found = [choice for choice in values.choices if _means(given, choice)]
        if not found:
            raise InputError(f"{name} cannot be {given!r}: choose from {values}")
        kept += found
    return OneOf(tuple(choice for choice in values.choices if choice in kept))


def _means(given: Any, choice: Any) -> bool:
    if str(choice).lower() in (str(given).lower(), spelled(given).lower()):
        return True
    if not isinstance(choice, int | float):
        return False
    low, high = _bounds([given])
    return low <= choice <= high


def _bounds(listed: list[Any]) -> tuple[float, float]:
    """Of one number, two, or LOW:HIGH. NaN for anything else."""
    parts = [part for given in listed for part in str(given).split(":")]
    try:
        return (float(parts[0]), float(parts[-1])) if len(parts) <= 2 else (math.nan, math.nan)
    except ValueError:
        return math.nan, math.nan


def _range(name: str, values: Range, listed: list[Any]) -> Range:
    low, high = _bounds(listed)
    is_list_of_texts = len(listed) > 1 and isinstance(listed[0], str)
    if is_list_of_texts or not low <= high:
        raise InputError(f"{name} is a number from {values}: give one, or a range as LOW:HIGH")
    first, last, step = values.nearest(low), values.nearest(high), values.step or int(values.whole)
    if step:
        first = round(first + step * (first < low), 10)
        last = round(last - step * (last > high), 10)
    if not max(low, values.low) <= first <= last <= min(high, values.high):
        raise InputError(f"{name} has no value from {low:g} to {high:g}: it runs from {values}")
    return replace(values, low=first, high=last)


def narrowed(space: Space, wanted: Mapping[str, OneOf | Range]) -> Space:
    """Genes that no trial can use any more are left out, and so is the portfolio outside it."""
    values = {gene.name: gene.values for gene in space.genes} | dict(wanted)
    if "family" in values and "family" not in wanted:
        values["family"] = _families_choosing(space, wanted) or values["family"]
    kept: dict[str, Gene] = {}
    for gene in space.genes:
        if conditions := tuple(each for each in gene.when if _can_hold(each, kept)):
            kept[gene.name] = Gene(gene.name, values[gene.name], conditions)
        elif gene.name in wanted:
            needs = " or ".join(
                " and ".join(f"{name}={OneOf(choices)}" for name, choices in condition.items())
                for condition in gene.when
            )
            raise InputError(
                f"no trial is left that uses {gene.name}, which needs {needs}: narrow less"
            )
    genes = tuple(kept.values())
    return Space(genes, Space(genes).nearest(space.portfolio))


def _families_choosing(space: Space, wanted: Mapping[str, Any]) -> OneOf | None:
    """Whoever asks for only the SVM wants no family that chooses no classifier at all."""
    named = [gene for gene in classifier_genes(space.genes) if gene.name in wanted]
    families = [name for gene in named for each in gene.when for name in each["family"]]
    return OneOf(tuple(dict.fromkeys(families))) if families else None


def _can_hold(condition: Condition, genes: Mapping[str, Gene]) -> bool:
    return all(
        name in genes and any(map(genes[name].values.holds, choices))
        for name, choices in condition.items()
    )
