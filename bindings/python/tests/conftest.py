import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, Server

from tandemcache import Cache


@pytest.fixture(scope="session")
def server():
    with tempfile.TemporaryDirectory() as directory:
        started = Server(directory)
        yield started
        started.stop()


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def connect(server, name):
    """Opens instances of one cache, with timeouts that a busy machine does not reach."""
    opened = []

    def open_instance(url=server.url, **settings):
        patient = {"redis_timeout": PATIENCE, "wait_timeout": PATIENCE, "max_staleness": PATIENCE}
        opened.append(Cache(name, url, **patient | settings))
        return opened[-1]

    yield open_instance
    for cache in opened:
        cache.close()


@pytest.fixture
def cache(connect):
    return connect()


@pytest.fixture
def other(connect):
    return connect()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as executor:
        yield executor
