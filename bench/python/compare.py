"""Measures tandemcache beside cachetools, redis-py and cashews. ./dev bench --python runs it.

The contenders of a row take turns, and each is given its median round. This process, its threads
and Redis share one core, except in the asyncio row.
"""

import argparse
import asyncio
import inspect
import json
import os
import statistics
import sys
import time

import cachetools
import cashews

import redis
from tandemcache import Cache

IN_FLIGHT = 64
TEXT = "x" * 100
OBJECT = {
    "id": 48213,
    "name": "Ada Lovelace",
    "email": "ada.lovelace@example.com",
    "active": True,
    "score": 97.25,
    "manager": None,
    "roles": ["admin", "editor", "billing"],
    "address": {"street": "12 St James's Square", "city": "London", "postcode": "SW1Y 4JH"},
    "bio": "Wrote the first published algorithm for a machine. " * 6,
    "orders": [
        {"id": 9000 + i, "sku": f"SKU-{i:06}", "quantity": i, "price": 19.5 + i, "state": "shipped"}
        for i in range(6)
    ],
}


def never():
    raise AssertionError("a read that was to hit missed")


def encode(value):
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def pin(pids, cores):
    for pid in pids:
        for thread in os.listdir(f"/proc/{pid}/task"):
            os.sched_setaffinity(int(thread), cores)


class Contenders:
    """Each method reads `keys`, whose values are distinct, in the way that its library is used."""

    def __init__(self, url, name):
        self.name = name
        self.tandem = Cache(name, url, local_ttl=3600, ttl=3600, redis_timeout=10)
        self.tandem_remote = Cache(name, url, local_ttl=0, redis_timeout=10)
        self.ttl_cache = cachetools.TTLCache(maxsize=100_000, ttl=3600)
        self.redis = redis.Redis.from_url(url)
        self.cashews, self.cashews_remote = cashews.Cache(), cashews.Cache()
        self.cashews.setup(url, client_side=True, client_side_prefix="near:", suppress=False)
        self.cashews_remote.setup(url, max_connections=2 * IN_FLIGHT, suppress=False)
        self.decode = bytes.decode if name == "text" else json.loads

    async def fill(self, values):
        for key, value in values.items():
            self.tandem.set(key, value)
            self.ttl_cache[key] = value
            self.redis.set(f"plain:{key}", encode(value))
            await self.cashews.set(key, value, expire=3600)
            await self.cashews_remote.set(key, value, expire=3600)
        for key, value in values.items():
            assert self.tandem.get(key) == self.tandem_remote.get(key) == value
            assert await self.cashews.get(key) == await self.cashews_remote.get(key) == value

    async def close(self):
        await self.cashews.close()
        await self.cashews_remote.close()
        await self.tandem.aclose()
        await self.tandem_remote.aclose()

    def tandem_l1(self, keys, cache=None):
        cache = cache or self.tandem
        for key in keys:
            cache.get_or_load(key, never)

    def tandem_l2(self, keys):
        self.tandem_l1(keys, self.tandem_remote)

    async def tandem_l1_awaited(self, keys, cache=None):
        cache = cache or self.tandem
        for key in keys:
            await cache.aget_or_load(key, never)

    async def tandem_in_flight(self, keys):
        shares = (keys[i::IN_FLIGHT] for i in range(IN_FLIGHT))
        await asyncio.gather(*(self.tandem_l1_awaited(s, self.tandem_remote) for s in shares))

    def cachetools_l1(self, keys):
        cache = self.ttl_cache
        for key in keys:
            cache.get(key)

    def redis_get(self, keys):
        client, decode = self.redis, self.decode
        for key in keys:
            decode(client.get("plain:" + key))

    async def cashews_l1(self, keys, cache=None):
        cache = cache or self.cashews
        for key in keys:
            await cache.get(key)

    async def cashews_l2(self, keys):
        await self.cashews_l1(keys, self.cashews_remote)

    async def cashews_in_flight(self, keys):
        await asyncio.gather(*(self.cashews_l2(keys[i::IN_FLIGHT]) for i in range(IN_FLIGHT)))


# Work, passes over the keys, Tandem's method, and each peer's with its targets for text and JSON.
ROWS = [
    ("L1 hit", 5, "tandem_l1", [("cachetools_l1", 3, None), ("cashews_l1", 10, 2)]),
    ("L1 hit, awaited", 5, "tandem_l1_awaited", [("cashews_l1", 10, 2)]),
    ("L2 hit", 1, "tandem_l2", [("redis_get", 1.5, None), ("cashews_l2", 4, 2)]),
    ("64 L2 hits in flight", 2, "tandem_in_flight", [("cashews_in_flight", 8, 2)]),
]


async def measure(methods, keys, rounds):
    """Microseconds for each read."""
    times = [[] for _ in methods]
    for _ in range(rounds + 1):
        for method, taken in zip(methods, times, strict=True):
            began = time.perf_counter()
            if inspect.isawaitable(result := method(keys)):
                await result
            taken.append((time.perf_counter() - began) / len(keys) * 1e6)
    return [statistics.median(taken[1:]) for taken in times]


async def compare(options, name, values, cores):
    contenders = Contenders(options.url, name)
    await contenders.fill(values)
    pids = [os.getpid(), contenders.redis.info("server")["process_id"]]
    met = True
    for work, passes, ours, peers in ROWS:
        pin(pids, cores if "flight" in work else {min(cores)})
        methods = [getattr(contenders, method) for method in (ours, *(peer[0] for peer in peers))]
        own, *others = await measure(methods, list(values) * passes, options.rounds)
        for (peer, *targets), other in zip(peers, others, strict=True):
            target = targets[name != "text"]
            is_met = target is None or other / own >= target
            met &= is_met
            verdict = f"{target:>6}x  {'met' if is_met else 'MISSED'}" if target else ""
            print(
                f"{work + ', ' + name:28}{own:9.2f}  {peer.split('_')[0]:11}{other:9.2f}"
                f"{other / own:8.1f}x{verdict}",
                flush=True,
            )
    await contenders.close()
    return met


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="a Redis of its own, on this machine")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--keys", type=int, default=1000)
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    options = parser.parse_args()
    numbers, cores = range(options.keys), os.sched_getaffinity(0)
    print(f"Python {sys.version.split()[0]}, {options.keys} keys, ", end="")
    print(f"text of {len(TEXT)} bytes, JSON of {len(encode(OBJECT))} bytes")
    print(f"{'Work':28}{'µs':>9}  {'Peer':11}{'µs':>9}{'Speed':>9}{'Target':>7}")
    texts = {f"text:{i}": f"{i}{TEXT}"[: len(TEXT)] for i in numbers}
    objects = {f"json:{i}": OBJECT | {"id": i} for i in numbers}
    met = [await compare(options, *kind, cores) for kind in (("text", texts), ("JSON", objects))]
    return int(options.check and not all(met))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
