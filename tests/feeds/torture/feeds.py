"""The feeds under test, each as its servers and its workers."""

from contextlib import closing, contextmanager

from any_database import DATABASES, capture_command, is_installed
from processes import Worker, private_directory, wait_until
from torture.workload import RULES

FEEDS = {
    **{f"outbox-{name}": name for name in DATABASES},
    **{f"capture-{name}": name for name in DATABASES if name != "sqlite"},
    "relay-kafka": "postgres",
    "relay-rabbitmq": "postgres",
}

# The default times for taking over from the dead would be most of a run.
LEASE = ("--lease", "1s")
KAFKA_SESSION = "?session.timeout.ms=3000&heartbeat.interval.ms=500"


def broker_class(name):
    from broker_servers import Kafka, RabbitMQ  # their clients are slow to import

    return Kafka if name == "relay-kafka" else RabbitMQ


def is_available(name):
    if name.startswith("relay"):
        return broker_class(name).home.exists()
    return is_installed(FEEDS[name])


class Workers:
    """One that ends by itself fails the run, as does one that does not exit 0 on SIGTERM."""

    def __init__(self, commands):
        self._commands = commands
        self._running = [Worker(*command, "--listen", 0) for command in commands]
        self.logs = []

    def _restart(self, index):
        self.logs.append(self._running[index].log)
        self._running[index] = Worker(*self._commands[index], "--listen", 0)

    def check(self):
        for worker in self._running:
            assert worker.process.poll() is None, f"a worker has ended:\n{worker.log}"

    def all_logs(self):
        return self.logs + [worker.log for worker in self._running]

    @contextmanager
    def down(self, dice=None):
        """Kills one at random or, with no dice, all."""
        indexes = range(len(self._running))
        indexes = [dice.choice(indexes)] if dice else indexes
        for index in indexes:
            self._running[index].kill()
        yield
        for index in indexes:
            self._restart(index)

    @contextmanager
    def stopped(self):
        for worker in self._running:
            worker.wait_for_log("serving /healthz")
            worker.stop()
        yield
        for index in range(len(self._running)):
            self._restart(index)

    def close(self):
        for worker in self._running:
            if worker.process.poll() is None:
                worker.kill()


class Feed:
    """Starts its servers, and leaves them to `stack` to end."""

    def __init__(self, name, stack):
        self.name = name
        self.has_outbox = not name.startswith("capture")
        self.database = stack.enter_context(closing(DATABASES[FEEDS[name]]()))
        self.broker = stack.enter_context(broker_class(name)()) if "relay" in name else None
        self._directory = stack.enter_context(private_directory())
        if self.has_outbox:
            self.database.outbox.command("init")

    def commands(self, cache):
        """`cache` is the options that name it."""
        if not self.has_outbox:
            capture = [*capture_command(self.database, self._directory, RULES), *cache]
            return [capture] * (2 if self.name == "capture-postgres" else 1)
        outbox = ["outbox", "run", "--db", self.database.url, *LEASE]
        if not self.broker:
            return [[*outbox, *cache]] * 2
        self.broker.create("events")
        url = self.broker.url("events")
        source = url + KAFKA_SESSION if self.name == "relay-kafka" else url
        consume = ["consume", "--from", source, "--group", "shop", *cache]
        return [consume, *[[*outbox, "--relay", url]] * 2]

    def warm_up(self, workers, witness):
        """A capture's first start invalidates everything. A stop then saves its position."""
        if not self.has_outbox:
            witness.expect("t:widened")
        statements = ["BEGIN", "INSERT INTO changes VALUES (-1)"]
        if self.has_outbox:
            statements += ["INSERT INTO tandem_outbox (kind, target) VALUES ('key', 'change:-1')"]
        self.database.run(*statements, "COMMIT")
        witness.expect("k:change:-1")
        with workers.stopped():
            pass

    def check_drained(self):
        if self.has_outbox:
            wait_until(lambda: not self.database.outbox.count(), "rows are left in the outbox")
