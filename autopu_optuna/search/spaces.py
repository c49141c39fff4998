"""The spaces by name. The published ones are fixed, and the others follow the registries."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from autopu_optuna.classifiers import CLASSIFIER_NAMES, classifier_spec
from autopu_optuna.classifiers.plugin import Plugin, Plugins
from autopu_optuna.errors import InputError
from autopu_optuna.genes import Gene, OneOf, Params, Range, merged, when, within
from autopu_optuna.learners.encoding import ENCODING_GENES
from autopu_optuna.learners.features import view_genes
from autopu_optuna.learners.nas_genes import network_genes
from autopu_optuna.learners.registry import FAMILIES
from autopu_optuna.learners.spec import LearnerSpec
from autopu_optuna.learners.two_step import one_of, two_step_genes
from autopu_optuna.search.portfolio import PORTFOLIO, learner
from autopu_optuna.search.space import Space

# Seeded searches depend on this order.
_PUBLISHED_CLASSIFIERS = one_of(
    *("gaussian_nb", "bernoulli_nb", "random_forest", "decision_tree", "mlp", "svm", "sgd"),
    *("logistic_regression", "knn", "deep_forest", "adaboost", "gradient_boosting", "lda"),
    *("extra_tree", "extra_trees", "bagging", "gaussian_process", "hist_gradient_boosting"),
)


def _of_families(families: Mapping[str, LearnerSpec]) -> tuple[Gene, ...]:
    classifiers = tuple(name for name in CLASSIFIER_NAMES if classifier_spec(name).in_auto)
    projected = [name for name, family in families.items() if family.always_projected]
    wrappers = [name for name, family in families.items() if family.takes_classifier]
    viewing = [name for name, family in families.items() if not family.encodes]
    compress, *views = view_genes([name for name in viewing if name not in projected], projected)
    genes = [
        Gene("family", OneOf(tuple(families))),
        compress if viewing == [*families] else replace(compress, when=when("family", *viewing)),
        *views,
        Gene("classifier", OneOf(classifiers), when("family", *wrappers)),
    ]
    for name in classifiers:
        genes += within(classifier_spec(name).genes, when("classifier", name))
    for name, family in families.items():
        genes += within(family.genes, when("family", name))
    return merged(genes)


SPACES: dict[str, Space] = {
    "base": Space(two_step_genes(_PUBLISHED_CLASSIFIERS, spies=False)),
    "extended": Space(two_step_genes(_PUBLISHED_CLASSIFIERS, spies=True)),
    "nas": Space(two_step_genes(network_genes, spies=False)),
    "wide": Space(_of_families({n: f for n, f in FAMILIES.items() if not f.encodes}), PORTFOLIO),
    # `recipes.planning` narrows it for a table, and gives it a portfolio.
    "encoded": Space((*_of_families(FAMILIES), *ENCODING_GENES)),
}


def classifier_genes(genes: Iterable[Gene]) -> list[Gene]:
    """Those whose values name classifiers."""
    return [gene for gene in genes if gene.name.partition("_")[0] == "classifier"]


def with_plugins(space: Space, plugins: Plugins) -> Space:
    """The plugins join the gene `classifier` or, in a published space, that of each phase."""
    if not plugins:
        return space
    hosts = [gene.name for gene in classifier_genes(space.genes)]
    hosts = ["classifier"] if "classifier" in hosts else hosts
    if not hosts:
        raise InputError("this space has no classifier to choose: add yours to another preset")
    genes = [
        replace(gene, values=OneOf((*gene.values.choices, *plugins)))
        if gene.name in hosts and isinstance(gene.values, OneOf)
        else gene
        for gene in space.genes
    ]
    for name, plugin in plugins.items():
        genes += within(plugin.genes, tuple({host: (name,)} for host in hosts))
    if hosts != ["classifier"]:
        return Space(tuple(genes))
    # Straight after the baseline, so that even a short search tries each.
    own = [learner("weighted", name, **first_params(plugin)) for name, plugin in plugins.items()]
    return Space(tuple(genes), (*space.portfolio[:1], *own, *space.portfolio[1:]))


def first_params(plugin: Plugin) -> Params:
    """For each gene, the estimator's own setting if the gene allows it, and else the middle."""
    settings, params = plugin.estimator.get_params(), {}
    for gene in plugin.genes:
        own, values = settings.get(gene.name.removeprefix(f"{plugin.name}.")), gene.values
        if not (isinstance(own, int | float | str | None) and values.holds(own)):
            own = values.at(0.5 if isinstance(values, Range) else 0)
        params[gene.name] = own
    return params
