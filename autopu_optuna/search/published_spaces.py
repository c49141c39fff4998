"""The published spaces of two-step learners: base, extended and neural."""

from collections.abc import Callable, Sequence

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from autopu_optuna.classifiers import CLASSIFIER_NAMES
from autopu_optuna.search.genes import FLAG, Gene, Space, when, within

_THRESHOLD = FloatDistribution(0.05, 0.5, step=0.05)
_RATES = CategoricalDistribution((1e-5, 1e-4, 1e-3, 1e-2, 1e-1))
_SPY_GENES = (
    Gene("spy_flag", FLAG),
    Gene("spy_rate", FloatDistribution(0.05, 0.35, step=0.05), when("spy_flag", True)),
    Gene("spy_tolerance", FloatDistribution(0.0, 0.1, step=0.01), when("spy_flag", True)),
)


def one_of(names: Sequence[str]) -> Callable[[str], list[Gene]]:
    return lambda phase: [Gene(f"classifier_{phase}", CategoricalDistribution(names))]


def _network(phase: str) -> list[Gene]:
    activations = CategoricalDistribution(("identity", "logistic", "tanh", "relu"))
    return [
        Gene(f"layers_{phase}", IntDistribution(1, 5)),
        Gene(f"width_formula_{phase}", CategoricalDistribution((1, 2, 3, 4, 5))),
        Gene(f"activation_{phase}", activations),
        Gene(f"l2_{phase}", FLAG),
        Gene(f"alpha_{phase}", _RATES, when(f"l2_{phase}", True)),
        Gene(f"learning_rate_{phase}", _RATES),
        Gene(f"early_stopping_{phase}", FLAG),
        Gene(f"patience_{phase}", IntDistribution(10, 30, step=5)),
        Gene(f"batch_{phase}", CategoricalDistribution((32, 64, 128, 256))),
        Gene(f"epochs_{phase}", CategoricalDistribution((50, 250, 500, 750, 1000))),
        Gene(f"tolerance_{phase}", CategoricalDistribution((1e-4, 5e-4, 1e-3))),
        Gene(
            f"validation_fraction_{phase}",
            FloatDistribution(0.1, 0.2, step=0.05),
            when(f"early_stopping_{phase}", True),
        ),
    ]


def two_step_genes(classifier: Callable[[str], list[Gene]], *, spies: bool) -> list[Gene]:
    """`classifier` gives the genes that choose a phase's classifier."""
    return [
        Gene("iteration_count_1a", IntDistribution(1, 10)),
        *(_SPY_GENES if spies else ()),
        Gene("threshold_1a", _THRESHOLD, lambda genes: not genes.get("spy_flag")),
        *classifier("1a"),
        Gene("flag_1b", FLAG),
        *within([Gene("threshold_1b", _THRESHOLD), *classifier("1b")], when("flag_1b", True)),
        *classifier("2"),
    ]


BASE = Space(two_step_genes(one_of(CLASSIFIER_NAMES), spies=False))
EXTENDED = Space(two_step_genes(one_of(CLASSIFIER_NAMES), spies=True))
NAS = Space(two_step_genes(_network, spies=False))
