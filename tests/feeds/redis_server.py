"""A private Redis, and a record of what a cache's channel says: see docs/wire.md."""

import re
import threading
import time
import uuid
from contextlib import suppress

from installed import Server
from processes import wait_until
from redis.backoff import NoBackoff
from redis.retry import Retry

import redis

ATTRIBUTE = re.compile(rb"\+[A-Za-z](\d{1,4}):")


class Redis(Server):
    """On a Unix socket, so that no port can be someone else's. A restart empties it."""

    def __init__(self):
        super().__init__()
        self._inner = self.directory / "inner"
        self._outer = self.directory / "redis"
        self.url = f"unix://{self._outer}"
        self.client = redis.Redis(unix_socket_path=str(self._inner), retry=Retry(NoBackoff(), 0))
        self.listeners = []
        self.start()

    def start(self):
        """Listeners subscribe again before `url` leads anywhere, so they miss nothing."""
        command = ["redis-server", "--port", 0, "--unixsocket", self._inner, "--save", ""]
        command += ["--client-output-buffer-limit", "pubsub 0 0 0"]
        self.run(command)
        self.wait_for(self._answers)
        for listener in self.listeners:
            listener.subscribe()
        self._outer.symlink_to(self._inner)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def kill(self):
        self._outer.unlink(missing_ok=True)
        super().kill()
        self.client.connection_pool.disconnect()

    def restart(self):
        self.kill()
        self.start()


def name_in(message):
    """What follows a message's version and attributes."""
    at = 1
    while attribute := ATTRIBUTE.match(message, at):
        at = attribute.end() + int(attribute[1])
    return message[at:].decode(errors="surrogateescape")


class Listener:
    """Collects names such as "k:user:1", "k/5/lists:page:1", "t:team:8", "n/5/lists" and "r".

    One invalidation may be announced twice, before and after it deletes."""

    def __init__(self, server, cache_name):
        self.heard = []  # of (name, time.monotonic())
        self._server = server
        self._channel = f"{cache_name}:@bus:0"
        self._own_channel = f"listener:{uuid.uuid4().hex}"
        self._names = set()
        self._echo = None
        server.listeners.append(self)
        self.subscribe()

    def subscribe(self):
        connection = self._server.client.connection_pool.make_connection()
        connection.send_command("SUBSCRIBE", self._channel, self._own_channel)
        for _ in range(2):
            connection.read_response(push_request=True)
        self._thread = threading.Thread(target=self._listen, args=[connection], daemon=True)
        self._thread.start()

    def _listen(self, connection):
        with suppress(redis.ConnectionError):
            while self._echo != b"end":
                if not connection.can_read(timeout=1):
                    continue
                _, channel, message = connection.read_response(push_request=True)
                if channel.decode() == self._own_channel:
                    self._echo = message
                elif (name := name_in(message))[0] in "ktnra":
                    self.heard.append((name, time.monotonic()))
                    self._names.add(name)
        connection.disconnect()

    def names(self):
        """The set of all that has been published since the last take(). Redis must be up."""
        echo = uuid.uuid4().hex.encode()
        self._server.client.publish(self._own_channel, echo)
        wait_until(lambda: self._echo == echo, "the listener is deaf")
        return self._names.copy()

    def expect(self, *names):
        """Waits until each has been heard, and returns names()."""
        wanted = set(names)
        wait_until(
            lambda: wanted <= self._names,
            lambda: f"never heard {sorted(wanted - self._names)[:20]}, only {self.heard[-20:]}",
        )
        return self.names()

    def take(self, *names):
        """expect(), and then forgets what it returns. A second announcement may yet follow."""
        taken = self.expect(*names)
        self._names -= taken
        return taken

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.listeners.remove(self)
        with suppress(redis.ConnectionError):
            self._server.client.publish(self._own_channel, "end")
        self._thread.join()
