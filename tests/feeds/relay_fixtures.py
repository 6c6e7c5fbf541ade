"""Fixtures for brokers and gateways, and an outbox on SQLite to feed them."""

import pytest
from gateway_servers import WebServer
from installed import PRESET
from outbox_databases import Outbox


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

    if PRESET == "tsan":
        pytest.skip("RabbitMQ is slow to start, so one sanitizer is enough")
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
        self._outbox = Outbox.on_sqlite(path)
        self._outbox.command("init")
        self.run = ["outbox", "run", "--db", self._outbox.url, "--poll", "10ms", "--lease", "3s"]
        self.wait_for = self._outbox.wait_for

    def add(self, *events, **columns):
        """Adds each (kind, target), with the same other columns, in one transaction."""
        with self._outbox.transaction() as cursor:
            for event in events:
                self._outbox.insert(cursor, *event, **columns)

    def unfinished(self):
        sql = "SELECT target FROM tandem_outbox WHERE state != 'dead' ORDER BY id"
        return [target for (target,) in self._outbox.run(sql)]

    def dead(self):
        """The error of each dead letter, by its target."""
        sql = "SELECT target, last_error FROM tandem_outbox WHERE state = 'dead' ORDER BY id"
        return dict(self._outbox.run(sql))

    def drain(self):
        self.wait_for(0, "state != 'dead'")


@pytest.fixture
def file_outbox(tmp_path):
    return FileOutbox(tmp_path / "outbox.db")
