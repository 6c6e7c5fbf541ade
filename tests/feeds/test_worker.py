"""What all workers share, shown on an outbox in SQLite: health, the log and stopping."""

import re
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest
from processes import PATIENCE, tandem, wait_until


@pytest.fixture
def run(file_outbox, cache_options):
    return [*file_outbox.run, *cache_options]


def port_of(worker):
    worker.wait_for_log("on port")
    return int(re.search(r"on port (\d+)", worker.log)[1])


def ask(port, path="/healthz", host="127.0.0.1", method="GET"):
    with closing(HTTPConnection(host, port, PATIENCE)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_health_is_served_on_loopback_alone(run, start):
    port = port_of(start(*run, "--listen", 0))
    wait_until(lambda: ask(port) == (200, "ok\n"))
    assert "\ntandem_feeds_source_up 1\n" in ask(port, "/metrics")[1]
    assert (ask(port, "/")[0], ask(port, method="POST")[0]) == (404, 405)
    # This could not be bound if the worker listened on every address.
    socket.create_server(("127.0.0.2", port)).close()
    assert "already in use" in tandem(*run, "--listen", port, status=1).stderr
    for address in ("65536", "http", "127.0.0.1:", "::1", "+1"):
        assert "PORT or HOST:PORT" in tandem(*run, "--listen", address, status=2).stderr


def test_health_is_served_by_ipv6(run, start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6")
    assert ask(port_of(start(*run, "--listen", "[::1]:0")), "/metrics", "::1")[0] == 200


def test_health_returns_when_another_worker_finishes_the_rows(run, start, file_outbox, redis, name):
    unreachable = ["--url", f"{redis.url}.none", "--name", name]
    port = port_of(start(*file_outbox.run, *unreachable, "--listen", 0))
    file_outbox.add(("key", "a"))
    wait_until(lambda: ask(port) == (503, "deliveries are failing\n"))
    start(*run)
    file_outbox.drain()
    wait_until(lambda: ask(port) == (200, "ok\n"))


def test_a_source_that_is_down_is_unhealthy_and_each_cause_is_logged(
    cache_options, start, tmp_path
):
    url = f"postgresql://u@/d?host={tmp_path}&port=5432"
    worker = start("outbox", "run", "--db", url, *cache_options, listen=True)
    worker.wait_for_log("No such file")
    assert ask(worker.port) == (503, "not connected to the source\n")
    (tmp_path / ".s.PGSQL.5432").touch()
    worker.wait_for_log("refused")
    errors = worker.metrics()["tandem_feeds_source_errors_total"]
    wait_until(lambda: worker.metrics()["tandem_feeds_source_errors_total"] > errors)
    assert worker.log.count("will retry") == 2


def test_a_name_with_no_instance_is_pointed_out(run, start, file_outbox, redis, name):
    start(*run).wait_for_log("watching")
    wait_until(lambda: redis.client.pubsub_channels(f"{name}:*"))
    right, wrong = start(*run), start(*file_outbox.run, "--url", redis.url, "--name", "mistyped")
    for worker in right, wrong:
        worker.wait_for_log("watching")
    assert "no instance" not in right.log
    assert re.search(f"no instance of the cache 'mistyped'.*{name}", wrong.log)


def test_no_server_holds_up_a_stop_for_long(run, start, file_outbox, redis):
    worker = start(*run, "--timeout", "1d")
    file_outbox.add(("key", "first"))
    file_outbox.drain()
    with redis.stalled():
        file_outbox.add(("key", "held"))
        file_outbox.wait_for(1, "state = 'claimed'")
        worker.stop()
    assert file_outbox.unfinished() == ["held"]
