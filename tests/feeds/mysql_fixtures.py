"""Fixtures for MariaDB and MySQL. A file's tests share a server, and each finds `shop` empty."""

import os
from pathlib import Path

import pytest
from mysql_servers import MariaDB, MySQL


@pytest.fixture(scope="module")
def mariadb_server(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture(scope="module")
def mysql_server(tmp_path_factory):
    if Path(os.environ.get("TANDEM_BUILD", "")).name in ("asan", "tsan"):
        pytest.skip("MySQL is slow to start, so it is not run under the sanitizers")
    if not Path(MySQL.program).exists():
        pytest.skip("MySQL is not installed: ./dev test gets it where micromamba is present")
    with MySQL(tmp_path_factory.mktemp("mysql")) as server:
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
