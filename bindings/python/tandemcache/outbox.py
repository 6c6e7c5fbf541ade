"""Adds rows to the transactional outbox, inside the caller's own transaction.

`tandem outbox run` invalidates what they name once it commits. No cache need be open here.
"""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from inspect import isawaitable
from typing import Any, TypedDict, Unpack

from ._errors import TandemError
from ._reading import as_targets, as_tuple
from ._types import ALL, KEY, NAMESPACE, NEW_KEY, TAG, Key, Target

__all__ = ["OutboxOptions", "aadd", "add", "insert_sql"]

_KINDS = {KEY: "key", TAG: "tag", NAMESPACE: "namespace", ALL: "all", NEW_KEY: "new_key"}
_INSERT = (
    "INSERT INTO tandem_outbox (kind, target, namespaces, encoding, version, delay_ms) VALUES "
)
# No quote, backslash or placeholder: the same in every dialect, SQL mode and character set.
_PLAIN = re.compile(rb"[A-Za-z0-9_:./=+-]*")
_MAX_SIZE, _MAX_DEPTH, _MAX_DELAY = 4096, 32, 315_360_000


class OutboxOptions(TypedDict, total=False):
    tags: Iterable[Key]
    urls: Iterable[Key]
    surrogate_keys: Iterable[Key]
    within: Key | Sequence[Key]
    """A namespace, or nested ones from the outermost, for targets that have none of their own."""
    version: int | None
    """Of the row, for each key that has none of its own."""
    delay: float | None
    """Seconds from the commit until the invalidation."""


def _encode(name: Key) -> bytes:
    if not isinstance(name, str | bytes):
        raise TypeError(f"a name must be str or bytes, not {type(name).__name__}")
    data = name.encode() if isinstance(name, str) else name
    if len(data) > _MAX_SIZE:
        raise TandemError(f"a name is {len(data)} bytes; the limit is {_MAX_SIZE}")
    return data


def _row(kind: str, name: Key, within: Sequence[Key], version: int | None, delay_ms: int) -> str:
    if len(within) + (kind == "namespace") > _MAX_DEPTH:
        raise TandemError(f"namespaces nest deeper than the limit of {_MAX_DEPTH}")
    number = 0 if version is None else operator.index(version)
    if not 0 <= number < 2**63:
        raise TandemError(f"version is {number}; it must be from 0 to 2**63 - 1")
    names = [_encode(each) for each in (name, *within)]
    is_plain = all(map(_PLAIN.fullmatch, names))
    target, *outer = (each.decode() if is_plain else each.hex() for each in names)
    path = f"'{json.dumps(outer, separators=(',', ':'))}'" if outer else "NULL"
    encoding = "NULL" if is_plain else "'hex'"
    return f"('{kind}', '{target}', {path}, {encoding}, {number:d}, {delay_ms:d})"


def _rows(
    targets: Iterable[Target | Key],
    *,
    tags: Iterable[Key] = (),
    urls: Iterable[Key] = (),
    surrogate_keys: Iterable[Key] = (),
    within: Key | Sequence[Key] = (),
    version: int | None = None,
    delay: float | None = None,
) -> list[str]:
    if delay is not None and not 0 <= delay <= _MAX_DELAY:
        raise TandemError(f"delay is {delay}; it must be from 0 seconds to ten years")
    delay_ms = max(1, round(delay * 1000)) if delay else 0
    usual_path = (within,) if isinstance(within, str | bytes) else tuple(within)
    rows = []
    for target in as_targets(targets):
        path = usual_path if target.within is None else target.within._path
        takes_version = target.version is None and target.kind in (KEY, NEW_KEY)
        own_version = version if takes_version else target.version
        rows.append(_row(_KINDS[target.kind], target.name, path, own_version, delay_ms))
    for kind, names in (("tag", tags), ("url", urls), ("surrogate_key", surrogate_keys)):
        rows += (_row(kind, name, (), None, delay_ms) for name in as_tuple(names, f"{kind}s"))
    return rows


def insert_sql(*targets: Target | Key, **options: Unpack[OutboxOptions]) -> str:
    """One INSERT with no parameters, for any client of any of the databases. "" for no targets."""
    rows = _rows(targets, **options)
    return _INSERT + ", ".join(rows) if rows else ""


def _steps(connection: Any, sql: str) -> Generator[Any, Any, None]:
    """Yields what each call returns, and is sent that back, awaited if it needs to be."""
    if hasattr(connection, "acquire") or hasattr(connection, "getconn"):
        raise TypeError("give the connection that has the transaction, not its pool")
    if not sql:
        return
    if hasattr(connection, "get_bind"):
        connection = yield connection.connection()
    if hasattr(connection, "exec_driver_sql"):
        yield connection.exec_driver_sql(sql)
    elif hasattr(connection, "execute"):
        yield connection.execute(sql)
    elif hasattr(connection, "cursor"):
        cursor = yield connection.cursor()
        yield cursor.execute(sql)
        yield cursor.close()
    else:
        raise TypeError(f"{type(connection).__name__} is not a connection, a cursor or a session")


def add(connection: Any, /, *targets: Target | Key, **options: Unpack[OutboxOptions]) -> None:
    """Invalidate keys, other targets and tags if the transaction of `connection` commits.

    It is a DB-API connection or cursor, Django's `connection`, or SQLAlchemy's `Session` or
    `Connection`. This neither commits nor rolls back.
    """
    with closing(_steps(connection, insert_sql(*targets, **options))) as steps:
        result = None
        while (result := _resume(steps, result)) is not _END:
            if isawaitable(result):
                getattr(result, "close", lambda: None)()
                raise TypeError("the connection is asynchronous: use `await aadd()`")


async def aadd(
    connection: Any, /, *targets: Target | Key, **options: Unpack[OutboxOptions]
) -> None:
    """The same for psycopg's, asyncpg's, aiomysql's, aiosqlite's or SQLAlchemy's asyncio ones."""
    with closing(_steps(connection, insert_sql(*targets, **options))) as steps:
        result = None
        while (result := _resume(steps, result)) is not _END:
            if isawaitable(result):
                result = await result


_END = object()


def _resume(steps: Generator[Any, Any, None], result: Any) -> Any:
    try:
        return steps.send(result)
    except StopIteration:
        return _END
