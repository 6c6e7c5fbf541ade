"""What watches a run: the channel for each event, and readers for the values that are cached."""

import logging
import random
import threading
import time
import uuid
from collections import Counter
from contextlib import closing, contextmanager, suppress

from any_database import ERRORS, connect, query
from processes import wait_until
from redis_server import Listener
from torture.workload import WRITERS, item_of

from tandemcache import Cache

logging.getLogger("tandemcache").setLevel(logging.CRITICAL)


class Witness(Listener):
    """Hears each invalidation that Redis acknowledges."""

    @contextmanager
    def redis_down(self):
        """A Redis that is killed may have acknowledged what it has not yet published. So first it
        stops taking writes, which then wait unacknowledged, and this hears the rest."""
        echo = uuid.uuid4().hex.encode()
        with self._server.client.pipeline(transaction=True) as both:
            both.publish(self._own_channel, echo).client_pause(3_600_000, all=False).execute()
        wait_until(lambda: self._echo == echo, "the witness is deaf")
        with self._server.down():
            yield


class Watcher:
    """A thread that calls step() with a connection to the database, across its outages."""

    def __init__(self, url):
        self._url = url
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        while not self._is_closing:
            with suppress(*ERRORS), closing(connect(self._url)) as connection:
                while not self._is_closing:
                    self.step(connection)
            time.sleep(0.05)

    def check(self):
        assert self._thread.is_alive(), f"the {type(self).__name__} has failed"

    def close(self):
        self._is_closing = True
        self._thread.join()


class Auditor(Watcher):
    """Looks for each change in the database as soon as it is invalidated. One that is not there is
    `early`: it is yet to commit, hidden from readers, or rolled back."""

    def __init__(self, url, witness):
        self.invalidated, self.early, self.counts = set(), set(), Counter()
        self._heard = witness.heard
        self._audited = 0
        super().__init__(url)

    def step(self, connection):
        names = [name for name, _ in self._heard[self._audited : self._audited + 5000]]
        numbers = [int(name.split(":")[2]) for name in names if name.startswith("k:change:")]
        if new := set(numbers) - self.invalidated:
            statement = f"SELECT id FROM changes WHERE id IN ({','.join(map(str, new))})"
            self.early |= new - {number for (number,) in query(connection, statement)}
            self.invalidated |= new
        self.counts.update(repeats=len(numbers) - len(new))
        self.counts.update(widenings=names.count("t:widened"), clears=names.count("r"))
        self._audited += len(names)
        time.sleep(0.005 if names else 0.015)

    def catch_up(self):
        count = len(self._heard)
        wait_until(lambda: self.check() or self._audited >= count, "the auditor is stuck")


class Reader(Watcher):
    """Reads the items that are being written, through a cache of its own whose values never expire
    within a run. Some of its loads are slow, so that a commit overtakes them."""

    def __init__(self, url, redis_url, progress):
        self.cache = Cache("shop", redis_url, ttl=86400, local_ttl=86400)
        self._progress = progress
        self._dice = random.Random()
        self._begun = 0
        super().__init__(url)

    def step(self, connection):
        def load():
            ((version,),) = query(connection, f"SELECT version FROM items WHERE id = {item}")
            if self._dice.random() < 0.05:
                time.sleep(0.02)
            return version

        latest = self._progress.next[self._dice.randrange(WRITERS)] - WRITERS
        item = item_of(max(latest, 0))
        self.cache.get_or_load(f"item:{item}", load, tags=[f"item:{item}", "widened"])
        before, self._begun = self._begun, self._progress.begun()
        time.sleep(0.002 if self._begun > before else 0.02)

    def cached(self, items):
        """The version that a read of each would give, from L1 or from Redis, if it is cached."""
        found = self.cache.get_many([f"item:{item}" for item in items])
        return {int(key.split(":")[1]): version for key, version in found.items()}

    def close(self):
        super().close()
        self.cache.close()
