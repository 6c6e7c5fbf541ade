"""A cache under measurement: a process that answers each line of its input with a line of numbers.

A script is a file with an id on each line: 7 reads the key "user:7", and -7 invalidates it. A read
that misses runs a loader, which costs nothing and gives 100 bytes. FIRST and COUNT choose lines.

    open ADDRESS NAME TAG   Opens another instance. Its reads declare TAG, unless that is "-".
    script FILE             Builds the script's keys, so that no run pays for that.
    run INSTANCE FIRST COUNT CALLERS
                            Shares the lines among callers. Gives nanoseconds, and loads.
    drop INSTANCE           Invalidates its tag. Gives nanoseconds.
    plant FIRST COUNT RACE  Instance 1 loads old values. If RACE is 1, instance 0 invalidates each
                            key after the loader has read it, and before it returns.
    stale FIRST COUNT       Gives how many of instance 1's reads give an old value.
    delay LINE MOST         Instance 0 invalidates a planted key, and 1 reads it until it is new,
                            or for MOST nanoseconds. Gives the time until that last read began.

A cache that lives in one process has only the first three.
"""

import subprocess
from pathlib import Path


class Contender:
    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def send(self, *words: str | int | Path) -> None:
        assert self.process.stdin
        print(*words, file=self.process.stdin)

    def receive(self) -> list[int]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"{self.name} ended with status {self.process.wait()}")
        return [int(word) for word in line.split()]

    def ask(self, *words: str | int | Path) -> list[int]:
        self.send(*words)
        return self.receive()

    def run(self, instance: int, first: int, count: int, callers: int, loads: int) -> float:
        """Nanoseconds for each line. A figure for other work than was meant is worse than none."""
        elapsed, loaded = self.ask("run", instance, first, count, callers)
        if loaded != loads:
            raise SystemExit(f"{self.name} loaded {loaded} times, where {loads} was expected")
        return elapsed / count

    def end(self) -> None:
        self.process.kill()
        self.process.communicate()
