"""Python and JavaScript run on a real Redis, each sample in a process of its own."""

import os
import sys

import pytest
from samples import CONTEXT, ROOT, each, run


@each("python")
def test_python_runs(sample, redis, tmp_path):
    (file := tmp_path / "sample.py").write_text(sample.using(redis))
    run(sys.executable, CONTEXT / "python_samples.py", sample.name, file, redis.url, cwd=tmp_path)


@each("js")
@pytest.mark.skipif("TANDEMCACHE_ADDON" not in os.environ, reason="the Node binding is not built")
def test_javascript_runs(sample, redis, tmp_path):
    (modules := tmp_path / "node_modules").mkdir()
    (modules / "tandemcache").symlink_to(ROOT)
    (modules / "keyv").symlink_to(ROOT / "bindings/node/node_modules/keyv")
    (file := tmp_path / "sample.mjs").write_text(sample.using(redis))
    run("node", CONTEXT / "node_samples.mjs", sample.name, file, redis.url)
