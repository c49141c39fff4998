"""Real processes that start at once, as they are forked from one that has the package loaded."""

import itertools
import multiprocessing
import os
import signal
import sys

import sqlalchemy as sa

from autopu_optuna import Project
from autopu_optuna.cli import main

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.project.preloaded"])


def started(function, *arguments):
    process = CONTEXT.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def exit_status(process):
    process.join()
    return process.exitcode


def is_killed(moment, function, *arguments):
    """Run `function`, with a SIGKILL at that moment from 0. False if it ended before then."""
    status = exit_status(started(_run_until, moment, function, *arguments))
    assert status in (0, -signal.SIGKILL)
    return status != 0


def _run_until(moment, function, *arguments):
    """Each statement that the storage has run is a moment, from the first that changes it."""
    moments, has_written = itertools.count(), False

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def count(connection, cursor, statement, *_):
        nonlocal has_written
        has_written |= statement.startswith(("INSERT", "UPDATE", "DELETE"))
        if has_written and next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    function(*arguments)


def autopu(arguments):
    sys.argv = ["autopu", *map(str, arguments)]
    main()


def record(storage, results):
    project = Project(storage)
    project.record(results, by="kim")
    len(project.checks)  # Its statements are moments after the commit.


def record_one_by_one(storage, results, by, barrier):
    project = Project(storage)
    for name, result in results.items():
        barrier.wait(60)
        project.record({name: result}, by=by)
