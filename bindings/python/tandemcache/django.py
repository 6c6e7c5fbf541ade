"""A cache backend for Django, and helpers that tie any cache to Django's transactions."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, Unpack

from asgiref.sync import sync_to_async
from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache
from django.db import connections, transaction

from ._cache import Cache
from ._commit import Invalidation, plan, read_options
from ._types import Info, Key, Loaded, LoadOptions, Target, WriteOptions

__all__ = ["TandemCache", "get_or_load", "invalidate_on_commit"]

T = TypeVar("T")
_LONGEST = 10 * 365 * 24 * 3600

# Django makes a backend for each thread and task. They share one cache, and so one L1.
_caches: dict[str, Cache] = {}


def _options_for(options: Mapping[str, Any]) -> dict[str, Any]:
    in_transaction = has_written = False
    for connection in connections.all(initialized_only=True):
        if connection.in_atomic_block:
            # TestCase wraps each test in blocks that the code under test is not meant to notice.
            blocks = connection.atomic_blocks
            in_transaction |= not all(getattr(block, "_from_testcase", False) for block in blocks)
        else:
            in_transaction |= connection.connection is not None and not connection.autocommit
        has_written |= any(isinstance(hook[1], Invalidation) for hook in connection.run_on_commit)
    return read_options(options, in_transaction=in_transaction, has_written=has_written)


def get_or_load(
    cache: Cache, key: Key, loader: Callable[[], Loaded[T] | T], **options: Unpack[LoadOptions]
) -> T:
    """`cache.get_or_load()`, which stores nothing while a transaction is open on any database."""
    load: Callable[[], Any] = loader
    value: T = cache.get_or_load(key, load, **_options_for(options))
    return value


def invalidate_on_commit(
    cache: Cache,
    *targets: Target | Key,
    tags: Iterable[Key] = (),
    using: str | None = None,
    **options: Unpack[WriteOptions],
) -> None:
    """Invalidate keys, other targets and tags when the transaction commits or, with none, now."""
    transaction.on_commit(plan(cache, targets, tags, options), using=using)


class TandemCache(BaseCache):
    """LOCATION is the Redis URL. OPTIONS are those of `Cache`, with its `name`.

    An entry is the pickle of (value, timeout, tags): incr() and touch() need the last two.
    """

    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__(params)
        options = {"name": "django", "codec": pickle, "ttl_jitter_percent": 0}
        options.update(params.get("OPTIONS") or {})
        identity = repr((location, sorted(options.items())))
        if identity not in _caches:
            opener: Callable[..., Cache] = Cache
            _caches.setdefault(identity, opener(redis_url=location or None, **options))
        self.cache = _caches[identity]

    def _ttl(self, timeout: Any) -> float:
        seconds: float | None = self.default_timeout if timeout is DEFAULT_TIMEOUT else timeout
        return _LONGEST if seconds is None else min(seconds, _LONGEST)

    def _store(self, name: str, value: Any, ttl: float, tags: Collection[Key]) -> None:
        if ttl > 0:
            self.cache.set(name, (value, ttl, tags), ttl=ttl, tags=tags)
        else:
            self.cache.invalidate(name)

    @contextmanager
    def _locked(self, name: str) -> Iterator[tuple[Any, float, Collection[Key]] | None]:
        """Gives the entry, with the time that it has left, to one caller on any instance.

        The lock is a reservation that is never filled. Reserving the key waits for its load.
        """
        info = Info()
        with self.cache.namespace("locks").reserve(name):
            with self.cache.reserve(name, fresh=True, stale_ttl=0, info=info) as found:
                entry = found.value
            yield entry and (entry[0], max(entry[1] - info.age, 0.001), entry[2])

    def get(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        entry = self.cache.get(self.make_and_validate_key(key, version))
        return default if entry is None else entry[0]

    async def aget(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        entry = await self.cache.aget(self.make_and_validate_key(key, version))
        return default if entry is None else entry[0]

    def get_many(self, keys: Iterable[Any], version: int | None = None) -> dict[Any, Any]:
        names = {self.make_and_validate_key(key, version): key for key in keys}
        return {names[name]: entry[0] for name, entry in self.cache.get_many(names).items()}

    def get_or_set(
        self,
        key: Any,
        default: Any,
        timeout: Any = DEFAULT_TIMEOUT,
        version: int | None = None,
        *,
        tags: Collection[Key] = (),
    ) -> Any:
        """Concurrent misses share one call of `default`. A transaction stores nothing."""
        ttl = self._ttl(timeout)

        def load() -> tuple[Any, float, Collection[Key]]:
            return default() if callable(default) else default, ttl, tags

        options = {"tags": tags, "ttl": ttl} if ttl > 0 else {"tags": tags, "no_store": True}
        name = self.make_and_validate_key(key, version)
        # Django's default is what to store if there is nothing, and need not equal what there is.
        return self.cache.get_or_load(name, load, **_options_for(options), skip_verify=True)[0]

    def set(
        self,
        key: Any,
        value: Any,
        timeout: Any = DEFAULT_TIMEOUT,
        version: int | None = None,
        *,
        tags: Collection[Key] = (),
    ) -> None:
        self._store(self.make_and_validate_key(key, version), value, self._ttl(timeout), tags)

    def add(
        self,
        key: Any,
        value: Any,
        timeout: Any = DEFAULT_TIMEOUT,
        version: int | None = None,
        *,
        tags: Collection[Key] = (),
    ) -> bool:
        name = self.make_and_validate_key(key, version)
        with self._locked(name) as entry:
            if entry is None:
                self._store(name, value, self._ttl(timeout), tags)
            return entry is None

    def touch(self, key: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        name = self.make_and_validate_key(key, version)
        with self._locked(name) as entry:
            if entry is not None:
                self._store(name, entry[0], self._ttl(timeout), entry[2])
            return entry is not None

    def incr(self, key: Any, delta: int = 1, version: int | None = None) -> int:
        name = self.make_and_validate_key(key, version)
        with self._locked(name) as entry:
            if entry is None:
                raise ValueError(f"Key '{key}' not found.")
            value: int = entry[0] + delta
            self._store(name, value, entry[1], entry[2])
            return value

    def delete(self, key: Any, version: int | None = None) -> bool:
        name = self.make_and_validate_key(key, version)
        existed = self.cache.get(name) is not None
        self.cache.invalidate(name)
        return existed

    def delete_many(self, keys: Iterable[Any], version: int | None = None) -> None:
        self.cache.invalidate_many([self.make_and_validate_key(key, version) for key in keys])

    def clear(self) -> None:
        self.cache.clear()

    def invalidate_tag(self, tag: Key) -> bool:
        return self.cache.invalidate_tag(tag)

    def invalidate_on_commit(
        self,
        *keys: Any,
        tags: Iterable[Key] = (),
        version: int | None = None,
        using: str | None = None,
    ) -> None:
        """Delete keys and invalidate tags when the transaction commits or, with none, now."""
        names = [self.make_and_validate_key(key, version) for key in keys]
        invalidate_on_commit(self.cache, *names, tags=tags, using=using)

    # Django's own versions of these take no tags, or are not atomic.

    async def aget_or_set(self, *args: Any, **kwargs: Any) -> Any:
        return await sync_to_async(self.get_or_set)(*args, **kwargs)

    async def aset(self, *args: Any, **kwargs: Any) -> None:
        await sync_to_async(self.set)(*args, **kwargs)

    async def aadd(self, *args: Any, **kwargs: Any) -> bool:
        return await sync_to_async(self.add)(*args, **kwargs)

    async def aincr(self, *args: Any, **kwargs: Any) -> int:
        return await sync_to_async(self.incr)(*args, **kwargs)

    async def ainvalidate_tag(self, tag: Key) -> bool:
        return await self.cache.ainvalidate_tag(tag)
