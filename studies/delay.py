"""A relay on loopback that makes a server seem further away."""

import multiprocessing
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def _pass_on(source: socket.socket, target: socket.socket, seconds: float) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(ConnectionError):  # One side has gone, and the relay ends with the benchmark.
        while content := source.recv(2**20):
            time.sleep(seconds)
            target.sendall(content)


def _relay(listener: socket.socket, address: tuple[str, int], round_trip: float) -> None:
    while True:
        client, server = listener.accept()[0], socket.create_connection(address)
        for ends in ((client, server), (server, client)):
            threading.Thread(target=_pass_on, args=(*ends, round_trip / 2), daemon=True).start()


@contextmanager
def delayed(host: str, port: int, round_trip: float) -> Iterator[int]:
    """Yields the port at which the server answers `round_trip` seconds later."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = (listener, (host, port), round_trip)
        relay = multiprocessing.get_context("fork").Process(target=_relay, args=arguments)
        relay.start()
        try:
            yield listener.getsockname()[1]
        finally:
            relay.kill()
            relay.join()
