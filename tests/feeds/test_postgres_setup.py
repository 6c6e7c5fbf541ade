"""What the capture says when it cannot start, and removing it."""

import json

import pytest
from postgres_capture import NO_THREADS, USERS, Capture
from postgres_server import Postgres
from processes import tandem

pytestmark = NO_THREADS


def refusal(capture, *options, status=1, url=None):
    return tandem(*capture.arguments(*options, url=url), status=status).stderr


def advice(message):
    return message.rsplit(": ", 1)[1]


def test_it_says_which_settings_to_change(bus, start, cache_options, tmp_path):
    with Postgres(wal_level="replica", max_wal_senders=0, max_replication_slots=1) as server:
        pg = server.admin
        pg.run(USERS)
        capture = Capture(pg, bus, start, cache_options, tmp_path)
        changes = advice(refusal(capture)).split(";")[:-1]
        assert len(changes) == 2
        for change in changes:
            pg.run(change)
        server.restart()

        pg.run("SELECT pg_create_physical_replication_slot('other')")
        assert "raise max_replication_slots" in refusal(capture)
        pg.run("SELECT pg_drop_replication_slot('other')")
        capture.start().stop()


def test_following_its_advice_sets_up_a_role_with_no_rights(capture, pg, name):
    pg.run(f"CREATE ROLE r{name} LOGIN")
    for expected in ["REPLICATION", "CREATE PUBLICATION", "ADD TABLE", "ADD TABLE"]:
        message = refusal(capture, url=pg.url_for(f"r{name}"))
        assert expected in advice(message)
        assert capture.slot("slot_name") is None
        pg.run(advice(message))
    capture.start(url=pg.url_for(f"r{name}"))
    assert capture.after("DELETE FROM users") == {"k:user:1", "t:team:8"}


@pytest.mark.parametrize("tables", ["ALL TABLES", "TABLE beacon, orders"])
def test_a_publication_that_was_made_for_it_brings_new_partitions(capture, pg, name, tables):
    pg.run(f"""
        CREATE TABLE orders (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE PUBLICATION tandem_{name} FOR {tables} WITH (publish_via_partition_root)""")
    capture.set_rules('- {table: orders, invalidate: [{key: "{id}", fallback_tag: orders}]}')
    capture.start()
    pg.run("CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (1)")
    capture.bus.expect("t:orders")
    assert capture.after("DELETE FROM orders") >= {"k:1"}
    assert pg.one("SELECT count(*) FROM pg_publication_rel WHERE prrelid = 'rest'::regclass") == 0


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("TABLE odd (id int)", "REPLICA IDENTITY FULL"),
        ("TABLE odd (id int PRIMARY KEY DEFERRABLE)", "REPLICA IDENTITY FULL"),
        ("UNLOGGED TABLE odd (id int PRIMARY KEY)", "unlogged"),
        (
            "TABLE odd (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF odd DEFAULT",
            "REPLICA IDENTITY FULL",
        ),
        ("TABLE odd (other int PRIMARY KEY)", "rules.yaml:4: "),
    ],
)
def test_a_table_that_it_cannot_follow_is_refused_and_left_writable(capture, pg, table, expected):
    pg.run(f"CREATE {table}; INSERT INTO odd VALUES (1)")
    capture.set_rules('- {table: odd, invalidate: [{key: "{id}"}]}')
    done = tandem(*capture.arguments(), status=None)
    assert done.returncode in (1, 2) and expected in done.stderr
    assert capture.slot("slot_name") is None
    assert pg.run("DELETE FROM odd RETURNING *") == [(1,)]


def test_a_newer_state_is_refused(capture, pg, name):
    capture.start().stop()
    newer = json.dumps(json.loads(capture.state()) | {"tandem_capture": 2})
    pg.run(f"COMMENT ON PUBLICATION tandem_{name} IS '{newer}'")
    assert "format 2" in refusal(capture)


def test_dropping_removes_only_a_stopped_capture(capture, pg, name):
    worker = capture.start()
    other = capture.launch("--capture-name", name.upper() + "X")
    other.wait_for_log("following")
    drop = ["capture", "--drop", "--name", name]
    assert "stop it first" in tandem(*drop, "--db", pg.url, status=1).stderr
    worker.stop()
    for _ in range(2):
        tandem(*drop, env={"TANDEM_DB": pg.url})
        assert capture.slot("count(*)") == pg.one("SELECT count(*) FROM pg_publication") == 1
    assert capture.after("DELETE FROM users") >= {"k:user:1"}


def test_bad_usage(capture, pg):
    assert "Example:" in tandem("capture", "--help").stdout
    assert "--db" in tandem("capture", status=2).stderr
    assert "--rules" in tandem("capture", "--db", pg.url, "--name", "x", status=2).stderr
    assert "outbox" in refusal(capture, url="sqlite:///none", status=2)
    assert "not both" in refusal(capture, "--from", "-", status=2)
    assert "slot" in refusal(capture, "--position-file", "none", status=2)
    message = refusal(capture, url=pg.url_for("nobody:hunter2"))
    assert "nobody" in message and "hunter2" not in message
