"""Options that several commands share, declared once in groups."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from autopu_optuna.errors import InputError
from autopu_optuna.inference.aims import CHECK_FOR, GOALS, TARGET_RECALL, Aims
from autopu_optuna.search.presets import PRESETS
from autopu_optuna.search.settings import CHOICES, TO_CHECK
from autopu_optuna.validation import seconds

if TYPE_CHECKING:
    from autopu_optuna.search.request import Request

_STORAGE = "A PostgreSQL or SQLite URL, or a fit's output folder."
Storage = Annotated[str, Option(envvar="AUTOPU_STORAGE", metavar="URL", help=_STORAGE)]
OptionalStorage = Annotated[
    str | None,
    Option(envvar="AUTOPU_STORAGE", metavar="URL", help=f"{_STORAGE} [default: OUT/study.db]"),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Workers = Annotated[int, Option(help="Trials to run at once; -1 is one for each core.")]
Seed = Annotated[int, Option(help="The same data, settings and seed give the same study.")]
Checked = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Ids with a result: a filled-in to_check.csv. Repeatable."),
]
Update = Annotated[
    bool,
    Option("--update", help="The table or its labels have changed: go on, with the checks so far."),
]
TargetRecall = Annotated[
    float, Option(metavar="R", help="The share of all positives to find before stopping.")
]
PluginModules = Annotated[
    list[str] | None,
    Option(metavar="MODULE", help="A module or .py file with a dict CLASSIFIERS. Repeatable."),
]


def _one_of(name: str) -> Any:
    return Option(help=f"In place of the preset's: {', '.join(CHOICES[name])}.")


@dataclass(frozen=True)
class SearchOptions:
    preset: Annotated[str, Option(help=f"One of {', '.join(PRESETS)}.")] = "auto"
    trials: Annotated[int | None, Option(help="The number of trials. [default: preset's]")] = None
    time_budget: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop the search in time for this.")
    ] = None
    seed: Seed = 0
    goal: Annotated[str, Option(help=f"What the threshold favours: {', '.join(GOALS)}.")] = "f1"
    prior: Annotated[float | None, Option(help="The share of positives, if it is known.")] = None
    case_control: Annotated[
        bool, Option("--case-control", help="The unlabelled rows are a background sample.")
    ] = False
    random_labels: Annotated[
        bool,
        Option("--random-labels", help="The known positives are a random sample: narrower ranges."),
    ] = False
    check_for: Annotated[
        str | None,
        Option(
            metavar="|".join(CHECK_FOR),
            help="What the proposed rows are for. [default: the count until it is pinned]",
        ),
    ] = None
    target_recall: TargetRecall = TARGET_RECALL
    to_check: Annotated[int, Option(metavar="N", help="Rows to propose for checking.")] = TO_CHECK
    sampler: Annotated[str | None, _one_of("sampler")] = None
    space: Annotated[str | None, _one_of("space")] = None
    objective: Annotated[str | None, _one_of("objective")] = None
    final_model: Annotated[str | None, _one_of("final_model")] = None
    engine: Annotated[str | None, _one_of("engine")] = None
    population: Annotated[
        int | None, Option(help="The size of the random start, and of a GA generation.")
    ] = None
    batch_size: Annotated[
        int | None, Option(help="Trials that bo, random and tpe propose at once. [default: 1]")
    ] = None
    trial_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Kill a slower trial. [default: 3600]")
    ] = None
    only: Annotated[
        list[str] | None,
        Option(metavar="GENE=A,B", help="Narrow the space; a number takes LOW:HIGH. Repeatable."),
    ] = None
    plugin: PluginModules = None
    start_from: Annotated[
        str | None, Option(metavar="STORAGE", help="Try this study's best trials first.")
    ] = None
    start_study: Annotated[
        str | None, Option(metavar="NAME", help="Needed if --start-from has several studies.")
    ] = None

    def budget(self) -> float | None:
        return None if self.time_budget is None else seconds("--time-budget", self.time_budget)

    def request(self) -> "Request":
        from autopu_optuna.project.project import best_params
        from autopu_optuna.search.narrowing import parse_only
        from autopu_optuna.search.plugins import load_plugins
        from autopu_optuna.search.request import Request

        given = asdict(self)
        aims = Aims(**{field.name: given.pop(field.name) for field in fields(Aims)})
        del given["time_budget"]
        source, name = given.pop("start_from"), given.pop("start_study")
        if name is not None and source is None:
            raise InputError("--start-study names a study of --start-from: give that too")
        given["only"] = parse_only(given["only"] or ())
        plugins = load_plugins(given.pop("plugin") or ())
        start = () if source is None else best_params(source, name)
        return Request.of(**given, aims=aims, plugins=plugins, start=start)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass argument of `command` as one option for each of its fields."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in own
        for parameter in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
