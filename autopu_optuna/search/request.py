"""The search that a user asks for: a new study's recipe, or a way to find an old study's."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from autopu_optuna.classifiers.plugin import Plugins
from autopu_optuna.classifiers.spelling import spelled
from autopu_optuna.errors import InputError, option
from autopu_optuna.features.shape import ANY_SHAPE, Shape
from autopu_optuna.genes import Params
from autopu_optuna.inference.aims import Aims
from autopu_optuna.search.narrowing import allows, narrowed, wanted_values
from autopu_optuna.search.planning import (
    final_sampling,
    final_seconds,
    planned_space,
    planned_trials,
    search_sampling,
)
from autopu_optuna.search.portfolio import with_default_encoding
from autopu_optuna.search.presets import ENCODED_AUTO, PRESETS
from autopu_optuna.search.recipe import Recipe, current_version, parts_of
from autopu_optuna.search.settings import (
    MAX_TO_CHECK,
    MAX_TRIALS,
    TO_CHECK,
    Settings,
    non_defaults,
)
from autopu_optuna.search.spaces import SPACES, with_plugins
from autopu_optuna.validation import check_choice, seconds, whole_number

_MOST_STARTS, _MOST_STARTS_OF_AN_UPDATE = 10, 3
# On fewer positives, a search finds only luck, so `auto` stops after its portfolio.
_FEWEST_TO_SEARCH = 30


@dataclass(frozen=True)
class Request:
    """Where `trials` or `trial_timeout` is None, a resumed study keeps its own.

    `overrides` replace settings of the preset. `start` is another study's params, best first.
    `shape` is that of the table, once it is known.
    """

    preset: str
    overrides: Mapping[str, Any] = field(default_factory=dict)
    trials: int | None = None
    trial_timeout: float | None = None
    aims: Aims = field(default_factory=Aims)
    only: Mapping[str, Any] = field(default_factory=dict)
    plugins: Plugins = field(default_factory=dict)
    start: Sequence[Params] = ()
    sampler_options: Mapping[str, Any] = field(default_factory=dict)
    to_check: int = TO_CHECK
    shape: Shape | None = None

    @classmethod
    def of(
        cls,
        preset: str,
        *,
        trials: int | None = None,
        trial_timeout: float | None = None,
        aims: Aims | None = None,
        only: Mapping[str, Any] | None = None,
        plugins: Plugins | None = None,
        start: Sequence[Params] = (),
        sampler_options: Mapping[str, Any] | None = None,
        to_check: int = TO_CHECK,
        **overrides: Any,
    ) -> "Request":
        """Checks everything. An override of None is no override."""
        check_choice("preset", preset, PRESETS)
        request = cls(
            preset,
            {name: value for name, value in overrides.items() if value is not None},
            None if trials is None else whole_number("trials", trials, 1, MAX_TRIALS),
            None if trial_timeout is None else seconds("trial timeout", trial_timeout),
            aims or Aims(),
            {} if only is None else only,
            plugins or {},
            start,
            sampler_options or {},
            whole_number(option("to_check"), to_check, 0, MAX_TO_CHECK),
        )
        aims = replace(request.aims, target_recall=Aims.target_recall)
        if not request.recipe.settings.has_estimates and aims != Aims():
            raise InputError(
                "a goal, a prior, case-control data, random labels and what to check for need the "
                "ensemble as the final model: "
                "use the auto preset, or --final-model ensemble"
            )
        return request

    def with_seed(self, seed: int) -> "Request":
        return replace(self, overrides={**self.overrides, "seed": seed})

    def for_table(self, shape: Shape) -> "Request":
        return replace(self, shape=shape)

    def after(self, earlier: Recipe, best: Sequence[Params]) -> "Request":
        """As the next study of a project. It starts from the `best` params of the `earlier` one."""
        recipe = self.recipe
        if self.start or earlier.settings.space != recipe.settings.space:
            return self
        return replace(self, start=recipe.space.nearest(best[:_MOST_STARTS_OF_AN_UPDATE]))

    @property
    def can_skip_search(self) -> bool:
        """Whether the user asks for a ranking, and for no learners in particular."""
        return self.recipe.settings.has_estimates and not (self.only or self.plugins)

    @property
    def default_trials(self) -> int:
        recipe, shape = self.recipe, self.shape or ANY_SHAPE
        if self.preset_settings is ENCODED_AUTO:
            planned = planned_trials(recipe.space, shape, recipe.settings.population)
            return max(planned, len(recipe.first_params))
        if self.preset == "auto" and shape.positives < _FEWEST_TO_SEARCH and recipe.first_params:
            return len(recipe.first_params)
        return PRESETS[self.preset].trials

    @cached_property
    def preset_settings(self) -> Settings:
        """`auto` has one meaning for small, plain tables, and another for all others."""
        is_encoded = self.preset == "auto" and self._is_encoded()
        return ENCODED_AUTO if is_encoded else PRESETS[self.preset].settings

    def _is_encoded(self) -> bool:
        if "space" in self.overrides:
            return self.overrides["space"] == "encoded"
        if self.overrides.get("final_model") == "stack" or (self.shape and not self.shape.is_plain):
            return True
        wide, encoded = (with_plugins(SPACES[name], self.plugins) for name in ("wide", "encoded"))
        if self.start and not wide.nearest(self.start):
            return True
        return not allows(wide, self.only) and allows(encoded, self.only)

    @cached_property
    def recipe(self) -> Recipe:
        """For a new study."""
        settings = replace(self.preset_settings, **self.overrides)
        space = with_plugins(SPACES[settings.space], self.plugins)
        wanted, shape, others = wanted_values(space, self.only), self.shape or ANY_SHAPE, self.start
        # Half of the first batch stays for the portfolio and for chance.
        most = min(_MOST_STARTS, settings.population // 2)
        if settings.is_encoded:
            others = space.nearest(map(with_default_encoding, others))
            space = planned_space(space, shape, wanted, others[:most])
        elif wanted:
            space = narrowed(space, wanted)
        start = space.nearest(others)[:most]
        if self.start and not start:
            raise InputError(
                "no trial of the study to start from lies in this search's space: give it that "
                "study's preset and plugins, or narrow it less"
            )
        recipe = Recipe(
            settings,
            replace(space, portfolio=tuple(p for p in space.portfolio if p not in start)),
            {part: current_version(part) or 0 for part in parts_of(settings, space, self.plugins)},
            sampler_options=self.sampler_options,
            only={name: str(values) for name, values in sorted(wanted.items())},
            plugins={
                name: {"estimator": spelled(type(plugin.estimator)), "digest": plugin.digest}
                for name, plugin in self.plugins.items()
            },
            start=start,
            planned_start=tuple(at for at, each in enumerate(start) if each in space.portfolio),
        )
        if not settings.is_encoded:
            return recipe
        recipe = replace(recipe, shape=shape, sampling=search_sampling(shape))
        if settings.final_model != "stack":
            return recipe
        seconds_allowed = final_seconds(shape)
        return replace(recipe, final_sampling=final_sampling(shape), final_seconds=seconds_allowed)

    def identity(self) -> dict[str, Any]:
        """What names a study."""
        first = PRESETS[self.preset].settings
        given = {name: getattr(self.recipe.settings, name) for name in self.overrides}
        if given.get("final_model") == "stack":
            given["space"] = "encoded"
        extras = {name: getattr(self.recipe, name) for name in _EXTRAS}
        extras["start"] = bool(self.start)  # Not its params, which change as that study runs on.
        return non_defaults(replace(first, **given)) | {k: v for k, v in extras.items() if v}

    def differences(self, stored: Recipe, presets: Mapping[str, Settings]) -> list[str]:
        """Why a study with that recipe is not the one asked for. Empty if it is.

        `presets` has what preset names meant when the study was made.
        """
        meant = presets.get(self.preset, self.preset_settings)
        given = asdict(meant) | {n: getattr(self.recipe.settings, n) for n in self.overrides}
        if stored.settings == self.recipe.settings:
            given = asdict(stored.settings)
        pairs = {name: (getattr(stored.settings, name), value) for name, value in given.items()}
        pairs |= {name: (getattr(stored, name), getattr(self.recipe, name)) for name in _EXTRAS}
        found = [
            f"{name.replace('_', ' ')} (stored {_shown(old)}, given {_shown(new)})"
            for name, (old, new) in pairs.items()
            if old != new
        ]
        if self.start and not stored.start:
            found.append("its start (it began from no other study)")
        return found


_EXTRAS = ("only", "plugins", "sampler_options")


def _shown(value: Any) -> str:
    if not isinstance(value, Mapping):
        return str(value)
    if "digest" in value:
        return f"{value['estimator']} with settings {value['digest'][:6]}"
    return "; ".join(f"{name}={_shown(item)}" for name, item in value.items()) or "none"
