"""Servers and processes for the tests, all on loopback."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import redis

PATIENCE = 60


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


def never(*_):
    raise AssertionError("the loader ran")


class Server:
    """A Redis on a Unix socket of its own, so that no port can be someone else's."""

    def __init__(self, directory):
        path = Path(directory) / "redis"
        self.url = f"unix://{path}"
        self.process = subprocess.Popen(
            ["redis-server", "--port", "0", "--unixsocket", path, "--save", "", "--dir", directory],
            stdout=subprocess.DEVNULL,
        )
        self.client = redis.Redis(unix_socket_path=str(path))
        wait_for(self.is_up)

    def is_up(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    @contextmanager
    def stalled(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()


def python_command(source, *arguments):
    return [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]


def run(command, *, status=0, timeout=PATIENCE, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@contextmanager
def web_server(arguments, **variables):
    """Gives the port of a socket that the server inherits as `{fd}`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [sys.executable, "-m", *(a.format(fd=listener.fileno()) for a in arguments)],
            cwd=Path(__file__).parent,
            env=os.environ | variables,
            pass_fds=[listener.fileno()],
        )
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()
            assert process.wait(PATIENCE) in (0, -signal.SIGTERM)
