"""The neural search's genes, as settings of the MLP classifier."""

import math
from collections.abc import Mapping
from typing import Any

from autopu_optuna.learners.training import Choice


def layer_widths(layers: int, formula: int, n_features: int) -> tuple[int, ...]:
    widths = []
    inputs = n_features
    for index in range(1, layers + 1):
        formulas = (
            n_features / 2 + 3,
            (n_features + math.sqrt(inputs)) / index,
            inputs / 2,
            2 * inputs / 3 + 1,
            math.sqrt(inputs),
        )
        inputs = max(1, math.floor(formulas[formula - 1] + 0.5))
        widths.append(inputs)
    return tuple(widths)


def network_choice(genes: Mapping[str, Any], phase: str, n_features: int) -> Choice:
    def gene(name: str) -> Any:
        return genes[f"{name}_{phase}"]

    params = {
        "hidden_layer_sizes": layer_widths(gene("layers"), gene("width_formula"), n_features),
        "activation": gene("activation"),
        "alpha": gene("alpha") if gene("l2") else 0.0,
        "learning_rate_init": gene("learning_rate"),
        "early_stopping": gene("early_stopping"),
        "n_iter_no_change": gene("patience"),
        "batch_size": gene("batch"),
        "max_iter": gene("epochs"),
        "tol": gene("tolerance"),
    }
    if gene("early_stopping"):
        params["validation_fraction"] = gene("validation_fraction")
    return Choice("mlp", params)
