"""The list of commands."""

from typing import Annotated

import typer

from autopu_optuna import __version__
from autopu_optuna.cli import demo, evaluating, fitting, predicting, serving

app = typer.Typer(
    help="AutoML for positive-unlabelled tables: from a few known positives to a shortlist.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (
    demo.demo,
    fitting.fit,
    predicting.predict,
    fitting.submit,
    serving.worker,
    serving.status,
    fitting.export,
    serving.dashboard,
    evaluating.evaluate,
):
    app.command()(command)
