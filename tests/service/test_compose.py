"""docker-compose.yml, without a Docker engine."""

import json
import os
import subprocess
from contextlib import ExitStack

import pandas as pd
import pytest
import yaml

from tests.postgres import PASSWORD, programs
from tests.service.harness import AUTOPU, ROOT, arrays, fetch, process, wait_until_finished

SECRETS = {"POSTGRES_PASSWORD": PASSWORD, "AUTOPU_DASHBOARD_PASSWORD": "view"}


def configure(compose, secrets):
    options = ["--env-file", os.devnull, "--profile", "cli", "config"]
    return subprocess.run(
        [compose, *options], cwd=ROOT, env=secrets, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services(compose):
    done = configure(compose, SECRETS)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_password(compose, missing):
    done = configure(compose, SECRETS | {missing: ""})
    assert done.returncode != 0
    assert f"set {missing}" in done.stderr


def test_ports_are_on_loopback_and_workers_can_scale(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 2
    assert not {"ports", "container_name"} & services["worker"].keys()
    assert services["worker"]["depends_on"]["db"]["condition"] == "service_healthy"
    assert services["db"]["volumes"][0]["type"] == "volume"


def test_nothing_runs_as_root_and_the_build_has_its_files(services):
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines() if line]
    assert [line[1] for line in lines if line[0] == "USER"] == ["autopu"]
    assert {name: s["user"] for name, s in services.items() if "user" in s} == {"db": "postgres"}
    for source in (source for line in lines if line[0] == "COPY" for source in line[1:-1]):
        assert (ROOT / source).exists()
        assert f"!{source}" in (ROOT / ".dockerignore").read_text().splitlines()


def test_the_services_own_commands_run_a_study(services, postgres, postgres_url, tmp_path):
    # Only the addresses change: from the containers' network to this machine's loopback.
    local = {"0.0.0.0": "127.0.0.1", "8080": "0", "5432": str(postgres.port)}
    database = postgres_url.rpartition("@")[2]

    def run(name, *arguments):
        given = services[name]["environment"]
        storage = given["AUTOPU_STORAGE"].replace("db:5432/autopu", database)
        command = arguments or [local.get(word, word) for word in services[name]["command"]]
        environment = os.environ | given | {"AUTOPU_STORAGE": storage}
        return stack.enter_context(process([*AUTOPU, *command], env=environment, cwd=tmp_path))

    _, check, *options = services["db"]["healthcheck"]["test"]
    subprocess.run([programs() / check, *(local.get(word, word) for word in options)], check=True)
    X, labels = arrays()
    pd.DataFrame(X, columns=[*"abc"]).assign(known=labels).to_csv(tmp_path / "t.csv", index=False)
    with ExitStack() as stack:
        serving = [run("dashboard"), run("worker"), run("worker")]
        search = ["--preset", "ebo-1", "--population", "4", "--trials", "6"]
        assert (
            run("cli", "submit", "t.csv", "--label", "known", "--study", "s", *search).wait() == 0
        )
        wait_until_finished(postgres_url)
        study = serving[0].stdout.readline().strip() + "api/studies/1"
        assert fetch(study)[0] == 401
        shown = fetch(study, password="view")[1]
        assert [trial["state"] for trial in shown["trials"]] == ["Complete"] * 6
        assert "s3cr3t" not in json.dumps(shown)
        assert "s: finished, 6/6" in run("cli").stdout.read()
        for service in serving:
            service.terminate()
        assert [service.wait() for service in serving] == [0, 0, 0]
