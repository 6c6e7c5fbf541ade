"""One face for the four databases and their feeds, for the torture test and the benchmarks."""

import os
import select
import signal
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pymysql
from mysql_servers import MariaDB, MySQL
from outbox_databases import Outbox, numbers
from postgres_server import Postgres
from processes import PATIENCE, private_directory

ERRORS = (psycopg.OperationalError, pymysql.OperationalError, pymysql.InterfaceError)
DURABLE_BINLOG = ("--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1")


def connect(url):
    """A DB-API connection that commits each statement outside BEGIN and COMMIT."""
    parts = urlsplit(url)
    if parts.scheme == "postgresql":
        return psycopg.connect(url, hostaddr="", autocommit=True, prepare_threshold=None)
    if parts.scheme == "sqlite":
        return sqlite3.connect(url.removeprefix("sqlite:///"), PATIENCE, isolation_level=None)
    login = {"user": parts.username, "database": parts.path[1:], "ssl_disabled": True}
    return pymysql.connect(host=parts.hostname, port=parts.port, autocommit=True, **login)


def query(connection, statement):
    cursor = connection.cursor()
    cursor.execute(statement)
    return cursor.fetchall() if cursor.description else []


class Database:
    """Has `url` and `outbox`. With `as_deployed` it flushes to disk as a real one does. Otherwise
    it is quicker, and its commits outlast only the end of its processes."""

    url: str

    def run(self, *statements):
        """Returns the rows of the last."""
        with closing(connect(self.url)) as connection:
            return [query(connection, statement) for statement in statements][-1]

    def fill(self, table, columns, values, count):
        """Inserts `values`, in which `n` goes from 0 to `count` - 1, as one transaction."""
        rows = f"SELECT {values} FROM {numbers(count)} ORDER BY numbers.n"
        self.run(f"INSERT INTO {table} ({columns}) {rows}")

    def log_old_rows(self, table):
        """Makes the log show each column of a row that is updated."""


class OnPostgres(Database):
    def __init__(self, as_deployed=False):
        settings = {"fsync": "on", "shared_buffers": "128MB"} if as_deployed else {}
        self.server = Postgres(autovacuum="on", max_prepared_transactions=0, **settings)
        self.outbox = Outbox.on_postgres(self.server.admin)
        self.url = self.outbox.url

    def close(self):
        self.server.__exit__()

    def log_old_rows(self, table):
        self.run(f"ALTER TABLE {table} REPLICA IDENTITY FULL")

    @contextmanager
    def down(self):
        """Each backend has a session of its own, and so is not killed with its parent."""
        parent = self.server.process
        parent.send_signal(signal.SIGSTOP)
        os.waitpid(parent.pid, os.WUNTRACED)
        listed = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text()
        children = [os.pidfd_open(int(pid)) for pid in listed.split()]
        for child in children:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(child, signal.SIGKILL)
        for child in children:
            select.select([child], [], [], PATIENCE)
            os.close(child)
        parent.kill()
        parent.wait()
        try:
            yield
        finally:
            self.server.start()

    @contextmanager
    def hiding_commits(self):
        """They are logged, and then wait for a synchronous standby that does not exist."""
        self.server.configure(synchronous_standby_names="absent")
        try:
            yield
        finally:
            self.server.configure(synchronous_standby_names=None)

    def count_hidden(self):
        return len(self.run("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))


class OnBinlog(Database):
    kind: type
    semisync: str

    def __init__(self, as_deployed=False):
        kind = self.kind
        if as_deployed:
            kind = type(kind.__name__, (kind,), {"tuning": ("--binlog-format=ROW",)})
        # With less, a capture invalidates everything after each crash.
        self.server = kind(*DURABLE_BINLOG)
        self.outbox = Outbox.on_mysql(self.server)
        self.url = self.outbox.url

    def close(self):
        self.server.__exit__()

    def down(self):
        return self.server.down()

    @contextmanager
    def hiding_commits(self):
        """They are logged, and then wait for a semi-synchronous replica that does not exist."""
        settings = ("wait_point = AFTER_SYNC", "timeout = 3600000", "enabled = ON")
        self.run(*(f"SET GLOBAL {self.semisync}_{setting}" for setting in settings))
        try:
            yield
        finally:
            self.run(f"SET GLOBAL {self.semisync}_enabled = OFF")

    def count_hidden(self):
        return int(self.run(f"SHOW STATUS LIKE '{self.semisync}_wait_sessions'")[0][1])


class OnMariaDB(OnBinlog):
    kind = MariaDB
    semisync = "rpl_semi_sync_master"


class OnMySQL(OnBinlog):
    kind = MySQL
    semisync = "rpl_semi_sync_source"

    def __init__(self, as_deployed=False):
        super().__init__(as_deployed)
        self.run(f"INSTALL PLUGIN {self.semisync} SONAME 'semisync_source.so'")


class OnSQLite(Database):
    def __init__(self, as_deployed=False):
        self._directory = private_directory(in_memory=not as_deployed)
        self.outbox = Outbox.on_sqlite(f"{self._directory.name}/shop.db")
        self.url = self.outbox.url
        self.run("PRAGMA journal_mode = WAL")

    def close(self):
        self._directory.cleanup()


DATABASES = {"postgres": OnPostgres, "mariadb": OnMariaDB, "mysql": OnMySQL, "sqlite": OnSQLite}


def is_installed(name):
    """./dev gets MySQL only where there is micromamba."""
    return name != "mysql" or Path(MySQL.program).exists()


def capture_command(database, directory, rules):
    """The arguments of a capture, but for its cache. Its files go in `directory`."""
    path = Path(directory) / "rules.yaml"
    path.write_text(rules)
    command = ["capture", "--db", database.url, "--rules", path]
    if isinstance(database, OnBinlog):
        command += ["--position-file", path.with_name("position")]
    return command
