"""Runs `tandem capture` on a test's PostgreSQL database."""

import textwrap

import pytest
from installed import PRESET
from processes import wait_until

USERS = """
    CREATE TABLE users (id int PRIMARY KEY, team_id int, name text);
    ALTER TABLE users REPLICA IDENTITY FULL;
    INSERT INTO users VALUES (1, 8, 'Ada');
"""
USER_RULES = """
    - table: users
      invalidate:
        - {key: "user:{id}", fallback_tag: users}
        - {tag: "team:{team_id}", fallback_tag: teams}
"""
WHOLE_TABLE = ("t:users", "t:teams")

NO_THREADS = pytest.mark.skipif(PRESET == "tsan", reason="the tests of faults cover its threads")


class Capture:
    """Adds the table `beacon` to the rules. A row in it shows how far the capture has got."""

    def __init__(self, database, bus, start, cache_options, directory):
        self.database = database
        self.bus = bus
        self._start = start
        self._cache_options = cache_options
        self._path = directory / "rules.yaml"
        self._beacons = 0
        database.run("CREATE TABLE IF NOT EXISTS beacon (id int PRIMARY KEY)")
        self.set_rules(USER_RULES)

    def set_rules(self, rules):
        beacon = '- {table: beacon, invalidate: [{key: "beacon:{id}", fallback_tag: beacon}]}'
        self._path.write_text(f"version: 1\nrules:\n{beacon}\n{textwrap.dedent(rules)}")

    def arguments(self, *options, url=None):
        source = ["--db", url or self.database.url, "--rules", self._path]
        return ["capture", *source, *self._cache_options, *options]

    def launch(self, *options, url=None, **worker_options):
        return self._start(*self.arguments(*options, url=url), **worker_options)

    def start(self, *options, **worker_options):
        """Returns once it follows the log, having forgotten all that it invalidated by then."""
        worker = self.launch(*options, **worker_options)
        worker.wait_for_log("following")
        wait_until(self.state, lambda: worker.log)
        self.heard()
        return worker

    def heard(self):
        """All that was invalidated since the last call, up to a commit that is made now."""
        for _ in range(2):  # the second follows the last announcement of the first one's batch
            self._beacons += 1
            self.database.run("INSERT INTO beacon VALUES (%s)", [self._beacons])
            self.bus.expect(f"k:beacon:{self._beacons}")
        return {name for name in self.bus.take() if not name.startswith("k:beacon:")}

    def after(self, statement):
        self.database.run(statement)
        return self.heard()

    def state(self):
        return self.database.one(
            "SELECT obj_description(oid, 'pg_publication') FROM pg_publication"
        )

    def slot(self, column):
        where = "WHERE database = current_database()"
        return self.database.one(f"SELECT {column} FROM pg_replication_slots {where}")

    def has_saved(self, position):
        return self.slot(f"confirmed_flush_lsn >= '{position}'")

    def position(self):
        return self.database.one("SELECT pg_current_wal_flush_lsn()::text")


@pytest.fixture
def capture(pg, bus, start, cache_options, tmp_path):
    pg.run(USERS)
    return Capture(pg, bus, start, cache_options, tmp_path)
