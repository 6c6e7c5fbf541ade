"""Rules, SQL, messages and settings are given to the programs that they are for."""

import json
import re

import pytest
from broker_servers import MockKafka
from confluent_kafka import Producer
from installed import make_certificate
from mysql_servers import MariaDB
from postgres_server import Postgres
from processes import Worker, tandem
from redis_server import Listener
from samples import each

MYSQL_PAGES = {"binlog.md"}


@each("yaml")
def test_rules_are_valid(sample, tmp_path):
    heads = {"- table": "version: 1\nrules:\n", "patterns": "version: 1\n", "version": ""}
    head = heads[sample.text.partition(":")[0]]
    (file := tmp_path / "rules.yaml").write_text(head + sample.text)
    assert json.loads(tandem("rules", "check", file, "--json").stdout)["problems"] == []


@pytest.fixture(scope="module")
def shop():
    with Postgres() as server:
        server.admin.run("CREATE DATABASE shop")
        with server.database() as database:
            for table in ("users", "teams"):
                database.run(f"CREATE TABLE {table} (id int PRIMARY KEY, name text)")
            tandem("outbox", "init", "--db", database.url)
            yield database


@each("sql", where=lambda sample: sample.page.name not in MYSQL_PAGES)
def test_postgresql_runs_it(sample, shop):
    shop.run(sample.text)


@each("sql", where=lambda sample: sample.page.name in MYSQL_PAGES)
def test_mariadb_runs_it(sample):
    with MariaDB() as server:
        server.sql(*sample.text.strip().removesuffix(";").split(";\n"))


@each("json")
def test_json_is_well_formed(sample):
    assert json.loads(sample.text)


@each("json", where=lambda sample: sample.name == "relay_messages")
def test_a_consumer_applies_the_message(sample, redis):
    with MockKafka() as kafka, Listener(redis, "shop") as bus:
        kafka.publish("invalidations", sample.text)
        source = ["--from", kafka.url("invalidations"), "--group", "eu"]
        with Worker("consume", *source, "--url", redis.url, "--name", "shop"):
            bus.expect("t:team:8", "k/5/lists:\udcff\0")


@each("properties")
def test_librdkafka_takes_the_settings(sample, tmp_path):
    text = re.sub(r"/\S+\.pem", str(make_certificate(tmp_path)[0]), sample.text)
    settings = dict(line.split("=", 1) for line in text.splitlines())
    Producer(settings | {"bootstrap.servers": "", "log_level": 0})
