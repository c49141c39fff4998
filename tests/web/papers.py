"""A made-up literature review, and a client that speaks as the review page does."""

import json
import random
import tempfile
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from autopu_optuna.project.project import Project
from autopu_optuna.project.reviewing import Review
from autopu_optuna.search.request import Request
from autopu_optuna.storage.location import locate
from autopu_optuna.tables import read_dataset
from autopu_optuna.web.guard import guarded_server
from autopu_optuna.web.review import review_app
from autopu_optuna.workers.submission import Submission

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
_RELEVANT = [("Exercise", "depression"), ("Walking", "low mood"), ("Yoga", "depression")]
_TREATMENTS = ["Statins", "Vitamin D", "Aspirin", "Exercise", "Acupuncture", "Metformin", "Zinc"]
_CONDITIONS = ["back pain", "migraine", "asthma", "hypertension", "insomnia", "eczema", "gout"]
_PEOPLE = ["older adults", "students", "new mothers", "shift workers", "adolescents", "veterans"]
_DESIGNS = ["a randomised trial", "a cohort study", "a pilot study", "a crossover trial"]


def papers(rows=200):
    """Every fifth paper is relevant, and three are known: too few to need a search."""
    draw, lines = random.Random(0), []
    for row in range(rows):
        treatment, condition = draw.choice(_TREATMENTS), draw.choice(_CONDITIONS)
        if row % 5 == 0:
            treatment, condition = draw.choice(_RELEVANT)
        people, design = draw.choice(_PEOPLE), draw.choice(_DESIGNS)
        abstract = (
            f"Little is known of how {treatment.lower()} affects {condition} in {people}. In "
            f"{design}, we followed {draw.randint(40, 900)} participants at {draw.randint(2, 9)} "
            f"clinics for {draw.randint(6, 52)} weeks, and compared them with usual care. Symptoms "
            f"of {condition} fell by {draw.randint(3, 40)}%, and few people dropped out. Larger "
            "studies should test whether the effect lasts."
        )
        lines.append(
            {
                "id": f"P{row:03}",
                "title": f"{treatment} for {condition} in {people}: {design}",
                "abstract": abstract + (f" {MARKUP}" if row == 7 else ""),
                "year": draw.randint(2005, 2024),
                "journal": MARKUP if row == 7 else draw.choice(["Made-up Trials", "Mock Medicine"]),
                "known": int(row in (0, 10, 20)),
            }
        )
    return pd.DataFrame(lines)


def submit(storage, table, update=False):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder, "papers.csv"), index=False)
        roles = {"id_column": "id", "keep": ["journal"], "text": ["title", "abstract"]}
        dataset = read_dataset(file, label="known", **roles)
    submission = Submission("papers", dataset, Request.of("auto"), update=update)
    Project.submit(locate(storage), submission)


@contextmanager
def serving(storage, name=None, port=0, **options):
    """The address of an app in this process."""
    with (
        Review(locate(storage), **options) as review,
        guarded_server(review_app(review, name), "127.0.0.1", port, None, writable=True) as server,
    ):
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server.url
        finally:
            server.shutdown()
            thread.join()


def fetch(url, body=None, **headers):
    """The status and the content. `body` is sent as JSON, unless it is bytes."""
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"} | headers)
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.load(response) if is_json else response.read().decode()


class Client:
    def __init__(self, url, name, page=None):
        self.url, self.name, self.serial = url, name, 0
        self.own = {"project": self.get("project")["project"], "page": page or name}

    def get(self, path):
        status, content = fetch(f"{self.url}/api/{path}")
        assert status == 200, content
        return content

    def post(self, path, body):
        status, content = fetch(f"{self.url}/api/{path}", self.own | body)
        assert status == 200, content
        return content

    def next(self, **wanted):
        return self.post("next", wanted)

    def find(self, name):
        return self.get(f"row?row={self.get(f'search?query={name}')['rows'][0]['row']}")

    def decision(self, row, result, **more):
        self.serial += 1
        said = {"row": row["row"], "seen": row["seen"], "result": result, "by": self.name}
        return self.own | said | {"serial": self.serial} | more

    def check(self, row, result, **more):
        return self.post("check", self.decision(row, result, **more))
