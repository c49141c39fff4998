"""Hosts as network namespaces on a bridge of their own, with no route to anywhere else."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

_DROP_ALL = """table inet cut {
    chain arriving { type filter hook input priority 0; policy drop; }
    chain leaving { type filter hook output priority 0; policy drop; }
}"""


@dataclass(frozen=True)
class Host:
    name: str
    address: str

    @property
    def prefix(self) -> list[str]:
        """Runs a command on this host."""
        return ["ip", "netns", "exec", self.name]

    def ip(self, arguments: str) -> None:
        subprocess.run(["ip", "-n", self.name, *arguments.split()], check=True)

    def cut_off(self) -> None:
        """Drop every packet in silence, so that neither side learns of it."""
        subprocess.run([*self.prefix, "nft", "-f", "-"], input=_DROP_ALL, text=True, check=True)

    def reconnect(self) -> None:
        subprocess.run([*self.prefix, "nft", "delete", "table", "inet", "cut"], check=True)


@contextmanager
def network(clients: int) -> Iterator[tuple[Host, list[Host]]]:
    """A server and its clients. Needs root, iproute2 and nftables."""
    hosts = [Host(f"autopu-{os.getpid()}-{n}", f"192.0.2.{n + 1}") for n in range(clients + 1)]
    with ExitStack() as cleanup:
        for host in hosts:
            subprocess.run(["ip", "netns", "add", host.name], check=True)
            cleanup.callback(subprocess.run, ["ip", "netns", "delete", host.name], check=True)
            host.ip("link set lo up")
        server, *others = hosts
        server.ip("link add eth0 type bridge")
        for number, host in enumerate(others):
            server.ip(f"link add port{number} type veth peer name eth0 netns {host.name}")
            server.ip(f"link set port{number} master eth0 up")
        for host in hosts:
            host.ip(f"address add {host.address}/24 dev eth0")
            host.ip("link set eth0 up")
        yield server, others
