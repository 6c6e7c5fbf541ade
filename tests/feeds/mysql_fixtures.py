"""Fixtures for MariaDB and MySQL. A file's tests share a server, and each finds `shop` empty."""

from pathlib import Path

import pytest
from installed import PRESET
from mysql_servers import MariaDB, MySQL


@pytest.fixture(scope="module")
def mariadb_server():
    with MariaDB() as server:
        yield server


@pytest.fixture(scope="module")
def mysql_server():
    if PRESET in ("asan", "tsan"):
        pytest.skip("MySQL is slow to start, so it is not run under the sanitizers")
    if not Path(MySQL.program).exists():
        pytest.skip("MySQL is not installed: ./dev test gets it where micromamba is present")
    with MySQL() as server:
        yield server


@pytest.fixture
def mariadb(mariadb_server):
    mariadb_server.reset()
    return mariadb_server


@pytest.fixture
def mysql(mysql_server):
    mysql_server.reset()
    return mysql_server


@pytest.fixture(params=["mariadb", "mysql"])
def any_mysql(request):
    """Runs the test on each."""
    return request.getfixturevalue(request.param)
