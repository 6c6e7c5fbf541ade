"""Fixtures for brokers and gateways, and an outbox on SQLite to feed them."""

import sqlite3
from contextlib import closing

import pytest
from gateway_servers import WebServer
from installed import PRESET
from processes import PATIENCE, tandem, wait_until


@pytest.fixture(scope="module")
def kafka():
    """A real broker where there is one, and librdkafka's mock cluster otherwise."""
    from broker_servers import Kafka, MockKafka  # its clients are slow to import

    if PRESET == "tsan":
        pytest.skip("ThreadSanitizer crashes in the C11 threads that librdkafka starts")
    is_real = PRESET != "asan" and (Kafka.home / "installed").exists()
    with Kafka() if is_real else MockKafka() as server:
        yield server


@pytest.fixture(scope="module")
def rabbitmq():
    from broker_servers import RabbitMQ

    if not RabbitMQ.home.exists():
        pytest.skip("RabbitMQ is not installed: ./dev test unpacks it where there is apt-get")
    with RabbitMQ() as server:
        yield server


@pytest.fixture
def gateway():
    with WebServer() as server:
        yield server


class FileOutbox:
    def __init__(self, path):
        self._path = path
        self.run = ["outbox", "run", "--db", f"sqlite:///{path}", "--poll", "10ms", "--lease", "3s"]
        tandem("outbox", "init", "--db", f"sqlite:///{path}")

    def add(self, *events, **columns):
        """Adds each (kind, target), with the same other columns, in one transaction."""
        names = ["kind", "target", *columns]
        sql = f"INSERT INTO tandem_outbox ({','.join(names)}) VALUES ({','.join('?' * len(names))})"
        with closing(sqlite3.connect(self._path, PATIENCE)) as database, database:
            database.executemany(sql, [(*event, *columns.values()) for event in events])

    def _select(self, columns, condition):
        with closing(sqlite3.connect(self._path, PATIENCE)) as database:
            sql = f"SELECT {columns} FROM tandem_outbox WHERE {condition} ORDER BY id"
            return database.execute(sql).fetchall()

    def unfinished(self):
        return [target for (target,) in self._select("target", "state NOT IN ('done', 'dead')")]

    def dead(self):
        """The error of each dead letter, by its target."""
        return dict(self._select("target, last_error", "state = 'dead'"))

    def drain(self):
        wait_until(lambda: not self.unfinished(), lambda: f"left: {self.unfinished()[:20]}")


@pytest.fixture
def file_outbox(tmp_path):
    return FileOutbox(tmp_path / "outbox.db")
