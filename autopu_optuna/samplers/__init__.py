"""Optuna samplers for any single objective: a genetic algorithm and two surrogate searches."""

from autopu_optuna.samplers.base import BatchSampler
from autopu_optuna.samplers.bo import BOSampler
from autopu_optuna.samplers.ebo import EBOSampler
from autopu_optuna.samplers.ga import GASampler

__all__ = ["BOSampler", "BatchSampler", "EBOSampler", "GASampler"]
