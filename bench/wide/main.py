"""Times Tandem on inputs that nothing was tuned to. docs/scaling.md has the method."""

import argparse
import sys

import table
from probes import Job, WrongWorkError
from rows import GROUPS, life

import redis

groups = {group.__name__: group for group in GROUPS}
parser = argparse.ArgumentParser(prog="./dev bench --wide", description=__doc__)
parser.add_argument("--only", nargs="+", choices=groups, default=groups, help="groups of rows")
parser.add_argument("--url", required=True, help=argparse.SUPPRESS)
options = parser.parse_args()

life(options.url, Job(tags=1))  # gives Redis the scripts
table.heading()
failed = False
for name in options.only:
    redis.Redis.from_url(options.url).flushall()
    try:
        groups[name](options.url)
    except WrongWorkError as error:
        print(f"{name}: {error}", file=sys.stderr)
        failed = True
sys.exit(failed)
