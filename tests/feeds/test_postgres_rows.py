"""What each change to a row invalidates."""

import pytest
from postgres_capture import NO_THREADS, USERS, WHOLE_TABLE, Capture
from processes import wait_until

pytestmark = NO_THREADS


def test_old_and_new_rows_are_invalidated_once_they_commit(capture, pg):
    capture.start()
    assert capture.after("INSERT INTO users VALUES (2, 9, 'Bo')") == {"k:user:2", "t:team:9"}
    moved = capture.after("UPDATE users SET id = 3, team_id = 7 WHERE id = 2")
    assert moved == {"k:user:2", "k:user:3", "t:team:9", "t:team:7"}
    assert capture.after("DELETE FROM users WHERE id = 3") == {"k:user:3", "t:team:7"}
    assert capture.after("BEGIN; DELETE FROM users; ROLLBACK") == set()

    with pg.connect() as writer:
        writer.execute("SAVEPOINT kept; INSERT INTO users VALUES (4, 4); RELEASE kept")
        writer.execute("SAVEPOINT undone; INSERT INTO users VALUES (5, 5); ROLLBACK TO undone")
        assert capture.heard() == set()
    assert capture.heard() == {"k:user:4", "t:team:4"}

    assert capture.after("BEGIN; DELETE FROM users WHERE id = 4; PREPARE TRANSACTION 'p'") == set()
    assert capture.after("COMMIT PREPARED 'p'") == {"k:user:4", "t:team:4"}
    assert capture.after("TRUNCATE users") == set(WHOLE_TABLE)


def test_an_old_value_that_the_log_lacks_widens(capture, pg):
    pg.run("ALTER TABLE users REPLICA IDENTITY DEFAULT")
    capture.start()
    assert capture.after("INSERT INTO users VALUES (2, 9)") == {"k:user:2", "t:team:9"}
    assert capture.after("UPDATE users SET team_id = 7 WHERE id = 2") >= {"k:user:2", "t:teams"}
    renumbered = capture.after("UPDATE users SET id = 3 WHERE id = 2")
    assert renumbered - {"t:team:7"} == {"k:user:2", "k:user:3", "t:teams"}
    assert capture.after("DELETE FROM users WHERE id = 3") == {"k:user:3", "t:teams"}


@pytest.mark.parametrize("identity", ["FULL", "DEFAULT"])
def test_a_toasted_value_that_an_update_leaves_out(capture, pg, identity):
    slug = "s" * 900
    pg.run(f"""
        CREATE TABLE pages (slug text PRIMARY KEY, body text, views int, pad char(3000));
        ALTER TABLE pages REPLICA IDENTITY {identity}, ALTER slug SET STORAGE EXTERNAL,
            ALTER body SET STORAGE EXTERNAL, ALTER pad SET STORAGE PLAIN;
        INSERT INTO pages VALUES ('{slug}', repeat('b', 9000), 0, '')""")
    capture.set_rules('- {table: pages, columns: [body], invalidate: [{key: "{slug}"}]}')
    capture.start()
    assert capture.after("UPDATE pages SET body = body || '!'") == {f"k:{slug}"}
    assert capture.after("UPDATE pages SET views = 1") == set()


def test_a_generated_column_is_never_taken_as_unchanged(capture, pg):
    pg.run("ALTER TABLE users ADD shout text GENERATED ALWAYS AS (upper(name)) STORED")
    capture.set_rules('- {table: users, columns: [shout], invalidate: [{key: "user:{id}"}]}')
    capture.start()
    assert capture.after("UPDATE users SET name = 'Bo'") == {"k:user:1"}


SPELLINGS = [
    ("int8", "-9223372036854775808", "-9223372036854775808"),
    ("text", "Zoë {x} ", "Zoë {x} "),
    ("citext", "MiXed", "MiXed"),
    ("char(5)", "ab", "ab"),
    ("uuid", "A0EEBC999C0B4EF8BB6D6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("mood", "glad", "glad"),
    ("bool", "true", "1"),
    ("bit(1)", "0", "0"),
    ("date", "2024-02-29", "2024-02-29"),
    ("numeric(6, 2)", ".5", "0.50"),
    ("bytea", "\\x00FF", "00ff"),
    ("inner_flag", "false", "0"),
]


def test_values_are_spelled_the_same_whatever_the_database_sets(
    postgres, bus, start, cache_options, tmp_path
):
    with postgres.database("ENCODING LATIN1 TEMPLATE template0") as pg:
        columns = ", ".join(f"c{i} {each[0]}" for i, each in enumerate(SPELLINGS))
        pg.run(f"""
            CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('glad');
            CREATE DOMAIN flag AS bool; CREATE DOMAIN inner_flag AS flag;
            CREATE TABLE kinds ({columns}, ratio float8); ALTER TABLE kinds REPLICA IDENTITY FULL;
            ALTER DATABASE {pg.name} SET DateStyle = German;
            ALTER DATABASE {pg.name} SET bytea_output = escape;
            ALTER DATABASE {pg.name} SET extra_float_digits = -10""")
        capture = Capture(pg, bus, start, cache_options, tmp_path)
        keys = ", ".join(f'{{key: "{i}={{c{i}}}"}}' for i in range(len(SPELLINGS)))
        capture.set_rules(f"- {{table: kinds, columns: [ratio], invalidate: [{keys}]}}")
        capture.start()
        values = ", ".join(f"'{each[1]}'" for each in SPELLINGS)
        expected = {f"k:{i}={each[2]}" for i, each in enumerate(SPELLINGS)}
        assert capture.after(f"INSERT INTO kinds VALUES ({values}, 1)") == expected
        assert capture.after("UPDATE kinds SET ratio = 1.000000001") == expected


def test_a_row_that_cannot_be_sent_does_not_stop_the_capture(
    postgres, bus, start, cache_options, tmp_path
):
    with postgres.database("ENCODING WIN1252 TEMPLATE template0") as pg:
        pg.run(USERS)
        capture = Capture(pg, bus, start, cache_options, tmp_path)
        worker = capture.start()
        pg.run("UPDATE users SET name = chr(129)")  # which has no equivalent in UTF-8
        worker.wait_for_log("following", 2)
        assert capture.heard() >= set(WHOLE_TABLE)
        assert capture.after("INSERT INTO users VALUES (2, 9)") >= {"k:user:2"}


def test_a_database_with_no_encoding_gives_its_bytes(postgres, bus, start, cache_options, tmp_path):
    with postgres.database("ENCODING SQL_ASCII TEMPLATE template0") as pg:
        pg.run(USERS)
        capture = Capture(pg, bus, start, cache_options, tmp_path)
        capture.start()
        assert capture.after("UPDATE users SET name = chr(255)") == {"k:user:1", "t:team:8"}


def test_names_stay_text(capture, pg):
    pg.run("""CREATE SCHEMA "a'b"; CREATE TABLE "a'b"."Us{ers; --\\" (id int PRIMARY KEY)""")
    capture.set_rules("""- {schema: "a'b", table: 'us{ers; --\\', invalidate: [{key: "{id}"}]}""")
    capture.start("--capture-name", "it's; Ünïcode" * 9)
    assert capture.after("""INSERT INTO "a'b"."Us{ers; --\\" VALUES (5)""") == {"k:5"}


def test_memory_does_not_grow_with_a_transaction(capture, pg):
    capture.set_rules('- {table: users, invalidate: [{tag: "team:{team_id}"}]}')
    worker = capture.start(env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    rows = "INSERT INTO users SELECT i, i % 5, repeat('x', 1500) FROM generate_series({}, {}) i"
    capture.after(rows.format(2, 2000))
    before = worker.peak_memory()
    assert len(capture.after(rows.format(2001, 22000))) == 5
    assert worker.peak_memory() - before < 10e6  # of the transaction's 30 MB


def test_the_slot_advances_while_only_other_databases_write(capture, postgres):
    capture.start()
    postgres.admin.run("CREATE TABLE elsewhere AS SELECT 1")
    position = capture.position()
    wait_until(lambda: capture.has_saved(position))
