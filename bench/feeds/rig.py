"""A database, a Redis and the workers between them, all with their default settings."""

import time
from contextlib import contextmanager, suppress

from any_database import capture_command
from processes import Worker, private_directory, tandem, wait_until

CACHE = "shop"
RULES = 'version: 1\nrules: [{table: items, invalidate: [{key: "item:{id}"}]}]'


class Rig:
    """The key of the row N of `items` is "item:N"."""

    def __init__(self, database, redis):
        self.database, self.redis = database, redis
        self._cache_options = ["--url", redis.url, "--name", CACHE]
        database.outbox.command("init")
        database.run("CREATE TABLE items (id int PRIMARY KEY, version int, name varchar(100))")

    def empty(self, table):
        is_sqlite = self.database.outbox.dialect == "sqlite"
        self.database.run(f"DELETE FROM {table}" if is_sqlite else f"TRUNCATE {table}")

    def fill_items(self, count):
        self.database.fill("items", "id, version, name", f"n, 0, '{'x' * 100}'", count)

    def fill_outbox(self, count):
        is_mysql = self.database.outbox.dialect == "mysql"
        target = "CONCAT('item:', n)" if is_mysql else "'item:' || n"
        self.database.fill("tandem_outbox", "kind, target", f"'key', {target}", count)

    @contextmanager
    def outbox_worker(self):
        with Worker(
            "outbox", "run", "--db", self.database.url, *self._cache_options, listen=True
        ) as worker:
            wait_until(lambda: delivered(worker) is not None, lambda: worker.log)
            yield worker

    @contextmanager
    def capture_worker(self):
        """Gives it once it has made the invalidation that a first start begins with."""
        with private_directory() as directory:
            command = [*capture_command(self.database, directory, RULES), *self._cache_options]
            with Worker(*command, listen=True) as worker:
                wait_until(lambda: delivered(worker), lambda: worker.log)
                yield worker
            wait_until(lambda: tandem(*command, "--drop", status=None).returncode == 0)


def delivered(worker):
    """None until it serves its metrics."""
    with suppress(OSError):
        return worker.metrics()["tandem_feeds_delivered_total"]


def await_delivered(worker, count):
    """Returns the time."""
    wait_until(lambda: delivered(worker) >= count, lambda: worker.log, patience=900)
    return time.perf_counter()
