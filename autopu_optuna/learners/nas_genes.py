"""The neural search's genes, as settings of the MLP classifier."""

import math
from typing import Any

from autopu_optuna.genes import FLAG, Gene, OneOf, Params, Range, when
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


def network_choice(params: Params, phase: str, n_features: int) -> Choice:
    def gene(name: str) -> Any:
        return params[f"{name}_{phase}"]

    settings = {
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
        settings["validation_fraction"] = gene("validation_fraction")
    return Choice("mlp", settings)


def network_genes(phase: str) -> list[Gene]:
    rates = OneOf((1e-5, 1e-4, 1e-3, 1e-2, 1e-1))
    return [
        Gene(f"layers_{phase}", Range(1, 5, whole=True)),
        Gene(f"width_formula_{phase}", OneOf((1, 2, 3, 4, 5))),
        Gene(f"activation_{phase}", OneOf(("identity", "logistic", "tanh", "relu"))),
        Gene(f"l2_{phase}", FLAG),
        Gene(f"alpha_{phase}", rates, when(f"l2_{phase}", True)),
        Gene(f"learning_rate_{phase}", rates),
        Gene(f"early_stopping_{phase}", FLAG),
        Gene(f"patience_{phase}", Range(10, 30, step=5, whole=True)),
        Gene(f"batch_{phase}", OneOf((32, 64, 128, 256))),
        Gene(f"epochs_{phase}", OneOf((50, 250, 500, 750, 1000))),
        Gene(f"tolerance_{phase}", OneOf((1e-4, 5e-4, 1e-3))),
        Gene(
            f"validation_fraction_{phase}",
            Range(0.1, 0.2, step=0.05),
            when(f"early_stopping_{phase}", True),
        ),
    ]
