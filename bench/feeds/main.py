"""Measures the feeds on servers that flush each commit to disk. ./dev bench --feeds runs it."""

import argparse
import sys
from contextlib import closing

from any_database import DATABASES, is_installed
from groups import GROUPS, backlog, delay, memory
from redis_server import Redis
from rig import Rig

LOGGED = ("postgres", "mariadb", "mysql")
ROWS = [
    *((delay, "outbox", database) for database in DATABASES),
    *((delay, "capture", database) for database in LOGGED),
    *((backlog, "outbox", database) for database in DATABASES),
    (memory, "outbox", "postgres"),
    *((memory, "capture", database) for database in LOGGED),
]


def words_of(row):
    return {row[0].__name__, *row[1:]}


def choose_rows():
    parser = argparse.ArgumentParser(
        "./dev bench --feeds",
        description=__doc__,
        epilog="example: ./dev bench --feeds --only delay capture",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        choices=sorted(set().union(*map(words_of, ROWS))),
        metavar="WORD",
        help="the rows that have all these words, of: %(choices)s",
    )
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    options = parser.parse_args()
    rows = [row for row in ROWS if words_of(row) >= set(options.only)]
    if not rows:
        parser.error("no row has all of those words")
    return rows, options.check


def measure(rows):
    """Only one database runs at a time."""
    results = {}
    for name, kind in DATABASES.items():
        own = [row for row in rows if row[2] == name]
        if not own or not is_installed(name):
            continue
        with Redis() as redis, closing(kind(as_deployed=True)) as database:
            rig = Rig(database, redis)
            for row in own:
                print(f"measuring {row[0].__name__}: {row[1]} on {name}", file=sys.stderr)
                results[row] = row[0](rig, row[1])
    return results


def print_line(work, *cells):
    *figures, target = cells
    print(f"{work:30}{''.join(f'{figure:>16}' for figure in figures)}   {target}")


def main():
    rows, should_check = choose_rows()
    results = measure(rows)
    for group, heading in GROUPS.items():
        own = [row for row in rows if row[0] is group]
        if own:
            print()
            print_line(*heading, "Target")
        for row in own:
            (*figures, target), is_met = results.get(row, (["not installed"], True))
            print_line(f"{row[1]} on {row[2]}", *figures, target + ("" if is_met else "   MISSED"))
    sys.exit(should_check and not all(is_met for _, is_met in results.values()))


if __name__ == "__main__":
    main()
