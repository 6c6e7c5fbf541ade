import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import aiosqlite
import django
import pytest
from django.conf import settings
from django.db.utils import ConnectionHandler
from sqlalchemy import create_engine
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from tandemcache import Cache, TandemError, Target, outbox

STATEMENT = Path(__file__).parents[3] / "tests/feeds/outbox_insert.sql"


@pytest.fixture
def path(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.execute(
            "CREATE TABLE tandem_outbox (kind, target, namespaces, encoding, version, delay_ms)"
        )
    return tmp_path / "db"


def targets_in(path):
    with closing(sqlite3.connect(path)) as connection:
        return [target for (target,) in connection.execute("SELECT target FROM tandem_outbox")]


def test_the_statement_is_that_of_every_language():
    with Cache("shop") as cache:
        statements = [
            outbox.insert_sql("user:1", tags=["'); -- \\%s ? 😀"], version=7),
            outbox.insert_sql(b"\0\xff", within=["a", '"]']),
            outbox.insert_sql(
                Target.namespace("c", within=cache.namespace("a").namespace("b")),
                Target.all(),
                within="d",
            ),
            outbox.insert_sql(Target.new_key("user:2"), delay=0.02),
            outbox.insert_sql(urls=["/a"], surrogate_keys=["s"]),
        ]
    rows = [statement.partition(" VALUES ")[2] for statement in statements[1:]]
    assert ", ".join([statements[0], *rows]) == STATEMENT.read_text().strip()


@pytest.mark.parametrize(
    ("error", "target", "options"),
    [
        (TandemError, "é" * 2049, {}),
        (TandemError, "k", {"within": ["n"] * 33}),
        (TandemError, "k", {"version": -1}),
        (TandemError, "k", {"delay": float("nan")}),
        (TypeError, "k", {"version": "1); --"}),
        (TypeError, "k", {"tags": "team:8"}),
        (TypeError, "k", {"tag": ["team:8"]}),
        (TypeError, 1, {}),
    ],
)
def test_what_a_worker_would_refuse_is_refused_first(error, target, options):
    with pytest.raises(error):
        outbox.insert_sql(target, **options)


def add_and_end(connection, given=None):
    outbox.add(given or connection, "lost")
    connection.rollback()
    outbox.add(given or connection)
    outbox.add(given or connection, "a:b")
    connection.commit()


def test_rows_share_the_fate_of_the_transaction(path):
    with closing(sqlite3.connect(path)) as connection:
        add_and_end(connection)
        add_and_end(connection, connection.cursor())
    engine = create_engine(f"sqlite:///{path}")
    with Session(engine) as session, engine.connect() as connection:
        add_and_end(session)
        add_and_end(connection)
    with pytest.raises(TypeError, match="Engine is not a connection"):
        outbox.add(engine, "outside")
    engine.dispose()
    assert targets_in(path) == ["a:b"] * 4


def test_django(path):
    if not settings.configured:
        settings.configure()
    django.setup()
    databases = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    with closing(ConnectionHandler(databases)["default"]) as connection:
        connection.set_autocommit(False)
        add_and_end(connection)
    assert targets_in(path) == ["a:b"]


def test_asyncio(path):
    async def use(connection):
        with pytest.raises(TypeError, match="aadd"):
            outbox.add(connection, "never")
        await outbox.aadd(connection, "lost")
        await connection.rollback()
        await outbox.aadd(connection, "kept")
        await connection.commit()

    async def use_each():
        engine = create_async_engine(f"sqlite+aiosqlite:///{path}")
        for opening in (aiosqlite.connect(path), AsyncSession(engine), engine.connect()):
            async with opening as connection:
                await use(connection)
        await engine.dispose()

    asyncio.run(use_each())
    assert targets_in(path) == ["kept"] * 3
