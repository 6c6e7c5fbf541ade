"""The measurements. Each gives one row: its figures, its target, and whether that is met."""

import os
import random
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from any_database import connect, query
from processes import PATIENCE, wait_until
from rig import CACHE, await_delivered, delivered

from tandemcache import Cache

COMMITS, WARM_UP = 400, 10
BACKLOG = 100_000
BASELINE_SECONDS = 2
SIZES = (100_000, 1_000_000)


def time_one_commit(connection, cache, item, has_outbox):
    """Milliseconds from sending COMMIT to its reply, and to the entry's leaving L1."""
    key = f"item:{item}"
    query(connection, "BEGIN")
    query(connection, f"UPDATE items SET version = version + 1 WHERE id = {item}")
    if has_outbox:
        query(connection, f"INSERT INTO tandem_outbox (kind, target) VALUES ('key', '{key}')")
    wait_until(lambda: cache.get_or_load(key, lambda: "old") and cache.peek(key))
    began = time.perf_counter()
    query(connection, "COMMIT")
    committed = time.perf_counter()
    while cache.peek(key):
        assert time.perf_counter() < began + PATIENCE, f"{key} is never invalidated"
        time.sleep(0.00005)
    return (committed - began) * 1000, (time.perf_counter() - began) * 1000


def delay(rig, feed):
    rig.empty("items")
    rig.fill_items(WARM_UP + COMMITS)
    dice, samples = random.Random(1), []
    with (
        getattr(rig, f"{feed}_worker")(),
        Cache(CACHE, rig.redis.url) as cache,
        closing(connect(rig.database.url)) as connection,
    ):
        for item in range(WARM_UP + COMMITS):
            time.sleep(dice.uniform(0, 0.01))  # out of step with a worker that polls
            samples.append(time_one_commit(connection, cache, item, feed == "outbox"))
    commits, delays = zip(*samples[WARM_UP:], strict=True)
    median, p99 = statistics.median(delays), statistics.quantiles(delays, n=100)[98]
    figures = [f"{ms:.2f} ms" for ms in (statistics.median(commits), median, p99)]
    return [*figures, "median under 10 ms"], median < 10


def drain(rig, count):
    """Rows a second, from before the worker starts until the table is empty; and its memory."""
    rig.empty("tandem_outbox")
    rig.fill_outbox(count)
    began = time.perf_counter()
    with rig.outbox_worker() as worker:
        await_delivered(worker, count)
        rig.database.outbox.wait_for(0)
        return count / (time.perf_counter() - began), worker.peak_memory()


def backlog(rig, _):
    rig.empty("tandem_outbox")
    rig.fill_outbox(BACKLOG)
    program = Path(os.environ["TANDEM_BUILD"]) / "bench/feeds/tandem-row-by-row"
    command = [program, rig.database.url, rig.redis.url, CACHE, str(BASELINE_SECONDS)]
    baseline = float(subprocess.check_output(command))
    assert rig.database.outbox.count() <= BACKLOG - baseline, "the baseline leaves its rows behind"
    rate, _ = drain(rig, BACKLOG)
    figures = [f"{rate:,.0f}/s", f"{baseline:,.0f}/s", f"{rate / baseline:.1f}x"]
    return [*figures, "at least 5x"], rate >= 5 * baseline


def follow(rig, count):
    """Rows a second, from the commit to the last acknowledgement; and the worker's memory."""
    rig.empty("items")
    with rig.capture_worker() as worker:
        before = delivered(worker)
        rig.fill_items(count)
        began = time.perf_counter()
        return count / (await_delivered(worker, before + count) - began), worker.peak_memory()


def memory(rig, feed):
    (_, small), (rate, large) = ((drain if feed == "outbox" else follow)(rig, n) for n in SIZES)
    figures = [f"{small / 2**20:.1f} MiB", f"{large / 2**20:.1f} MiB", f"{rate:,.0f}/s"]
    return [*figures, "flat: within 10%"], large <= 1.1 * small


# Each with its heading.
GROUPS = {
    delay: ["From COMMIT to a remote L1", "COMMIT alone", "Median", "p99"],
    backlog: [f"A backlog of {BACKLOG:,} rows", "Tandem", "Row by row", "Ratio"],
    memory: ["One transaction: peak memory", *(f"{size:,} rows" for size in SIZES), "Speed"],
}
