"""A Python writer's values and invalidations reach a Node reader and a C reader.

Usage: writer.py C_READER --url URL
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from tandemcache import Cache

PATIENCE_SECONDS = 60
VALUES: dict[str, object] = {
    "bytes": b"\x00\xff\n",
    "no bytes": b"",
    "text": "na\u00efve \U0001f600",
    "no text": "",
    "digits": "1",
    "zero": 0,
    "false": False,
    "object": {"id": 7, "name": "Zo\u00eb", "scores": [1.5, None, True]},
}


class Reader:
    def __init__(self, *command: str) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def read(self, key: str) -> tuple[str, object]:
        """Where the value came from, and the value as Python would have it."""
        assert self.process.stdin and self.process.stdout
        print(key, file=self.process.stdin)
        line = self.process.stdout.readline().rstrip("\n")
        if line == "miss":
            return "miss", None
        source, kind, digits = line.split(" ")
        data = bytes.fromhex(digits)
        if kind == "json":
            return source, json.loads(data)
        return source, data.decode() if kind == "text" else data

    def wait_for(self, key: str, source: str, value: object) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while repr(got := self.read(key)) != repr((source, value)):
            assert time.monotonic() < deadline, f"{self.process.args!r} read {key} as {got}"
            time.sleep(0.01)

    def close(self) -> None:
        self.process.communicate(timeout=PATIENCE_SECONDS)
        assert self.process.returncode == 0


def main(c_reader: str, url: str) -> None:
    node_reader = str(Path(__file__).with_name("reader.mjs"))
    readers = [Reader("node", node_reader, url), Reader(c_reader, url)]
    with Cache("languages", url, redis_timeout=PATIENCE_SECONDS) as cache:
        for key, value in VALUES.items():
            assert cache.set(key, value, tags=["team:8"])
        assert cache.get_or_load("bystander", lambda: "stays", tags=["team:9"]) == "stays"
        for reader in readers:
            for key, value in {**VALUES, "bystander": "stays"}.items():
                reader.wait_for(key, "local", value)

        # The readers' L1 would go on serving for five minutes, if they did not hear of this.
        assert cache.invalidate_tag("team:8")
        for reader in readers:
            for key in VALUES:
                reader.wait_for(key, "miss", None)
            assert reader.read("bystander") == ("local", "stays")

        assert cache.set("bystander", ["changed"])
        for reader in readers:
            reader.wait_for("bystander", "local", ["changed"])
            reader.close()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[-1])
