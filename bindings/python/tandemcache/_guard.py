from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Self

from . import _core
from ._reading import payload_of
from ._tracing import Operation, span
from ._types import Key

if TYPE_CHECKING:
    from ._cache import Cache
    from ._core import _Answer


class WriteGuard:
    """Keeps a key out of the cache, on every instance, for a `with` or `async with` block.

    Set `version` or `position` inside the block, once they are known. `acknowledged` is False while
    the guard, and afterwards its last invalidation, holds on this instance alone.
    """

    _guard: _core.Resource

    def __init__(self, cache: Cache, key: Key, options: Mapping[str, Any]) -> None:
        self._cache = cache
        self._key = key
        self._options = options
        self.version: int | None = options.get("version")
        self.position: Key | None = options.get("position")
        self.acknowledged = False

    def _span(self, name: str) -> AbstractContextManager[Operation]:
        return span(self._cache, name, (self._key,))

    def _note(self, operation: Operation, answer: _Answer) -> Any:
        self.acknowledged = operation.acknowledged = answer[0] == _core.OK
        return payload_of(answer)

    def _ending(self, has_failed: bool) -> Mapping[str, Any]:
        # A version that was rolled back would keep the real row out of the cache.
        version = None if has_failed else self.version
        return {**self._options, "version": version, "position": self.position}

    def __enter__(self) -> Self:
        with self._span("write_begin") as operation:
            answer = _core.write_begin(self._cache, None, self._key, self._options)
            self._guard = self._note(operation, answer)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            with self._span("write_end") as operation:
                options = self._ending(bool(kind))
                self._note(operation, _core.write_end(self._cache, None, self._guard, options))
        finally:
            self._guard._close()

    async def __aenter__(self) -> Self:
        begun = asyncio.ensure_future(self._begin())
        try:
            await asyncio.shield(begun)
        except asyncio.CancelledError:
            await begun  # a guard cannot be ended before Redis has answered
            await self.__aexit__(asyncio.CancelledError)
            raise
        return self

    async def _begin(self) -> None:
        with self._span("write_begin") as operation:
            answer = await self._cache._submit(_core.write_begin, self._key, self._options)
            self._guard = self._note(operation, answer)

    async def __aexit__(self, kind: object, *_: object) -> None:
        try:
            with self._span("write_end") as operation:
                options = self._ending(bool(kind))
                answer = await self._cache._submit(_core.write_end, self._guard, options)
                self._note(operation, answer)
        finally:
            self._guard._close()
