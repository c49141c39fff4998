"""With the data, a recipe determines every trial and the final model. A study stores its own."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from autopu_optuna.classifiers import CLASSIFIER_NAMES, classifier_spec
from autopu_optuna.data.sample import Sampling
from autopu_optuna.features.shape import Shape
from autopu_optuna.genes import OneOf, Params
from autopu_optuna.learners.registry import FAMILIES
from autopu_optuna.search.portfolio import BASELINE, ENCODED_BASELINE
from autopu_optuna.search.settings import OPTUNAS_SAMPLERS, Settings
from autopu_optuna.search.space import Space
from autopu_optuna.search.spaces import classifier_genes

TPE_START = 10  # Optuna's default.
# Parts without a spec of their own are at version 1 unless listed here. A change that alters a
# part's results raises its version, as in {"sampler ebo": 2}.
_RAISED_VERSIONS: dict[str, int] = {}
_OF_ENCODED_FAMILIES = ("extra_trees", "random_forest", "mlp", "hist_gradient_boosting")


@dataclass(frozen=True)
class Recipe:
    """
    Attributes
    ----------
    settings : The sampler, objective, final model, engine and seed.
    space : The genes as they are after any plugins and narrowing, and the portfolio.
    versions : The version of each part that it can use, such as "classifier svm".
    sampling : How much of a large table the search sees.
    sampler_options : Arguments of our sampler, such as its mutation rate.
    only : What the user narrowed each gene to.
    plugins : The `estimator` class and the `digest` of each added classifier, by its name.
    start : Another study's best params, which are tried before the portfolio.
    planned_start : The places in `start` of those that the portfolio had too.
    shape, final_sampling : Of the `encoded` space: the table's shape, and how much of the table
        the final model `stack` is fitted on.
    final_seconds : What that may cost, as predicted from the shape.
    """

    settings: Settings
    space: Space
    versions: Mapping[str, int]
    sampling: Sampling = field(default_factory=Sampling)
    sampler_options: Mapping[str, Any] = field(default_factory=dict)
    only: Mapping[str, str] = field(default_factory=dict)
    plugins: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    start: tuple[Params, ...] = ()
    planned_start: tuple[int, ...] = ()
    shape: Shape | None = None
    final_sampling: Sampling | None = None
    final_seconds: float | None = None

    @property
    def baseline(self) -> Params:
        """Class-weighted logistic regression, as this space has it."""
        if not self.settings.is_encoded:
            return BASELINE
        names = {"family", "linear_c", *(gene.name for gene in self.space.genes)}
        return {name: value for name, value in ENCODED_BASELINE.items() if name in names}

    @property
    def first_params(self) -> tuple[Params, ...]:
        """What the first trials are. Optuna's own samplers get no portfolio."""
        if self.settings.sampler in OPTUNAS_SAMPLERS:
            return self.start
        return (*self.start, *self.space.portfolio)[: self.settings.population]

    @property
    def planned(self) -> range:
        """The trials that no score helped to choose: the portfolio, or else the random start."""
        settings, first = self.settings, len(self.start)
        if len(self.first_params) > first:
            return range(first, len(self.first_params))
        random_start = TPE_START if settings.sampler == "tpe" else settings.population
        return range(first, min(random_start, settings.population))

    def to_json(self) -> str:
        fields = asdict(self) | {"space": self.space.to_json()}
        fields["shape"] = self.shape.to_json() if self.shape else None
        fields["planned_start"] = self.planned_start or None
        return json.dumps({name: value for name, value in fields.items() if value is not None})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Recipe":
        fields = json.loads(text)
        parts = {
            "settings": Settings(**fields["settings"]),
            "space": Space.from_json(fields["space"]),
            "sampling": Sampling(**fields["sampling"]),
            "start": tuple(fields["start"]),
            "planned_start": tuple(fields.get("planned_start", ())),
        }
        if "shape" in fields:
            parts["shape"] = Shape.from_json(fields["shape"])
        if "final_sampling" in fields:
            parts["final_sampling"] = Sampling(**fields["final_sampling"])
        return cls(**fields | parts)


def parts_of(settings: Settings, space: Space, plugins: Iterable[str] = ()) -> list[str]:
    """The names of the parts of this package that such a study's results depend on."""
    choices = {g.name: g.values.choices for g in space.genes if isinstance(g.values, OneOf)}
    named = {name for gene in classifier_genes(space.genes) for name in choices[gene.name]}
    return [
        "encoders" if settings.is_encoded else "preparation",
        f"sampler {settings.sampler}",
        f"objective {settings.objective}",
        f"final model {settings.final_model}",
        *(f"family {name}" for name in choices.get("family", ["two_step"])),
        *(f"classifier {name}" for name in sorted(named - set(plugins))),
        *(["classifier mlp"] if settings.space == "nas" else []),
        *(f"classifier {name}" for name in _OF_ENCODED_FAMILIES if settings.is_encoded),
    ]


def current_version(part: str) -> int | None:
    """None for a family or a classifier that this version of the package lacks."""
    kind, _, name = part.partition(" ")
    if kind == "family":
        return FAMILIES[name].version if name in FAMILIES else None
    if kind == "classifier":
        return classifier_spec(name).version if name in CLASSIFIER_NAMES else None
    return _RAISED_VERSIONS.get(part, 1)
