"""Kiryo et al. (2017): a network trained on the non-negative PU risk."""

from autopu_optuna.classifiers.mlp import MLP, fit_nnpu
from autopu_optuna.classifiers.spec import FitSize
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.learners.spec import Learned, LearnerSpec
from autopu_optuna.learners.training import Training
from autopu_optuna.learners.tuning import describe_classifier


def _fit(training: Training, params: Params) -> Learned:
    share, seed = params["nnpu_hidden_share"], training.seed_for("nnpu")
    settings = MLP.settings(params, FitSize(len(training.X), *training.X.shape))
    return Learned(
        training.defer(
            lambda: fit_nnpu(training.X, training.labelled, share, seed, **settings),
            ("nnpu", share, seed, settings),
        )
    )


def _describe(params: Params) -> str:
    return (
        f"{describe_classifier('mlp', params)} that allows for {params['nnpu_hidden_share']:.0%} "
        "of the unlabelled rows being positive (nnPU)"
    )


NNPU = LearnerSpec(
    _fit, _describe, (*MLP.genes, Gene("nnpu_hidden_share", Range(0.02, 0.5, log=True)))
)
