"""One face for the databases that can hold an outbox."""

import json
import sqlite3
from contextlib import closing, contextmanager

from processes import PATIENCE, tandem, wait_until


def numbers(count):
    """What follows FROM, in any dialect, for `n` to take each value from 0 to `count` - 1."""
    digits = " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10))
    places = range(len(str(count - 1)))
    number = " + ".join(f"t{i}.d * {10**i}" for i in places)
    tables = ", ".join(f"({digits}) AS t{i}" for i in places)
    return f"(SELECT {number} AS n FROM {tables}) AS numbers WHERE n < {count}"


class Outbox:
    """`connect()` gives a DB-API connection that does not commit by itself."""

    def __init__(self, dialect, url, connect, server=None):
        self.dialect = dialect
        self.url = url
        self.connect = connect
        self.server = server
        self._mark = "?" if dialect == "sqlite" else "%s"

    @classmethod
    def on_postgres(cls, database):
        return cls("postgres", database.url, database.connect, database.server)

    @classmethod
    def on_mysql(cls, server):
        return cls("mysql", server.url, lambda: server.connect(autocommit=False), server)

    @classmethod
    def on_sqlite(cls, path):
        return cls("sqlite", f"sqlite:///{path}", lambda: sqlite3.connect(path, timeout=PATIENCE))

    @contextmanager
    def transaction(self):
        """Gives a cursor, and commits unless there is an exception."""
        with closing(self.connect()) as connection:
            yield connection.cursor()
            connection.commit()

    def run(self, *statements):
        """Runs them in one transaction, and returns the rows of the last."""
        with self.transaction() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def insert(self, cursor, kind, target, **columns):
        columns = {"kind": kind, "target": target} | columns
        marks = ", ".join([self._mark] * len(columns))
        statement = f"INSERT INTO tandem_outbox ({', '.join(columns)}) VALUES ({marks})"
        cursor.execute(statement, list(columns.values()))

    def add(self, kind, target, **columns):
        with self.transaction() as cursor:
            self.insert(cursor, kind, target, **columns)

    def fill(self, count, kind="key"):
        """Adds rows for the targets 0 to `count` - 1, in one statement."""
        columns = f"(kind, target) SELECT '{kind}', n"
        self.run(f"INSERT INTO tandem_outbox {columns} FROM {numbers(count)}")

    def count(self, where="1 = 1"):
        return self.run(f"SELECT count(*) FROM tandem_outbox WHERE {where}")[0][0]

    def wait_for(self, count, where="1 = 1"):
        def explain():
            return self.run("SELECT id, kind, state, last_error FROM tandem_outbox LIMIT 20")

        wait_until(lambda: self.count(where) == count, explain)

    def command(self, subcommand, *arguments, **options):
        return tandem("outbox", subcommand, "--db", self.url, *arguments, **options)

    def status(self):
        return json.loads(self.command("status", "--json").stdout)

    def dead(self, *arguments):
        lines = self.command("dead", "--json", *arguments).stdout.splitlines()
        return [json.loads(line) for line in lines]
