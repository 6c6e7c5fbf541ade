"""`tandem audit` with each kind of truth. tests/admin has how an audit decides."""

import json
import re
import signal
import sqlite3
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest
from processes import Worker, tandem

STALE = 4
ROWS = """
CREATE TABLE users (id INTEGER PRIMARY KEY, name VARCHAR(99), admin BOOLEAN, score DECIMAL(5, 2));
INSERT INTO users VALUES (1, 'Zoë', TRUE, 1.50), (2, '007', FALSE, NULL), (3, 'O''Hara', FALSE, 2)
"""
QUERIES = {
    "name:{id}": "SELECT name FROM users WHERE id = {id}",
    "id:{name}": "SELECT id FROM users WHERE name = {name}",
    "user:{id}": "SELECT name, admin, score FROM users WHERE id = {id}",
    "ids:{least}": "SELECT id FROM users WHERE id >= {least} ORDER BY id",
    "users:{least}": "SELECT id, name FROM users WHERE id >= {least} ORDER BY id",
}


@pytest.fixture
def put(cache_options):
    def store(key, value, *options):
        if not isinstance(value, str):
            value, options = json.dumps(value), [*options, "--format", "json"]
        tandem("set", *cache_options, *options, "--", key, value)

    return store


@pytest.fixture
def audit(cache_options):
    """Gives the report, with each finding's problem or error under `found`."""

    def run(*arguments, status=0):
        done = tandem("audit", *cache_options, "--grace=1ms", "--json", *arguments, status=status)
        report = json.loads(done.stdout)
        found = {each["name"]: each["error"] or each["problem"] for each in report["findings"]}
        return SimpleNamespace(**report, found=found)

    return run


@pytest.fixture
def rules(tmp_path):
    def write(queries):
        patterns = [{"key": key, "query": query} for key, query in queries.items()]
        (path := tmp_path / "rules.yml").write_text(
            json.dumps({"version": 1, "patterns": patterns})
        )
        return path

    return write


@pytest.fixture(params=["sqlite", "pg", "mariadb"])
def db(request, tmp_path):
    if request.param == "sqlite":
        connection = sqlite3.connect(tmp_path / "db", isolation_level=None)
        request.addfinalizer(connection.close)
        url, run = f"sqlite:///{tmp_path}/db", connection.execute
    else:
        server = request.getfixturevalue(request.param)
        url, run = server.url, server.run if request.param == "pg" else server.sql
    for statement in ROWS.split(";"):
        run(statement)
    return SimpleNamespace(url=url, run=run)


def test_rows_are_compared_in_the_shape_of_the_value(db, put, audit, rules):
    truth = ["--rules", rules(QUERIES), "--db", db.url]
    put("name:1", "Zoë")
    put("name:2", '"007"', "--format", "json")
    put("id:O'Hara", 3)
    put("user:1", {"score": 1.5, "admin": True, "name": "Zoë"})
    put("user:2", ["007", False, None])
    put("ids:3", [3])
    put("ids:9", [])
    put("users:2", [{"id": 2, "name": "007"}, {"name": "O'Hara", "id": 3.0}])
    put("unknown:1", "has no query")
    clean = audit(*truth)
    assert (clean.checked, clean.found, clean.without_query) == (8, {}, 1)

    put("id:x' OR '1'='1", 1)
    db.run("UPDATE users SET admin = FALSE WHERE id = 1")
    db.run("DELETE FROM users WHERE id = 3")
    stale = dict.fromkeys(["user:1", "ids:3", "users:2"], "differs")
    stale |= dict.fromkeys(["id:O'Hara", "id:x' OR '1'='1"], "row-gone")
    repaired = audit(*truth, "--all", "--repair", status=STALE)
    assert (repaired.found, repaired.repaired) == (stale, 5)
    assert audit(*truth).checked == 4


def test_a_query_that_writes_or_does_not_fit_is_an_error(db, put, audit, rules):
    deletes = "WITH one AS (SELECT 1) DELETE FROM users WHERE id = {id} RETURNING name"
    locks = "SELECT name FROM users WHERE id = {id} FOR UPDATE"
    queries = {
        "drop:{id}": locks if db.url.startswith("mysql") else deletes,
        "many:{id}": "SELECT name FROM users WHERE id > {id}",
        "name:{id}": QUERIES["name:{id}"],
    }
    for key in ("drop:1", "many:1", "name:1"):
        put(key, "Zoë")
    report = audit("--rules", rules(queries), "--db", db.url, "--repair", status=1)
    assert (report.complete, report.failed, report.stale, report.checked) == (False, 2, 0, 1)
    assert "read" in report.found["drop:1"].lower()
    assert "2 rows" in report.found["many:1"]


def test_a_command_gets_the_key_as_it_is(put, audit, tmp_path):
    for key in ("plain", f"$(touch {tmp_path}/ran); 'a\"b *", "-n", "line\n", "{}"):
        put(key, key)
    assert audit("--", "cat").checked == 5
    assert audit("--", "printf", "%s", "{}").checked == 5
    assert not (tmp_path / "ran").exists()
    put("k", "a b/c", "--within", "a b", "--within", "c")
    script = 'echo "$TANDEM_WITHIN_1/$TANDEM_WITHIN_2"'
    assert audit("--within", "a b", "--", "sh", "-c", script).checked == 1
    assert audit("--sample", 2, "--pattern", "??*", "--", "cat").checked == 2


@pytest.mark.parametrize(
    ("script", "status", "found"),
    [
        ('echo \'{ "b": [1.0, "\\u00e9"], "a": 9007199254740993 }\'', 0, None),
        ('echo \'{"a": 9007199254740992, "b": [1, "é"]}\'', STALE, "differs"),
        ('echo \'{"a": 9007199254740993, "b": ["é", 1]}\'', STALE, "differs"),
        ('echo \'{"a": 9007199254740993, "c": [1, "é"]}\'', STALE, "differs"),
        ("exit 44", STALE, "row-gone"),
        ("exit 45", 0, None),
        ("exit 1", 1, "the command exited with 1"),
        ("kill -9 $$", 1, "the command died of signal 9"),
    ],
)
def test_what_a_command_answers(put, audit, script, status, found):
    put("k", {"a": 2**53 + 1, "b": [1, "é"]})
    assert audit("--", "sh", "-c", script, status=status).found.get("k") == found


def test_a_command_that_hangs_or_is_missing_is_an_error(put, audit):
    put("k", "v")
    hung = audit("--truth-timeout", "50ms", "--", "sh", "-c", "sleep 999; true", status=1)
    assert "more than 50 ms" in hung.found["k"]
    assert "No such file" in audit("--", "./missing", status=1).found["k"]


@pytest.mark.parametrize("first", [":", "exec >&-"])
def test_an_interrupt_ends_a_command_that_hangs(put, cache_options, first):
    put("a", "1")
    script = f"{first}; echo begun as $$ >&2; exec sleep 600"
    worker = Worker("audit", *cache_options, "--truth-timeout=10m", "--", "sh", "-c", script)
    worker.wait_for_log("begun as")
    worker.process.send_signal(signal.SIGINT)
    command = re.search(r"begun as (\d+)", worker.wait(1))[1]
    assert not Path("/proc", command).exists()


def test_a_report_has_values_only_if_asked(put, cache_options, tmp_path):
    put("k\x1b[2J", "old secret")
    path = tmp_path / "report.json"
    command = ["audit", *cache_options, "--grace", 0, "--report", path]
    shown = tandem(*command, "--", "echo", "new secret", status=STALE).stdout
    assert r"stale  key k\x1b[2J: differs" in shown
    assert "secret" not in shown + path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    shown = tandem(*command, "--values", "--", "echo", "new secret", status=STALE).stdout
    assert "cached: old secret" in shown
    assert json.loads(path.read_text())["findings"][0]["truth"] == "new secret"


def test_an_audit_that_cannot_run_is_not_clean(put, cache_options, redis, rules, tmp_path):
    def complaint(*arguments, status):
        return tandem("audit", *cache_options, *arguments, status=status).stderr

    put("k", "v")
    sqlite3.connect(tmp_path / "db").close()
    truth = ["--rules", rules(QUERIES), "--db", f"sqlite:///{tmp_path}/db"]
    assert "one truth" in complaint(status=2)
    assert "--db" in complaint(*truth[:2], status=2)
    assert "program" in complaint("--", "{}", status=2)
    assert "no key matches" in complaint(*truth, status=1)
    assert "/dev/full" in complaint("--report", "/dev/full", "--", "echo", "v", status=1)
    with redis.down():
        complaint("--", "cat", status=3)
