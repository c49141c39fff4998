"""The `autopu` command: argument parsing and display only.

A command imports what it needs when it runs, so that `--help` loads no heavy library.
"""

import os
import sys

from autopu_optuna.errors import AutoPUError, InputError


def main() -> None:
    # Workers fill the cores, and idle BLAS threads in this process would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from autopu_optuna.cli import display
    from autopu_optuna.cli.app import app
    from autopu_optuna.cli.signals import interruptible

    display.escape_what_cannot_be_encoded()
    display.show_logs()
    try:
        with interruptible():
            app(prog_name="autopu")
    except AutoPUError as error:
        display.say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno is None:
            raise
        display.say(f"error: {error}")
        sys.exit(1)
