"""Probes: processes that each hold one cache, and time the jobs that they are sent.

A job is a line with the fields of Job. The answer is a line of JSON: the statistics so far, and the
job's `ns`, `cpu_ns` and `p99_ns`. The time includes the fills, which callers do not wait for.
"""

import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
BUILT = HERE.parents[1] / "build" / "release"
COMMANDS = {
    "C": [str(BUILT / "bench" / "wide" / "tandem-probe")],
    "Python": [sys.executable, str(HERE / "probe.py")],
    "Node": ["node", str(HERE / "probe.mjs")],
}
KIB, MIB = 1 << 10, 1 << 20


class Job(NamedTuple):
    verb: str = "idle"
    calls: int = 1
    keys: int = 1 << 30  # the calls go through these in order, and round again
    first: int = 0
    key_size: int = 16
    size: int = 100
    least_size: int = 0  # if given, the sizes are mixed, from this up
    tags: int = 0
    batch: int = 1
    threads: int = 1  # in Node, calls in flight
    writes: int = 0  # percent, of a mix
    pace_ns: int = 0  # from one call's start to the next's, at least


class Result(NamedTuple):
    ns: float  # this and the next are for each key
    cpu_ns: float
    p99_ns: float  # of a call
    resident: int  # the most during the job, over that of the probe when it had just opened
    stats: dict[str, int]  # their growth


class WrongWorkError(Exception):
    """A figure for work other than what its row names is worse than none."""


class Probe:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.job = Job()
        self.totals: dict[str, int] = {}
        self.empty = 0
        self.empty = self.run(Job()).resident

    def start(self, job: Job) -> None:
        self.job = job
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")  # forgets the peak
        print(*job, file=self.process.stdin, flush=True)

    def finish(self, *each: str) -> Result:
        """Fails unless the statistics named, between them, count each key once."""
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise WrongWorkError(f"the probe ended during {self.job}")
        answer, before = json.loads(line), self.totals
        self.totals = answer
        stats = {name: total - before.get(name, 0) for name, total in answer.items()}
        count = self.job.calls * self.job.batch
        if each and sum(stats[name] for name in each) != count:
            grown = {name: growth for name, growth in stats.items() if growth > 0}
            raise WrongWorkError(f"{self.job} did not count {count} {each}, but {grown}")
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * KIB
        return Result(
            answer["ns"] / count,
            answer["cpu_ns"] / count,
            answer["p99_ns"],
            peak - self.empty,
            stats,
        )

    def run(self, job: Job, *each: str) -> Result:
        self.start(job)
        return self.finish(*each)


@contextlib.contextmanager
def probe(url: str = "", budget: int = 64 * MIB, language: str = "C") -> Iterator[Probe]:
    """With no URL it has L1 alone."""
    command = [*COMMANDS[language], url, str(budget)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield Probe(process)
