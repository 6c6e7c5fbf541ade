"""`tandem capture --from`: Debezium's and Canal's events, from standard input and from Kafka."""

import json
import subprocess

import pytest
from processes import tandem, wait_until

RULES = """
version: 1
rules: [{table: users, types: {id: integer}, fallback_tag: users, invalidate: [key: 'user:{id}']}]
"""
CANAL = {"database": "shop", "table": "users", "type": "INSERT", "data": [{"id": "2"}]}


def debezium(op, user):
    source = {"connector": "postgresql", "schema": "public", "table": "users"}
    return json.dumps({"op": op, "source": source, "before": None, "after": {"id": user}})


@pytest.fixture
def capture(tmp_path, cache_options):
    (tmp_path / "rules.yaml").write_text(RULES)
    return ["capture", "--rules", tmp_path / "rules.yaml", *cache_options]


def test_standard_input_is_read_to_its_end_and_repeated(capture, bus):
    events = [debezium("c", 1), "null", '{"op": "c', json.dumps(CANAL, indent=2)]
    done = tandem(*capture, "--from", "-", input="\n".join(events))
    assert "line 3: the event cannot be read" in done.stderr
    expected = ["k:user:1", "k:user:2", "t:users"]
    bus.expect(*expected)
    assert sorted(name for name, _ in bus.heard) == sorted(2 * expected)


def test_events_wait_for_redis(capture, redis, bus, start):
    with redis.down():
        worker = start(*capture, "--from", "-", "--repeat-after", "0", stdin=subprocess.PIPE)
        worker.process.stdin.write(debezium("c", 1).encode() + b"\n")
        worker.process.stdin.flush()
    bus.expect("k:user:1")


def test_kafka_s_offset_is_saved_only_after_the_repeat(capture, kafka, name, bus, start):
    kafka.create(name)
    command = [*capture, "--from", kafka.url(name), "--group", name, "--format", "debezium"]
    # Only the message's key tells that the update left `id` as it was.
    kafka.publish(name, debezium("u", 1), None, key='{"id": 1}')
    first = start(*command, "--repeat-after", "1h")
    assert bus.take("k:user:1") == {"k:user:1"}
    first.stop()
    assert kafka.unacknowledged(name, name) == 2

    kafka.publish(name, b"\x00avro")
    start(*command, "--repeat-after", "10ms").wait_for_log("offset 2: the event cannot be read")
    bus.expect("k:user:1", "t:users")
    wait_until(lambda: kafka.unacknowledged(name, name) == 0)


def test_a_capture_can_publish_to_a_broker(capture, kafka, name, bus, start, cache_options):
    kafka.create(name)
    tandem(*capture[:3], "--from", "-", "--relay", kafka.url(name), input=debezium("c", 1))
    assert not bus.names()
    start("consume", "--from", kafka.url(name), "--group", name, *cache_options)
    bus.expect("k:user:1")


def test_bad_usage_is_refused(capture):
    assert "--group" in tandem(*capture, "--from", "events.json", status=2).stderr
    done = tandem(*capture, "--from", "-", "--format", "maxwell", input="", status=None)
    assert done.returncode and "give debezium or canal" in done.stderr
