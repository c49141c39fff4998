"""How many rows have no link, and whether the number of links alone explains the ranking."""

from typing import Any

import numpy as np

from autopu_optuna.features.links import link_counts
from autopu_optuna.metrics.scores import auc
from autopu_optuna.result import FitResult

_MOST_OF_THE_LEAD = 0.8  # Of the model's AUC over chance.
_FEWEST_POSITIVES = 5


def links_summary(result: FitResult) -> list[dict[str, Any]]:
    """An entry for each file of links. With too few positives to tell, its last two are None."""
    dataset, entries = result.dataset, []
    for at in dataset.schema.of_kind("links"):
        derivation = dataset.schema.columns[at].derivation
        counts = link_counts(dataset.values[:, at], dataset.contents[at])
        by_count = explains = None
        if dataset.labelled.sum() >= _FEWEST_POSITIVES:
            by_count = auc(dataset.labelled, counts.astype(np.float64))
            by_model = auc(dataset.labelled, result.scores)
            explains = abs(by_count - 0.5) >= _MOST_OF_THE_LEAD * (by_model - 0.5)
        entries.append(
            {
                "file": derivation and derivation.file,
                "rows_without_link": int((counts == 0).sum()),
                "auc_of_link_count": by_count,
                "link_count_explains": explains,
            }
        )
    return entries


def links_sentences(entries: list[dict[str, Any]]) -> list[str]:
    sentences = []
    for entry in entries:
        sentence = f"Rows without a link in {entry['file']!r}: {entry['rows_without_link']:,}."
        if entry["auc_of_link_count"] is not None:
            verdict = "explains" if entry["link_count_explains"] else "does not explain"
            sentence += (
                f" The number of links alone has an AUC of {entry['auc_of_link_count']:.2f}, so it "
                f"{verdict} the ranking."
            )
        sentences.append(sentence)
    return sentences
