"""Studies, workers and processes, for the tests and the scripts in studies/."""

import base64
import hashlib
import json
import math
import re
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from autopu_optuna.project.project import Project
from autopu_optuna.search.request import Request
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import locate
from autopu_optuna.storage.study import Study
from autopu_optuna.tables import Dataset
from autopu_optuna.web.dashboard import dashboard_server
from autopu_optuna.workers.runners import Pool
from autopu_optuna.workers.status import describe
from autopu_optuna.workers.submission import Submission
from autopu_optuna.workers.worker import Worker
from tests.service.objectives import cheap, no_warm_up

ROOT = Path(__file__).parents[2]
AUTOPU = [sys.executable, "-m", "autopu_optuna"]


def arrays(rows=60, features=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    positive = X[:, 0] + 0.5 * rng.normal(size=rows) > 0
    return X, (positive & (np.arange(rows) % 3 > 0)).astype(int)


def table(**shape):
    return Dataset.from_arrays(*arrays(**shape))


def submit(url, name="s", *, data=None, time_budget=None, preset="ga-1", **options):
    request = Request.of(preset, **{"population": 6, "trials": 12} | options)
    with Database(locate(url), create=True) as database:
        Project.submit(
            database, Submission(name, data or table(), request, time_budget=time_budget)
        )


def submit_many(url, names, *, preset="ga-1", **options):
    request, data = Request.of(preset, **{"population": 6, "trials": 12} | options), table()
    with Database(locate(url), create=True) as database:
        for name in names:
            Project.submit(database, Submission(str(name), data, request))


@contextmanager
def opened(url, name="s"):
    with Database(locate(url)) as database:
        yield Study(database, name)


def trials(url, name="s"):
    with opened(url, name) as study:
        return study.trials()


def status(url, name="s"):
    with opened(url, name) as study:
        return describe(study)


def fingerprint(stored):
    rows = [(trial.number, sorted(trial.params.items()), trial.value) for trial in stored]
    return hashlib.sha256(repr(rows).encode()).hexdigest()[:12]


def file_hash(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def recipe_from_the_manual(word):
    """The block of code in the manual that has this word."""
    blocks = re.findall(
        r"^```\w+\n(.*?)^```", (ROOT / "docs/guides/cluster.md").read_text(), re.M | re.S
    )
    [block] = [block for block in blocks if word in block]
    return block


def dask_script():
    """The manual's recipe, on a cluster of two processes that listens on loopback."""
    cluster = "n_workers=2, threads_per_worker=1, host='127.0.0.1', dashboard_address=None"
    recipe = recipe_from_the_manual("distributed")
    recipe, found = re.subn(r"Client\(.*\) as", f"Client({cluster}) as", recipe)
    assert found == 1
    return "if __name__ == '__main__':\n" + textwrap.indent(recipe, "    ")


def work(
    url, name="s", *, objective=cheap, fold_objective=None, runners=1, stop=lambda: False, **options
):
    """Be a worker, of every study if `name` is None."""
    options["fold_objective"] = fold_objective
    with (
        Pool(runners, warm_up=no_warm_up) as pool,
        Database(locate(url), patience=math.inf) as database,
    ):
        study = None if name is None else Study(database, name)
        Worker(database, pool, study, objective=objective, **options).run(stop)


@contextmanager
def working(url, name="s", *, count=1, **options):
    """Workers on threads, each with its own connection and runner. Yields their futures."""
    stop = threading.Event()
    with ThreadPoolExecutor(count) as threads:
        futures = [
            threads.submit(work, url, name, stop=stop.is_set, **options) for _ in range(count)
        ]
        try:
            yield futures
        finally:
            stop.set()
        for future in futures:
            future.result()


def work_together(url, name="s", *, count, **options):
    with working(url, name, count=count, **options) as futures:
        for future in futures:
            future.result()


def wait_for(condition, seconds=200, pause=0.03):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)
    return result


def wait_until_finished(url, name="s", seconds=200):
    with opened(url, name) as study:
        wait_for(lambda: describe(study)["state"] == "finished", seconds, pause=0.1)


@contextmanager
def process(command, **options):
    """A process that does not outlive the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([str(part) for part in command], **pipes | options) as started:
        try:
            yield started
        finally:
            started.kill()


@contextmanager
def dashboard(url, password=None, *, writable=False):
    """Yields the address of a dashboard on a thread."""
    with Database(locate(url)) as database:
        server = dashboard_server(database, "127.0.0.1", 0, password, writable=writable)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


def fetch(address, method="GET", password=None, **headers):
    """The status and the JSON, if any, of an answer. None where nothing listens."""
    parts = urlsplit(address)
    if password is not None:
        headers["Authorization"] = "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
    with closing(HTTPConnection(parts.netloc, timeout=120)) as connection:
        try:
            connection.request(method, address.partition(parts.netloc)[2], headers=headers)
        except ConnectionRefusedError:
            return None
        answer = connection.getresponse()
        body, is_json = answer.read(), "json" in answer.getheader("Content-Type", "")
        return answer.status, json.loads(body) if is_json and body else None
