"""`autopu predict`."""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from autopu_optuna.cli import display
from autopu_optuna.cli.options import PluginModules, grouped
from autopu_optuna.cli.table_options import Data, Gather, Join, Links, Reading
from autopu_optuna.errors import InputError

if TYPE_CHECKING:
    from autopu_optuna.classifiers.plugin import Plugins


@grouped
def predict(
    model: Annotated[Path, Argument(help="A model.autopu file, or the folder that holds it.")],
    data: Data,
    *,
    id: Annotated[
        str | None, Option(metavar="COL", help="The column that names rows. [default: the model's]")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column to the output. Repeatable.")
    ] = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add the values that raise each row's score.")
    ] = False,
    join: Join = None,
    gather: Gather = None,
    links: Links = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv or .xlsx file. [default: stdout]")
    ] = None,
    plugin: PluginModules = None,
    reading: Reading,
) -> None:
    """Score a table's rows with a saved model."""
    from autopu_optuna.ensemble.model_file import MODEL_FILE, load_model
    from autopu_optuna.ensemble.resources import Resources
    from autopu_optuna.report.predictions import Predictions
    from autopu_optuna.report.sheets import write_table
    from autopu_optuna.tables import read_rows, write_csv
    from autopu_optuna.tables.formats.content import NeedsWholeTable
    from autopu_optuna.tables.pieces import read_pieces
    from autopu_optuna.workers.runners import runner_count
    from autopu_optuna.written_files import latest_version

    if out and out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--out {out} is neither a .csv nor an .xlsx file: name one of those")
    if model.is_dir():
        model = latest_version(model / MODEL_FILE)
    loaded = load_model(model, _plugins(plugin) if plugin else {})
    sources = [data, *(join or ()), *(gather or ()), *(links or ())]
    inputs = [path for path in sources if os.path.exists(path)]
    if out and out.exists() and (out.is_dir() or any(map(out.samefile, inputs))):
        raise InputError(f"--out {out} is a folder or the input: name a file for the predictions")
    resources, options = Resources(runner_count("workers", -1)), reading.options()
    with tempfile.TemporaryDirectory() as folder:
        predictions = Predictions(Path(folder, "scored"))
        score = partial(predictions.score, loaded, resources=resources, with_reasons=reasons)
        try:
            if join or gather or links:
                raise NeedsWholeTable
            warnings = score(read_pieces(data, loaded.schema, options, id, keep or ()))
        except NeedsWholeTable:
            rows = read_rows(
                data,
                loaded.schema,
                reading=options,
                join=join or (),
                gather=gather or (),
                links=links or (),
                id_column=id,
                keep=keep or (),
            )
            warnings = score([rows])
        display.warn(warnings)
        if out:
            display.warn(write_table(out, predictions, [model, *sources]))
            return
        display.warn(write_csv(path := Path(folder, "predictions"), predictions))
        with path.open("rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)


def _plugins(modules: list[str]) -> "Plugins":
    from autopu_optuna.search.plugins import load_plugins  # It loads every learner, and numba.

    return load_plugins(modules)
