"""`tandem purge`: its options, output and exit codes. tests/admin has what a purge does."""

import json
import os
import pty
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from processes import Worker, tandem, wait_until

RULES = """
version: 1
patterns:
  - key: "user:{id}"
  - key: "page:{n}"
    within: "tenant:{id}"
"""


@pytest.fixture
def purge(cache_options):
    return lambda *arguments, **options: tandem("purge", *cache_options, *arguments, **options)


@pytest.fixture
def keys(redis, name):
    """Stores the names that it is given, and gives those that are there."""

    def store(*names):
        if names:
            redis.client.mset({f"{name}:@{each}": "x" for each in names})
        return {key.decode().split(":@", 1)[1] for key in redis.client.keys(f"{name}:@*")}

    return store


def shapes(groups):
    return [(*group["within"], group["name"], group["count"]) for group in groups]


def test_it_only_counts_unless_told_yes(purge, keys, bus):
    stored = keys("k:user:1", "k/5/lists:user:2", "k:team:1", "v:user:1")
    counted = purge("--prefix", "user:")
    assert "Keys that match: 2" in counted.stdout
    assert "key user:* in lists, such as user:2" in counted.stdout
    assert keys() == stored
    assert not bus.names()

    done = json.loads(purge("--pattern", "u*[0-9]", "--within", "lists", "--yes", "--json").stdout)
    assert (done["acknowledged"], done["deleted"]) == (True, 1)
    assert "Keys deleted: 1" in purge("--prefix", "user:", "--yes").stdout
    assert keys() == {"k:team:1", "v:user:1"}


def test_a_pattern_can_be_written_as_keys_are_shown(purge, keys):
    keys("k:\x1b*1", "k:\x1b\\x2a", "k:x1b*1", "k:\x1bx1")
    purge("--escaped", "--pattern", r"\x1b\x2a?", "--yes")
    purge("--escaped", "--pattern", r"?\\x2a", "--yes")
    assert keys() == {"k:x1b*1", "k:\x1bx1"}


def test_keys_of_no_pattern_are_grouped_and_can_be_purged(purge, keys, tmp_path):
    (rules := tmp_path / "rules.yml").write_text(RULES)
    known = keys("k:user:1", "k/8/tenant:1:page:1")
    keys("k:old:1", "k:old:ada:cart", "k:old:3", "k:sku-42", "k:sku-43", "k:9f\x1b[2J")
    keys("k/8/tenant:1:user:1", "k/8/tenant:2:user:1")
    strays = json.loads(purge("--rules", rules, "--json").stdout)["unregistered"]
    assert strays["count"] == 8
    assert shapes(strays["groups"]) == [
        ("old:*", 3),
        ("sku-*", 2),
        ("tenant:*", "user:*", 2),
        ("*", 1),
    ]
    assert r"such as 9f\x1b[2J" in purge("--rules", rules).stdout
    purge("--rules", rules, "--yes", status=2)
    purge("--rules", rules, "--unregistered", "--yes")
    assert keys() == known


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "say which keys"),
        (["--prefix", ""], "is empty"),
        (["--pattern", "a[b"], "no ]"),
        (["--pattern", "a", "b"], "only options"),
        (["--unregistered"], "needs --rules"),
    ],
)
def test_bad_usage_deletes_nothing(purge, keys, arguments, complaint):
    stored = keys("k:a")
    assert complaint in purge("--yes", *arguments, status=2).stderr
    assert keys() == stored


def test_it_is_not_acknowledged_without_redis_or_the_right_to_announce(purge, keys, redis):
    with redis.down():
        done = purge("--prefix", "a", "--yes", "--json", status=3)
    assert not json.loads(done.stdout)["acknowledged"]
    stored = keys("k:a")
    redis.client.execute_command("ACL", "SETUSER", "default", "-publish")
    try:
        purge("--prefix", "a", "--yes", status=1)
    finally:
        redis.client.execute_command("ACL", "SETUSER", "default", "+publish")
    assert keys() == stored


def test_an_interrupted_purge_announces_and_fails(cache_options, keys, redis, name):
    keys(*(f"k:user:{i}" for i in range(5000)))
    with redis.client.pubsub(ignore_subscribe_messages=True) as channel:
        channel.subscribe(f"{name}:@bus:0")
        worker = Worker("purge", *cache_options, "--prefix", "user:", "--yes", "--rate", 50)
        worker.wait_for_log("% scanned")
        wait_until(lambda: len(keys()) < 5000)
        worker.process.send_signal(signal.SIGINT)
        assert "run it again" in worker.wait(1)
        wait_until(lambda: (said := channel.get_message()) and b"+r0:" not in said["data"])
    assert "later" not in keys()


def test_progress_is_redrawn_only_on_a_terminal(purge, keys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    keys("k:a")
    assert "\x1b" not in purge("--prefix", "a").stderr
    ours, theirs = pty.openpty()
    purge("--prefix", "a", capture_output=False, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert b"% scanned" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_the_documented_rights_are_enough(keys, redis, name):
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    rules = re.search(r"ACL SETUSER tandem on >PASSWORD (.*?)\n\n", manual, re.DOTALL)[1]
    rights = [*rules.replace("shop:", f"{name}:").split(), "+scan", "+unlink"]
    redis.client.execute_command("ACL", "SETUSER", name, "on", ">secret", *rights)
    options = ["--url", redis.url.replace("//", f"//{name}:secret@", 1), "--name", name]
    tandem("set", *options, "user:1", "old")
    tandem("audit", *options, "--grace", 0, "--repair", "--", "echo", "new", status=4)
    keys("k:user:2", "d:user:3")
    tandem("purge", *options, "--prefix", "user:", "--yes")
    assert keys() == {"r"}
