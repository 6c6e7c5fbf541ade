"""The servers are those of tests/feeds, which is on PYTHONPATH."""

import pytest
from redis_server import Redis

pytest.register_assert_rewrite("samples")


@pytest.fixture(scope="session")
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def redis(redis_server):
    """Empty, since the samples all call their cache "shop"."""
    redis_server.client.flushall()
    return redis_server
