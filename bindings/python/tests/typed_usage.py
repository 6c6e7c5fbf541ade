"""Checked by mypy, and never run."""

from typing import assert_type

from tandemcache import Cache, Loaded

cache = Cache("shop", ttl=300)


@cache.cached(key="user:{id}")
def user(id: int) -> str:
    return str(id)


class Users:
    @cache.cached(key="user:{id}")
    async def read(self, id: int) -> str:
        return str(id)


async def use() -> None:
    assert_type(cache.get_or_load("k", lambda: 1, tags=["t"]), int)
    assert_type(cache.get_or_load("k", lambda: Loaded("v", ttl=1)), str)
    assert_type(await cache.aget_or_load("k", lambda: Users().read(1)), str)
    assert_type(cache.get_many_or_load(["k"], lambda keys: {"k": 1}), dict[str, int])
    assert_type(user(1), str)
    user("1")  # type: ignore[arg-type]
    cache.set("k", 1, fresh=True)  # type: ignore[call-arg]
