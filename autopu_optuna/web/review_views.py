"""What the review page shows: a row, a list of rows, and the progress, each as JSON."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np

from autopu_optuna.data.task import Label
from autopu_optuna.errors import InputError
from autopu_optuna.features.links import link_counts
from autopu_optuna.project.reviewing import Opinions, Review
from autopu_optuna.report.advice import count_in_words, target
from autopu_optuna.report.cells import cell, percent, reason_parts, spoken
from autopu_optuna.report.listing import shortened
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.check_history import Check
from autopu_optuna.tables.contents import TERM_SEPARATOR, places
from autopu_optuna.tables.row_keys import fingerprint

Json = dict[str, Any]

_LABELS = {int(Label.POSITIVE): "a known positive", int(Label.NEGATIVE): "a confirmed negative"}


class Views:
    """Of one moment: the latest ranking, and checks that may be newer than it."""

    def __init__(self, review: Review, opinions: Opinions) -> None:
        self._live, self._ranking, self._opinions = review.ranking, review.ranking.latest, opinions
        self._table = self._ranking.result.study.table

    def has_row(self, key: int) -> bool:
        return key in self._ranking.rows or key in self._opinions.entries

    def row(self, key: int) -> Json:
        """`reasons` is null until they are found. A row that has left the table has no cells."""
        if not self.has_row(key):
            raise InputError(f"the table has no row {fingerprint(key)}: look the row up again")
        entries = self._opinions.entries.get(key, [])
        shown = self._line(key) | {
            "entries": [*map(_entry, entries)],
            "opinions": [*map(_entry, self._opinions.of_row(key))],
            "seen": entries[-1].number if entries else 0,
        }
        if (row := self._ranking.rows.get(key)) is None:
            return shown | {"cells": {"texts": [], "kept": [], "values": []}, "reasons": []}
        result, schema = self._ranking.result, self._table.schema
        shown |= {"cells": _cells(self._table, row), "reasons": None}
        if (reasons := self._live.reasons(self._ranking, key)) is not None:
            shown["reasons"] = [
                {"parts": reason_parts(schema, reason), "terms": reason.terms} for reason in reasons
            ]
        if result.has_count and result.evidence.unchecked[row]:
            shown["chance"] = percent(float(result.probabilities[row]))
        return shown

    def search(self, query: str, among: str, limit: int) -> Json:
        """Rows with every word of `query`: "checked" or "disputed", latest first, or "all"."""
        words, rows, entries = query.casefold().split(), self._ranking.rows, self._opinions.entries
        if among == "all":
            order = self._ranking.order.tolist()
            keys = [*order, *sorted(rows.keys() - set(order), key=rows.__getitem__)]
        else:
            chosen = self._opinions.disputed if among == "disputed" else entries
            keys = sorted(chosen, key=lambda key: -entries[key][-1].number)
        if words:
            texts = _searched_texts(self._table)

            def matches(key: int) -> bool:
                text = texts[rows[key]] if key in rows else ""
                for check in entries.get(key, ()):
                    text += f" {check.name} {check.by or ''} {check.note}".casefold()
                return all(word in text for word in words)

            keys = [key for key in keys if matches(key)]
            keys.sort(key=lambda key: self._name(key).casefold() != " ".join(words))
        return {"total": len(keys), "rows": [self._line(key) for key in keys[:limit]]}

    def progress(self) -> Json:
        """`hits` has the place from 1 of each positive among the checks."""
        history, figures = self._opinions.history, asdict(self._ranking.progress)
        results = [c.result for key, c in history.current.items() if key in self._ranking.rows]
        unchecked, result = len(self._ranking.order), self._ranking.result
        if figures["left"] and not (result.signal or figures["checked"] or result.aims.prior):
            figures |= {"left": None, "recall": None}  # They would be mostly assumed.
        if not unchecked:
            advice = "No unlabelled row is left to check."
        elif figures["can_stop"]:
            advice = (
                f"You can stop: very likely {target(figures)} of the positives or more are found."
            )
        else:
            advice = f"Keep going: it is too early to say that {target(figures)} are found."
        return {
            "checked": len(results),
            "hits": [place for place, result in enumerate(results, start=1) if result],
            "unchecked": unchecked,
            "disputed": len(self._opinions.disputed),
            "advice": advice,
            "can_stop": figures["can_stop"],
            "target": target(figures),
            "left": figures["left"] and count_in_words(figures["left"]),
            "recall": figures["recall"] and spoken(figures["recall"], ".0%"),
            "p_value": f"{figures['p_value']:.2g}",
            "is_behind": len(self._ranking.result.history.entries) < len(history.entries),
            "fault": self._live.fault,
        }

    def _name(self, key: int) -> str:
        if key in self._ranking.rows:
            return str(self._table.name_of(self._ranking.rows[key]))
        return self._opinions.entries[key][-1].name

    def _line(self, key: int) -> Json:
        row, standing = self._ranking.rows.get(key), self._opinions.history.current.get(key)
        label, start = None, "No longer in the table"
        if row is not None:
            start = shortened(_start_of(self._table, row))
            if standing is None:
                label = _LABELS.get(int(self._ranking.result.study.rows.labels[row]))
        name = self._name(key)
        return {
            "row": fingerprint(key),
            "name": f"Row {name}" if self._table.ids is None else name,
            "start": start,
            "label": label,
            "standing": standing and _entry(standing),
            "is_disputed": key in self._opinions.disputed,
        }


def _entry(check: Check) -> Json:
    return {name: getattr(check, name) for name in ("result", "by", "when", "note", "stands")}


def _cells(table: Dataset, row: int) -> dict[str, list[tuple[str, str]]]:
    """Each cell's column and text. A kept column is shown as typed, and only once."""
    texts, values = [], []
    for at, column in enumerate(table.schema.columns):
        if column.kind == "text":
            texts.append((column.name, _text(table, row, at)))
        elif column.kind == "set":
            values.append((column.name, _text(table, row, at).replace(TERM_SEPARATOR, "; ")))
        elif column.kind == "links":
            [count] = link_counts(table.values[row : row + 1, at], table.contents[at])
            values.append((column.name, f"{count:,}"))
        elif column.derivation and not column.is_gathered:
            continue  # A vector's numbers tell a reader nothing.
        elif column.kind == "sparse":
            entries = table.contents[at][places(table.values[row, at : at + 1])]
            pairs = zip(entries.indices.tolist(), entries.data.tolist(), strict=True)
            values += [(f"x{index}", f"{value:g}") for index, value in pairs]
        elif not column.source and column.name not in table.kept:
            values.append((column.name, cell(column, table.values[row, at])))
    shown = {name for name, _ in texts}
    kept = [(name, cells[row]) for name, cells in table.kept.items() if name not in shown]
    return {"texts": texts, "kept": kept, "values": values}


def _text(table: Dataset, row: int, column: int) -> str:
    place = places(table.values[row, column : column + 1])[0]
    return table.contents[column][place] if place >= 0 else ""


def _start_of(table: Dataset, row: int) -> str:
    """Enough to know the row again in a list."""
    cells = _cells(table, row)
    words = [text for _, text in cells["texts"] + cells["kept"] if text]
    return " · ".join(words or [f"{name} {text}" for name, text in cells["values"][:6]])


@lru_cache(maxsize=1)
def _searched_texts(table: Dataset) -> list[str]:
    """For each row: its name, kept cells, texts and categories, without case."""
    rows = range(len(table.values))
    columns = [[str(table.name_of(row)) for row in rows], *table.kept.values()]
    for at, column in enumerate(table.schema.columns):
        if column.has_strings:
            words, codes = table.contents[at], places(table.values[:, at])
        elif column.kind == "category":
            words = column.spellings or column.categories
            codes = np.nan_to_num(table.values[:, at], nan=-1).astype(np.intp)
        else:
            continue
        columns.append([words[code] if code >= 0 else "" for code in codes.tolist()])
    return [" ".join(cells).casefold() for cells in zip(*columns, strict=True)]
