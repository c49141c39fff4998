"""Named settings, each with its number of trials."""

from dataclasses import dataclass

from autopu_optuna.search.settings import Settings


@dataclass(frozen=True)
class Preset:
    settings: Settings
    trials: int


PRESETS = {
    "auto": Preset(Settings("ebo", "wide", "auc", "ensemble", population=32), 98),
    "ga-1": Preset(Settings("ga", "base"), 5050),
    "ga-2": Preset(Settings("ga", "extended"), 5050),
    "bo-1": Preset(Settings("bo", "base"), 151),
    "bo-2": Preset(Settings("bo", "extended"), 151),
    "ebo-1": Preset(Settings("ebo", "base"), 651),
    "ebo-2": Preset(Settings("ebo", "extended"), 651),
    "nas": Preset(Settings("ebo", "nas"), 651),
    "ga-paper": Preset(Settings("ga-lexicographic", "base", final_model="elite"), 5050),
}
# What `auto` means for a table that is not small and plain. `search.planning` sets its trials.
ENCODED_AUTO = Settings("ebo", "encoded", "auc", "stack", population=12)
