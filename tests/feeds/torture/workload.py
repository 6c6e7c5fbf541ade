"""The transactions, and the processes that write them.

Transaction N inserts row N of `changes`, whose key "change:N" nothing else invalidates: so the
table says what committed, and each loss shows. It also updates a row of `items`, which readers
cache. An item is written a few times and then never again, so a stale value stays to be found."""

import multiprocessing
import random
import time
from contextlib import closing, contextmanager, suppress

import pymysql
from any_database import ERRORS, connect, query
from pymysql.constants.ER import DUP_ENTRY

WRITERS = 4
WRITES_PER_ITEM = 4
ROLLED_BACK, SLOW, VERY_SLOW = 0.1, 0.005, 0.0001
RULES = """
version: 1
rules:
  - {table: changes, fallback_tag: widened, invalidate: [{key: "change:{id}"}]}
  - table: items
    fallback_tag: widened
    invalidate: [{key: "item:{by_key}"}, {tag: "item:{by_tag}"}]
"""


def item_of(number):
    """No two writers share one, so a slow commit is overtaken rather than waited for."""
    return number // (WRITERS * WRITES_PER_ITEM) * WRITERS + number % WRITERS


def create_tables(database, transactions):
    database.run(
        "CREATE TABLE changes (id int PRIMARY KEY)",
        "CREATE TABLE items (id int PRIMARY KEY, by_key int, by_tag int, version int)",
    )
    database.log_old_rows("items")
    values = "n, CASE n % 3 WHEN 0 THEN NULL ELSE n END, CASE n % 3 WHEN 0 THEN n END, 0"
    database.fill("items", "id, by_key, by_tag, version", values, item_of(transactions) + WRITERS)


def add_to_outbox(connection, rows):
    """Returns false if the server chose an id that is taken, as MariaDB may just after a crash."""
    try:
        query(connection, f"INSERT INTO tandem_outbox (kind, target) VALUES {rows}")
    except pymysql.IntegrityError as error:
        code, message = error.args
        # MySQL names the key 'tandem_outbox.PRIMARY', and is not excused.
        if code != DUP_ENTRY or not message.endswith("for key 'PRIMARY'"):
            raise
        return False
    return True


def transact(connection, number, seed, has_outbox, progress):
    dice = random.Random(f"{seed}/{number}")
    item = item_of(number)
    query(connection, "BEGIN")
    query(connection, f"INSERT INTO changes VALUES ({number})")
    query(connection, f"UPDATE items SET version = version + 1 WHERE id = {item}")
    if has_outbox:
        rows = f"('key', 'change:{number}'), ('{'key' if item % 3 else 'tag'}', 'item:{item}')"
        if not add_to_outbox(connection, rows):
            progress.taken_ids[number % WRITERS] += 1
            query(connection, "ROLLBACK")
            return
    if (pace := dice.random()) < SLOW:
        time.sleep(1.5 if pace < VERY_SLOW else dice.uniform(0.005, 0.05))
    query(connection, "ROLLBACK" if dice.random() < ROLLED_BACK else "COMMIT")


class Progress:
    """Shared by the processes. It has no lock, which one that is killed could take with it."""

    def __init__(self):
        self.allowed = multiprocessing.RawValue("q", 0)
        self.next = multiprocessing.RawArray("q", range(WRITERS))
        self.is_busy = multiprocessing.RawArray("b", WRITERS)
        self.taken_ids = multiprocessing.RawArray("q", WRITERS)

    def begun(self):
        return sum(number // WRITERS for number in self.next)

    def is_at_rest(self):
        return min(self.next) >= self.allowed.value and not any(self.is_busy)


def write(index, progress, url, seed, has_outbox):
    """A transaction that an outage cuts short is not tried again."""
    while multiprocessing.parent_process().is_alive():
        with suppress(*ERRORS), closing(connect(url)) as connection:
            query(connection, "SELECT 1")
            while multiprocessing.parent_process().is_alive():
                number = progress.next[index]
                progress.is_busy[index] = number < progress.allowed.value
                if progress.is_busy[index]:
                    progress.next[index] += WRITERS
                    transact(connection, number, seed, has_outbox, progress)
                else:
                    time.sleep(0.02)
        time.sleep(0.05)


class Writers:
    def __init__(self, url, seed, has_outbox):
        self.progress = Progress()
        self._arguments = (self.progress, url, seed, has_outbox)
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__])
        self._processes = [self._start(index) for index in range(WRITERS)]

    def _start(self, index):
        process = self._context.Process(target=write, args=(index, *self._arguments))
        process.start()
        return process

    def check(self):
        assert all(process.is_alive() for process in self._processes), "a writer has failed"

    @contextmanager
    def down(self, dice):
        """Kills one, inside a transaction if any is."""
        self.check()
        busy = [index for index in range(WRITERS) if self.progress.is_busy[index]]
        index = dice.choice(busy or range(WRITERS))
        self._processes[index].kill()
        self._processes[index].join()
        yield
        self._processes[index] = self._start(index)

    def close(self):
        for process in self._processes:
            process.kill()
            process.join()
