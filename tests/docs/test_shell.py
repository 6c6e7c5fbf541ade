"""Commands are checked against the programs' help, and run if they need only files and a Redis."""

import functools
import json
import lzma
import os
import re
import sys

import pytest
import shell
from processes import tandem
from samples import BUILD, ROOT, each, named, run

from tandemcache import Cache

# What ./dev hands its other options to.
DEV_PROGRAMS = {
    "demo": [BUILD / "examples/shop/tandem-demo"],
    "bench": [BUILD / "bench/tandem-bench"],
    "bench --feeds": [sys.executable, ROOT / "bench/feeds/main.py"],
    "bench --node": ["node", ROOT / "bench/node/main.mjs"],
    "bench --peers": [sys.executable, ROOT / "bench/peers/main.py"],
    "bench --python": [sys.executable, ROOT / "bench/python/compare.py"],
    "bench --wide": [sys.executable, ROOT / "bench/wide/main.py"],
    "torture": [BUILD / "tests/torture/torture"],
    "torture --feeds": [sys.executable, "-m", "torture"],
}
RUNNABLE = re.compile(r"cat |printf |tandem (simulate|rules|get|set|invalidate|clear|explain)\b")
MISS = 4


@functools.cache
def help_of(*command):
    return run(*command, "--help")


def options_in(words):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", " ".join(words)))


def check_tandem(words):
    """Options must be spelled in full, though the parser takes less."""
    command, rest = [BUILD / "bin/tandem"], words[1:]
    while (
        " COMMAND " in help_of(*command).partition("\n")[0]
        and rest
        and re.fullmatch("[a-z]+", rest[0])
    ):
        command.append(rest.pop(0))
    assert options_in(rest) <= options_in([help_of(*command), "--help"])


def check_dev(words):
    usage = help_of(ROOT / "dev")
    jobs = [" ".join(words[1:end]) for end in (3, 2)]
    job = next((job for job in jobs if re.search(rf"^  {re.escape(job)}\s", usage, re.M)), None)
    assert job or words[1:] in ([], ["--help"]), f"./dev has no command {words[1]}"
    if job and (options := options_in(words) - {*job.split(), "--help"}):
        assert options <= options_in([help_of(*DEV_PROGRAMS[job])])


@functools.cache
def packages(variable):
    return set(
        run(
            "bash", "-c", f'source scripts/packages.sh; echo "${{{variable}[@]}}"', cwd=ROOT
        ).split()
    )


def commands_in(sample):
    return [words for line, _ in shell.lines(sample) for words in shell.commands(line)]


@each("sh", "console")
def test_commands_and_options_exist(sample):
    script = sample.text if sample.language == "sh" else "\n".join(dict(shell.lines(sample)))
    run("bash", "-n", input=script)
    for words in commands_in(sample):
        if words[0] == "tandem":
            check_tandem(words)
            # It parses each value, and stops here. Twice, in case the last option lacks its value.
            tandem(*words[1:], "--help", "--help")
        elif words[0] == "./dev":
            check_dev(words)
        elif words[:2] == ["apt-get", "install"]:
            assert set(words[2:]) <= packages("all_packages") | {"make", "curl"}


@each("inline", where=lambda sample: sample.text.startswith(("tandem ", "./dev ")))
def test_commands_named_in_sentences_exist(sample):
    words = sample.text.split()
    (check_tandem if words[0] == "tandem" else check_dev)(words)


def test_the_readme_installs_every_library():
    words = set(named("readme_install_2", "sh").text.split())
    assert packages("library_packages") - words <= {"ninja-build", "libc6-dev"}


def runnable_lines(sample):
    """A line that names a server is never run. tests/feeds/test_runbook.py follows the runbook."""
    return [
        (line, output)
        for line, output in shell.lines(sample)
        if "tandem " in line and "://" not in line and sample.page.stem != "runbook"
        if all(RUNNABLE.match(" ".join(words)) for words in shell.commands(line))
    ]


@pytest.fixture
def files(tmp_path):
    """Those that the pages name."""
    keys = "".join(f"key{n * n % 101}\n" for n in range(500))
    change = {"op": "c", "source": {"table": "users"}, "after": {"id": 1, "team_id": 8}}
    contents = {
        "web07.txt": keys,
        "p6.txt": keys,
        "log.csv": "key,size\n" + keys.replace("\n", ",100\n"),
        "monitor.txt": 'OK\n1700000000.000001 [0 127.0.0.1:50000] "GET" "user:1"\n',
        "report.json": "{}",
        "events.json": json.dumps(change),
        "rules.yaml": named("rules", "yaml").text,
    }
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "keys.txt.xz").write_bytes(lzma.compress(keys.encode(), preset=0))
    capture = {"capture_one_in": 1, "capture_secret": "sixteen bytes or more"}
    for name in ("shop.cap", "host-1.cap"):
        with Cache("shop", capture_path=str(tmp_path / name), **capture) as cache:
            cache.get_or_load("user:1", lambda: "Ada")
    return tmp_path


@each("sh", "console", where=runnable_lines)
def test_it_runs(sample, redis, files):
    environment = {
        "PATH": f"{BUILD}/bin:{os.defpath}",
        "TANDEM_URL": redis.url,
        "TANDEM_NAME": "shop",
    }
    for line, shown in runnable_lines(sample):
        line = re.sub(r"--requests \S+", "--requests 10k", line)
        output = run(
            "bash", "-o", "pipefail", "-c", line, cwd=files, env=environment, statuses=(0, MISS)
        )
        if shown and line.startswith("tandem rules"):  # the rest shows times, and other caches
            assert output == shown
