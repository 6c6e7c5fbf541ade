"""The rehearsal of docs/runbook.md: a planted fault in the running demo is found and repaired."""

import os
import shlex
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from processes import PATIENCE, spawn, tandem, wait_until

SHOP = Path(os.environ["TANDEM_BUILD"]) / "examples" / "shop"


@pytest.fixture
def shop(redis, tmp_path):
    """The variables that the demo says to export."""
    if not (SHOP / "tandem-demo").exists():
        pytest.skip("the demo is not built")
    command = [SHOP / "tandem-demo", "--serve", "--reads", 3000, "--url", redis.url]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with spawn(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            line = next(line for line in demo.stdout if line.startswith("export"))
            yield dict(word.split("=", 1) for word in shlex.split(line)[1:])
        finally:
            demo.terminate()
        assert demo.wait(PATIENCE) == 0
    assert not list(tmp_path.iterdir())


def test_a_price_that_changed_behind_the_shops_back(shop):
    def run(*arguments, status=0):
        return tandem(*arguments, env=shop, status=status, errors="replace")

    def audit(*arguments, status):
        truth = ["--", SHOP / "shop-truth", shop["SHOP_DB"]]
        return run("audit", "--grace", "1ms", *arguments, *truth, status=status).stdout

    def is_cached(key, within):
        return run("get", key, "--within", within, status=None).returncode == 0

    wait_until(lambda: is_cached("SKU-00001", "offers") and is_cached("1/0", "lists"))
    audit("--pattern", "SKU-00001", status=0)
    with closing(sqlite3.connect(shop["SHOP_DB"], timeout=PATIENCE)) as db, db:
        db.execute("UPDATE products SET price_cents = 500 WHERE id = 1")

    found = audit("--pattern", "SKU-00001", status=4)
    assert "SKU-00001 in products" in found
    assert "SKU-00001 in offers" in found
    run("invalidate", "--key", "SKU-00001", "--within", "products")
    audit("--pattern", "SKU-00001", status=0)
    assert "1/0 in lists" in audit("--prefix", "1/", "--repair", status=4)
    audit("--prefix", "1/", status=0)
