"""Checks that a feed invalidates every committed change, and none before its commit, while its
writers, workers, Redis, database and broker are killed. ./dev torture --feeds runs it."""

import argparse
import secrets
import sys

from torture.feeds import FEEDS, is_available
from torture.trial import run_trial

EPILOG = f"""feeds:
  {" ".join(FEEDS)}

A seed fixes the transactions and the order of the faults, though not their timing.
It exits with 0 if every check held, and 1 otherwise.

example:
  ./dev torture --feeds --only capture-postgres --transactions 10000 --seed 7"""


def parse_options():
    parser = argparse.ArgumentParser(
        "./dev torture --feeds",
        description=__doc__,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=FEEDS, metavar="FEED", help="default: all that are installed")
    add("--transactions", type=int, default=100_000, help="for each feed (default: %(default)s)")
    add("--seed", type=int, default=secrets.randbelow(10**9), help="default: a new one")
    add("--verbose", action="store_true", help="name each fault as it strikes")
    options = parser.parse_args()
    if options.transactions < 500:
        parser.error("--transactions must be at least 500, to leave some for each fault")
    return options


def main():
    options = parse_options()
    print(f"seed {options.seed}", flush=True)
    failed = []
    for name in options.only or FEEDS:
        if not options.only and not is_available(name):
            print(f"{name}: skipped, as its server is not installed")
        elif not run_trial(name, options):
            failed.append(name)
    if failed:
        again = f"--seed {options.seed} --transactions {options.transactions}"
        sys.exit(f"FAILED. To repeat: ./dev torture --feeds {again} --only {' '.join(failed)}")


if __name__ == "__main__":
    main()
