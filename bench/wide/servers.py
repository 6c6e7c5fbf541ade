"""Other ways to reach Redis, all on loopback. Each gives a URL, and ends what it started."""

import contextlib
import os
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from probes import HERE

import redis

HOST = "127.0.0.1"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} stayed false")
        time.sleep(0.02)


def free_ports(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [str(each.getsockname()[1]) for each in held]


@contextlib.contextmanager
def server(*arguments: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as directory, Path(directory, "log").open("w") as log:
        command = ["redis-server", "--bind", HOST, "--save", "", *arguments]
        with subprocess.Popen(command, cwd=directory, stdout=log) as process:
            try:
                wait_until(lambda: "Ready to accept" in Path(log.name).read_text())
                yield
            finally:
                process.kill()


@contextlib.contextmanager
def tls() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as made:
        subprocess.run([HERE.parents[1] / "tests/deploy/certificates.sh", made], check=True)
        os.environ["SSL_CERT_FILE"] = f"{made}/ca.crt"
        [port] = free_ports(1)
        with server(
            *("--port", "0", "--tls-port", port, "--tls-auth-clients", "no"),
            *("--tls-cert-file", f"{made}/loopback.crt", "--tls-key-file", f"{made}/loopback.key"),
        ):
            yield f"rediss://{HOST}:{port}"


@contextlib.contextmanager
def cluster() -> Iterator[str]:
    """Three primaries."""
    ports = free_ports(6)
    with contextlib.ExitStack() as stack:
        for port, bus in zip(ports[:3], ports[3:], strict=True):
            stack.enter_context(
                server("--port", port, "--cluster-enabled", "yes", "--cluster-port", bus)
            )
        nodes = [redis.Redis(HOST, int(port)) for port in ports[:3]]
        for i, node in enumerate(nodes):
            node.execute_command(
                "CLUSTER", "ADDSLOTSRANGE", 16384 * i // 3, 16384 * (i + 1) // 3 - 1
            )
            node.execute_command("CLUSTER", "MEET", HOST, ports[0], ports[3])
        wait_until(lambda: all(b"state:ok" in n.execute_command("CLUSTER", "INFO") for n in nodes))
        yield f"redis://{HOST}:{ports[0]}"


def pump(source: socket.socket, sink: socket.socket, delay: float) -> None:
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            time.sleep(delay)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def delayed(url: str) -> Iterator[str]:
    """Requests wait for a millisecond."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((HOST, int(url.rpartition(":")[2]))) as far:
                replies = threading.Thread(target=pump, args=(far, self.request, 0))
                replies.start()
                pump(self.request, far, 0.001)
                replies.join()

    socketserver.ThreadingTCPServer.request_queue_size = 128
    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"redis://{HOST}:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()
