"""The list of commands."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from autopu_optuna import __version__
from autopu_optuna.cli import demo, evaluating, fitting, predicting, reviewing, serving
from autopu_optuna.urls import without_urls


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # A usage error repeats the argument. Its class differs between versions of typer.
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = without_urls(message, sys.argv)
            raise


app = typer.Typer(
    cls=_Commands,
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
    reviewing.review,
    predicting.predict,
    fitting.submit,
    serving.worker,
    serving.status,
    fitting.export,
    serving.dashboard,
    evaluating.evaluate,
):
    app.command()(command)
