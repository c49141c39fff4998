"""A learner's configuration as one sentence."""

from autopu_optuna.learners.configuration import Configuration

# What is not named here is spelled as its gene is, so a new classifier or family needs no entry.
_CLASSIFIERS = {
    "gaussian_nb": "Gaussian naive Bayes",
    "bernoulli_nb": "Bernoulli naive Bayes",
    "random_forest": "a random forest",
    "decision_tree": "a decision tree",
    "mlp": "a neural network",
    "svm": "a support vector machine",
    "sgd": "a linear model fitted by gradient descent",
    "knn": "a nearest-neighbour vote",
    "deep_forest": "a cascade of forests",
    "adaboost": "AdaBoost",
    "lda": "linear discriminant analysis",
    "extra_tree": "one randomised tree",
    "extra_trees": "a forest of randomised trees",
    "bagging": "a bag of decision trees",
    "gaussian_process": "a Gaussian process",
    "hist_gradient_boosting": "histogram gradient boosting",
}
_SETTINGS = {
    "logistic_c": "C = {:.2g}",
    "logistic_l1": "lasso",
    "lda_shrinkage": "shrinkage {:.2g}",
    "svm_c": "C = {:.2g}",
    "knn_reach": "reach {:.2g}",
    "boosting_depth": "depth {}",
    "leaf_rows": "leaf size {}",
    "network_width": "{} units",
    "network_alpha": "penalty {:.2g}",
}
_FAMILIES = {
    "weighted": "{model} that sets the known positives against all unlabelled rows",
    "bagging": "{model}, averaged over fits against small random samples of the unlabelled rows",
    "elkan_noto": "{model}, refitted with each unlabelled row counted as positive by its chance "
    "of being one (Elkan-Noto)",
    "nnpu": "{model} that allows for {nnpu_hidden_share:.0%} of the unlabelled rows being "
    "positive (nnPU)",
    "mixture": "a Gaussian mixture (clusters in each class: {clusters}) in which an unlabelled "
    "row may belong to either class",
}


def describe(genes: Configuration) -> str:
    family = genes.get("family", "two_step")
    if family == "two_step":
        text = _two_step(genes)
    else:
        form = _FAMILIES.get(family, f"a learner of the {family} family")
        text = form.format(model=_tuned(genes), **genes)
    if views := _views(genes):
        text += f"; it sees {views}"
    return f"{text[0].upper()}{text[1:]}."


def _name(classifier: str) -> str:
    return _CLASSIFIERS.get(classifier, classifier.replace("_", " "))


def _tuned(genes: Configuration) -> str:
    name = _name(genes.get("classifier", "mlp"))
    settings = [form.format(genes[gene]) for gene, form in _SETTINGS.items() if genes.get(gene)]
    return f"{name} ({', '.join(settings)})" if settings else name


def _phase(genes: Configuration, phase: str) -> str:
    if f"classifier_{phase}" in genes:
        return _name(genes[f"classifier_{phase}"])
    return f"a {genes[f'layers_{phase}']}-layer {genes[f'activation_{phase}']} network"


def _two_step(genes: Configuration) -> str:
    rule = (
        f"judged by {genes['spy_rate']:.0%} of the positives planted as spies"
        if genes.get("spy_flag")
        else f"those scoring under {genes['threshold_1a']:.2g}"
    )
    parts = genes["iteration_count_1a"]
    rule += f", in {parts} batches" if parts > 1 else ""
    more = f"{_phase(genes, '1b')} adds more, " if genes["flag_1b"] else ""
    return (
        f"two steps: {_phase(genes, '1a')} picks out likely negatives ({rule}), {more}"
        f"then {_phase(genes, '2')} learns the known positives against them"
    )


def _views(genes: Configuration) -> str:
    compressed = " with extreme values drawn in" if genes.get("compress") else ""
    if genes.get("features") == "selected":
        return f"the most telling {genes['selected_share']:.0%} of the features{compressed}"
    if "components" in genes:
        return f"up to {genes['components']} principal components of the features{compressed}"
    return compressed and f"the features{compressed}"
