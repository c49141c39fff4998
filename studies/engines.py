"""Run the manual's recipes for a Slurm job array and for Dask, and compare their results.

Run as root from the repository's top folder, with Debian's slurm-wlm and iproute2 installed:
python -m studies.engines

Slurm, Dask and PostgreSQL run inside a network namespace that has no route out.
"""

import getpass
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from studies.markdown import RESULTS, Row, markdown_table, write_result
from studies.namespaces import Host, network
from tests.postgres import Postgres
from tests.service import harness
from tests.service.harness import AUTOPU, fingerprint, recipe_from_the_manual, trials, wait_for

_SLURM = """ClusterName=autopu
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=all Nodes={host} Default=YES State=UP
"""


@contextmanager
def slurm(host: Host, folder: Path) -> Iterator[dict[str, str]]:
    """One node with two CPUs. Yields the variable that Slurm's commands need."""
    names = {"host": socket.gethostname().split(".")[0], "user": getpass.getuser()}
    (settings := folder / "slurm.conf").write_text(_SLURM.format(folder=folder, **names))
    # No control group is used. This only stops Slurm from looking for them.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "spool").mkdir()
    variables = {"SLURM_CONF": str(settings)}
    with ExitStack() as stack:
        for daemon in ("slurmctld", "slurmd"):
            log = stack.enter_context((folder / f"{daemon}.log").open("w"))
            started = subprocess.Popen(
                [*host.prefix, daemon, "-D"], env=os.environ | variables, stdout=log, stderr=log
            )
            stack.callback(started.wait)
            stack.callback(started.terminate)

        def is_ready() -> bool:
            command = [*host.prefix, "sinfo", "-h", "-o", "%t"]
            found = subprocess.run(command, env=os.environ | variables, capture_output=True)
            return found.stdout.strip() == b"idle"

        wait_for(is_ready, 20, pause=0.5)
        stack.callback(
            subprocess.run, [*host.prefix, "scancel", "--me"], env=os.environ | variables
        )
        yield variables


def on_slurm(host: Host, folder: Path, url: str) -> str:
    with slurm(host, folder) as variables:
        # The manual asks for more than this node has.
        recipe = re.sub(r"--array=\S+", "--array=1-2", recipe_from_the_manual("sbatch"))
        recipe = re.sub(r"--cpus-per-task=\d+", "--cpus-per-task=1", recipe)
        settings = os.environ | variables | {"AUTOPU_STORAGE": url}
        subprocess.run([*host.prefix, "sh", "-ec", recipe], cwd=folder, env=settings, check=True)
        queued = [*host.prefix, "squeue", "-h"]
        wait_for(lambda: not subprocess.check_output(queued, env=settings), 300, pause=0.5)
    said = [log.read_text() for log in folder.glob("slurm-*_*.out")]
    assert [text.count("Serving study") for text in said] == [1, 1], said
    assert all("1 trial at a time" in text for text in said), said
    return "an array of 2 jobs with 1 CPU each, then a job that exports"


def on_dask(host: Host, folder: Path, url: str) -> str:
    (script := folder / "on_dask.py").write_text(harness.dask_script())
    settings = os.environ | {"AUTOPU_STORAGE": url}
    subprocess.run([*host.prefix, sys.executable, script], env=settings, check=True)
    export = ["export", "--study", "cancer", "--out", folder / "results"]
    subprocess.run([*host.prefix, *AUTOPU, *export], env=settings, check=True)
    return "2 worker processes"


def on_one_worker(host: Host, folder: Path, url: str) -> str:
    for command in (["worker", "--until-idle"], ["export", "--out", str(folder / "results")]):
        subprocess.run([*host.prefix, *AUTOPU, *command, "--storage", url], check=True)
    return "`autopu worker --until-idle`"


def main() -> None:
    rows: list[Row] = []
    with ExitStack() as stack:
        host, _ = stack.enter_context(network(0))
        server = stack.enter_context(Postgres(prefix=host.prefix))
        for name, run in (("none", on_one_worker), ("Slurm", on_slurm), ("Dask", on_dask)):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            url = server.by_socket(inside := server.new_database())
            data = harness.table(rows=600, features=10)
            harness.submit(url, "cancer", data=data, preset="auto", population=None, trials=None)
            how, results = run(host, folder, inside), folder / "results"
            rows.append(
                {
                    "engine": name,
                    "workers": how,
                    "trials": json.loads((results / "summary.json").read_text())["trials"],
                    "hash of the trials": fingerprint(trials(url, "cancer")),
                    "hash of the shortlist": harness.file_hash(results / "shortlist.csv"),
                }
            )
    legend = "The preset `auto` on 600 rows, through PostgreSQL."
    command = "python -m studies.engines"
    write_result(RESULTS / "engines.md", "Slurm and Dask", command, markdown_table(rows), legend)
    hashes = {(row["hash of the trials"], row["hash of the shortlist"]) for row in rows}
    sys.exit(len(hashes) != 1)


if __name__ == "__main__":
    main()
