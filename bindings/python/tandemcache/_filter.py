from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

from . import _core
from ._types import Key

if TYPE_CHECKING:
    from ._cache import Cache


class Filter(_core.Resource):
    """A Bloom filter of the keys that exist. Reads that name it skip Redis and the loader for most
    others. Opening and building block: on an event loop, use `asyncio.to_thread()`."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        _core.open_filter(self, cache)

    @property
    def ready(self) -> bool:
        """Whether it is ruling keys out. If not, and Redis is up, it needs building."""
        return _core.filter_is_ready(self)

    def build(
        self,
        keys: Callable[[], Iterable[Key]],
        *,
        capacity: int,
        ttl: float,
        error_rate: float = 0.01,
    ) -> None:
        """Make the filter of every instance from `keys()`, which must read the primary.

        It is called once the build has begun, so that no row added meanwhile is missed.
        """
        _core.build_filter(self, keys, capacity, error_rate, ttl)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
