"""The probe in Python. See probes.py."""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from probes import Job

from tandemcache import Cache

url, budget = sys.argv[1:]
cache = Cache("wide", url or None, local_max_bytes=int(budget), local_ttl=300)


def call_for(job: Job) -> Callable[[list[str]], object]:
    value, tags = bytes(job.size), [f"tag:{i}" for i in range(job.tags)]
    if job.verb == "read" and job.batch > 1:
        return lambda keys: cache.get_many_or_load(
            keys, lambda missing: dict.fromkeys(missing, value), tags=tags
        )
    return {
        "read": lambda keys: cache.get_or_load(keys[0], lambda: value, tags=tags),
        "set": lambda keys: cache.set(keys[0], value, tags=tags),
        "invalidate": cache.invalidate_many,
        "idle": lambda _: time.sleep(job.pace_ns / 1e9),
    }[job.verb]


def run(job: Job) -> dict[str, object]:
    ids = range(job.first, job.first + min(job.keys, job.calls * job.batch))
    names = [f"{each:08x}".rjust(job.key_size, "k") for each in ids]
    batches = [names[i : i + job.batch] for i in range(0, len(names), job.batch)]
    batches *= job.calls // len(batches)
    call, times = call_for(job), []

    def run_share(index: int) -> None:
        for keys in batches[index :: job.threads]:
            began = time.perf_counter_ns()
            call(keys)
            times.append(time.perf_counter_ns() - began)

    began, cpu = time.perf_counter_ns(), time.process_time_ns()
    with ThreadPoolExecutor(job.threads) as pool:
        list(pool.map(run_share, range(job.threads)))
    cache.flush(60)
    return {
        "ns": time.perf_counter_ns() - began,
        "cpu_ns": time.process_time_ns() - cpu,
        "p99_ns": sorted(times)[len(times) * 99 // 100],
        **{name: count for name, count in cache.stats().items() if isinstance(count, int)},
    }


for line in sys.stdin:
    verb, *numbers = line.split()
    print(json.dumps(run(Job(verb, *map(int, numbers)))), flush=True)
