"""A paragraph for a paper's methods section, its references, and the counts for PRISMA."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.data.task import Label
from autopu_optuna.environment import versions
from autopu_optuna.inference.stopping import CONFIDENCE, SIGNIFICANCE
from autopu_optuna.learners.linear import SparseLinear
from autopu_optuna.learners.registry import describe
from autopu_optuna.report.advice import count_in_words, has_figures, is_unproven, target
from autopu_optuna.report.cells import spoken
from autopu_optuna.result import FitResult
from autopu_optuna.search.settings import OBJECTIVES, OPTUNAS_SAMPLERS
from autopu_optuna.tables.remarks import counted
from autopu_optuna.tables.row_keys import feature_hashes

Summary = dict[str, Any]

_REFERENCES = {
    "Akiba et al., 2019": "Akiba, T., Sano, S., Yanase, T., Ohta, T. and Koyama, M. (2019). "
    "Optuna: a next-generation hyperparameter optimization framework. KDD, 2623-2631.",
    "Callaghan and Müller-Hansen, 2020": "Callaghan, M. W. and Müller-Hansen, F. (2020). "
    "Statistical stopping criteria for automated screening in systematic reviews. Systematic "
    "Reviews 9, 273.",
    "Elkan and Noto, 2008": "Elkan, C. and Noto, K. (2008). Learning classifiers from only "
    "positive and unlabeled data. KDD, 213-220.",
    "Kiryo et al., 2017": "Kiryo, R., Niu, G., du Plessis, M. C. and Sugiyama, M. (2017). "
    "Positive-unlabeled learning with non-negative risk estimator. Advances in Neural Information "
    "Processing Systems 30.",
    "Mordelet and Vert, 2014": "Mordelet, F. and Vert, J.-P. (2014). A bagging SVM to learn from "
    "positive and unlabeled examples. Pattern Recognition Letters 37, 201-209.",
    "Page et al., 2021": "Page, M. J., McKenzie, J. E., Bossuyt, P. M. et al. (2021). The PRISMA "
    "2020 statement: an updated guideline for reporting systematic reviews. BMJ 372, n71.",
    "Saunders, 2023": "Saunders, J. D. (2023). Automated Machine Learning for Positive-Unlabelled "
    "Learning. PhD thesis, University of Kent.",
    "Saunders and Freitas, 2022": "Saunders, J. D. and Freitas, A. A. (2022). GA-Auto-PU: a "
    "genetic algorithm-based automated machine learning system for positive-unlabeled learning. "
    "GECCO Companion, 288-291.",
}
_SAMPLERS = {
    "ga": "a genetic algorithm (Saunders, 2023)",
    "ga-lexicographic": "a lexicographic genetic algorithm (Saunders and Freitas, 2022)",
    "bo": "Bayesian optimisation (Saunders, 2023)",
    "bo-ei": "Bayesian optimisation by expected improvement (Saunders, 2023)",
    "ebo": "evolutionary Bayesian optimisation (Saunders, 2023)",
    "random": "random search",
    "tpe": "a tree-structured Parzen estimator",
}
_FAMILIES = {
    "weighted": "classifiers of labelled against unlabelled rows",
    "bagging": "positive-unlabelled bagging (Mordelet and Vert, 2014)",
    "elkan_noto": "refits with weighted unlabelled rows (Elkan and Noto, 2008)",
    "nnpu": "networks with a non-negative risk (Kiryo et al., 2017)",
    "mixture": "Gaussian mixtures",
    "two_step": "two-step learning (Saunders and Freitas, 2022)",
    "linear": "logistic regression",
    "boosted": "boosted trees",
    "forest": "forests",
    "network": "neural networks",
}


def methods(result: FitResult, summary: Summary, size_limits: list[str]) -> Summary:
    """`methods` in `summary.json`. `size_limits` say what the search did with a large table."""
    counts = _prisma_counts(result) if result.checks else None
    sentences = [*_software(summary), *_data(result, summary)]
    if summary["trial_budget"]:
        sentences += [*_search(result, summary), *size_limits]
    sentences += [*_learners(result, summary), *_estimates(result, summary)]
    sentences += _checks(result, summary)
    if counts:
        sentences += _prisma_sentences(counts)
    if summary["exemptions"]:
        sentences.append(f"A rerun may differ, because {'; '.join(summary['exemptions'])}.")
    text = " ".join(sentences)
    cited = set(re.findall(r"\(([^()]+, \d{4})\)", text))
    references = [reference for key, reference in _REFERENCES.items() if key in cited]
    return {"text": text, "references": references, "prisma": counts}


def _software(summary: Summary) -> Iterator[str]:
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    yield (
        f"Rows were ranked by positive-unlabelled learning with autopu-optuna {summary['version']} "
        f"({libraries}) and the random seed {summary['settings']['seed']}."
    )


def _data(result: FitResult, summary: Summary) -> Iterator[str]:
    known = counted(summary["labelled"], "known positive")
    if negatives := int((result.labels == Label.NEGATIVE).sum()):
        known += f" and {counted(negatives, 'confirmed negative')}"
    yield (
        f"The table had {counted(summary['rows'], 'row')}, including {known}, and "
        f"{counted(summary['features'], 'feature')}."
    )
    columns = result.dataset.schema.columns
    gathered = Counter(c.derivation.file for c in columns if c.derivation and c.is_gathered)
    for file, count in gathered.items():
        yield f'Of those features, {count:,} summarised the records in "{file}".'
    for links in summary["links"]:
        yield f'One feature was the network of links in "{links["file"]}".'
    if changes := summary["changes"]:
        yield (
            "This table was an update of an earlier one, with "
            f"{counted(changes['rows_added']['count'], 'row')} added and "
            f"{changes['rows_gone']['count']:,} removed; the model described here is the latest."
        )


def _search(result: FitResult, summary: Summary) -> Iterator[str]:
    recipe, trials = result.search.recipe, summary["trials"]
    settings = recipe.settings
    ran = counted(trials, "trial")
    if trials < summary["trial_budget"]:
        ran += f" of a planned {summary['trial_budget']:,}"
    if summary["failed_trials"]:
        ran += f" ({summary['failed_trials']:,} failed)"
    yield (
        f'An Optuna search (Akiba et al., 2019) of the "{settings.space}" space of learners ran '
        f"{ran}, each scored in {FOLDS}-fold cross-validation by the "
        f"{OBJECTIVES[settings.objective]}."
    )
    sampler = f"Its sampler was {_SAMPLERS[settings.sampler]}"
    if settings.sampler in OPTUNAS_SAMPLERS:
        yield f"{sampler}."
    elif trials <= settings.population:
        yield f"{sampler}, but the search ended before any of its scores had guided a trial."
    else:
        yield f"{sampler}, with a starting population of {settings.population:,}."
    if recipe.start:
        yield "The search began with the best learners of an earlier one."
    if chosen := {**recipe.only, **recipe.sampler_options}:
        yield f"It was set to {'; '.join(f'{name} = {value}' for name, value in chosen.items())}."
    if recipe.plugins:
        yield f"These classifiers were added to it: {', '.join(recipe.plugins)}."
    if result.dataset.groups is not None:
        yield "Rows of the same group or case were kept in one fold."


def _learners(result: FitResult, summary: Summary) -> Iterator[str]:
    members = summary["members"]
    if not result.has_estimates:
        yield (
            "As in Auto-PU (Saunders and Freitas, 2022), one winning learner was refitted, and it "
            "scored the rows that it was fitted on. No number of hidden positives was estimated."
        )
    if len(members) > 1:
        families = Counter(member["params"].get("family", "two_step") for member in members)
        kinds = "; ".join(
            f"{_FAMILIES.get(name, name)}, {count}" for name, count in families.items()
        )
        yield f"The search gave a weighted ensemble of {len(members)} learners, by kind: {kinds}."
    elif members:
        yield f"The chosen learner was as follows. {describe(members[0]['params'])}"
    if (reranked := result.reranked) is None:
        return
    quick = "a linear support vector machine; similarity to the positives and to the top rows"
    predictors = (each for branch in reranked.branches for each in branch.predictors)
    if not all(isinstance(each, SparseLinear) for each in predictors):
        quick += "; extremely randomised trees"
    if summary["links"]:
        quick += "; a random walk along the links from the positives"
    fitted = "the labels and the checks" if result.checks else "the labels"
    if members:
        yield (
            f"That model had {reranked.say:.0%} of the weight in the ranking, and the rest went to "
            f"simple learners fitted on {fitted} ({quick})."
        )
    else:
        yield (
            f"With under {FOLDS} distinct known positives no search was run, and rows were ranked "
            f"by simple learners fitted on {fitted} ({quick})."
        )


def _estimates(result: FitResult, summary: Summary) -> Iterator[str]:
    if not result.has_estimates:
        return
    if is_unproven(summary):
        yield "There was too little evidence to tell whether the ranking beat chance."
    elif summary["signal"] is not None and summary["labelled"] > 1:  # One cannot be held out.
        yield (
            "The cross-validated AUC of known positives against the other rows was "
            f"{spoken(summary['auc'], '.2f')}."
        )
    yield f"Ranges are {summary['interval_level']:.0%} intervals."
    if not result.has_count:
        yield "The ranking showed no useful signal, so hidden positives were not counted."
        return
    if not has_figures(summary):
        yield "The ranking had not been shown to beat chance, so no count of positives is given."
        return
    aims, dataset = result.evidence.aims, result.dataset
    basis = "the ranks, labels and checks" if result.checks else "the ranks and labels"
    if aims.prior is not None:
        basis += f", given a share of positives of {aims.prior:g}"
    yield (
        f"By a Bayesian model of {basis}, the number of positives among the "
        f"{counted(summary['checks']['unchecked'], 'remaining row')} was "
        f"{count_in_words(summary['hidden_positives'])}."
    )
    causes = [] if dataset.bias is None else [f'"{name}"' for name in dataset.bias.schema.names]
    if dataset.times is not None:
        causes.append("a delay before labels arrive")
    apart = f", apart from the effect of {' and '.join(causes)}"
    apart = "" if result.evidence.exposure is None else apart
    if aims.random_labels:
        yield f"It assumed that the known positives were a random sample of all positives{apart}."
    else:
        yield (
            f"It assumed that the known positives were roughly a random sample of all{apart}, and "
            "its range allowed for obvious positives having been labelled first."
        )
    if aims.case_control:
        yield "The unlabelled rows were taken to be a separate background sample."
    if result.checks:
        yield "Checked rows were assumed to have been chosen by rank or at random."
    for name in result.marker_columns:
        yield f'The estimates left out the positives whose label the column "{name}" gave away.'


def _checks(result: FitResult, summary: Summary) -> Iterator[str]:
    progress, checks = summary["progress"], summary["checks"]
    if checks["rows_gone"]:
        yield f"Not counted here: {counted(checks['rows_gone'], 'checked row')} of earlier tables."
    if not checks["checked"]:
        yield "No row of this table had been checked, so no stopping rule applied."
        return
    yield (
        f"People checked {counted(checks['checked'], 'row')} and found "
        f"{counted(checks['positives'], 'positive')}."
    )
    if not checks["unchecked"]:
        yield "No row was left unchecked."
        return
    test = (
        f"hypergeometric test of a recall under {target(progress)} "
        "(Callaghan and Müller-Hansen, 2020)"
    )
    met = "met" if progress["can_stop"] else "not met"
    p_value = f"p = {progress['p_value']:.2g}"
    if progress["recall"]:
        yield (
            f"The stopping rule, a posterior probability of at least {CONFIDENCE:.0%} that recall "
            f"had reached {target(progress)}, was {met}. Recall, counting the known positives, was "
            f"estimated at {spoken(progress['recall'], '.0%')}, and the {test} gave {p_value}."
        )
    else:
        yield f"The stopping rule, p < {SIGNIFICANCE} in the {test}, was {met} ({p_value})."


def _prisma_counts(result: FitResult) -> dict[str, int]:
    """The known, the screened and the unscreened add up to `identified`. Copies are among them."""
    rows, included = len(result.labels), int(result.evidence.results.sum())
    return {
        "identified": rows,
        "known_positive": int((result.labels == Label.POSITIVE).sum()),
        "known_negative": int((result.labels == Label.NEGATIVE).sum()),
        "copies": rows - len(np.unique(feature_hashes(result.dataset))),
        "screened": len(result.checks),
        "excluded": len(result.checks) - included,
        "included": included,
        "not_screened": len(result.shortlist),
    }


def _prisma_sentences(counts: dict[str, int]) -> Iterator[str]:
    yield (
        "The counts for a PRISMA 2020 flow diagram (Page et al., 2021) were: records identified, "
        "{identified:,}; known beforehand to be relevant, {known_positive:,}, or irrelevant, "
        "{known_negative:,}; screened by people, {screened:,}, of which {excluded:,} excluded and "
        "{included:,} included; not screened, {not_screened:,}. Records that repeated another in "
        "every feature ({copies:,}) were not removed, and are in these counts."
    ).format(**counts)
    yield (
        "The software has no record of the sources searched, of records removed before the table "
        "was made, of duplicates that differ in any feature, or of any later full-text assessment "
        "and its reasons for exclusion."
    )
