"""The blocks of code in README.md and docs/."""

import os
import re
import subprocess
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from processes import PATIENCE

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["TANDEM_BUILD"])
CONTEXT = Path(__file__).parent / "context"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LOCAL_REDIS = "redis://127.0.0.1:6379"


@dataclass
class Sample:
    """`name` is its page and heading, and from the second of a language there, a number. It
    outlasts edits around the sample, so a context can be found by it."""

    page: Path
    line: int
    name: str
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def using(self, redis):
        """The text, for a private Redis. No sample may reach a server that is not the test's."""
        assert "://" not in self.text.replace(LOCAL_REDIS, ""), f"{self}: use {LOCAL_REDIS}"
        return self.text.replace(LOCAL_REDIS, redis.url)


def _samples_of(page):
    """Code inside a sentence has the language "inline"."""
    section, seen = page.stem, Counter()
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.type == "heading_open" and token.tag != "h1":
            section = f"{page.stem} {following.content}"
        elif token.type in ("fence", "code_block"):
            name = "_".join(re.findall(r"[a-z0-9]+", section.lower()))
            seen[name, token.info] += 1
            name += f"_{count}" if (count := seen[name, token.info]) > 1 else ""
            yield Sample(page, token.map[0] + 2, name, token.info, textwrap.dedent(token.content))
        for span in token.children or []:
            if span.type == "code_inline":
                yield Sample(page, token.map[0] + 1, "", "inline", span.content)


SAMPLES = [sample for page in PAGES for sample in _samples_of(page)]


def named(name, language):
    return next(sample for sample in SAMPLES if (sample.name, sample.language) == (name, language))


def each(*languages, where=lambda sample: True):
    """Runs a test on each such sample, of which there must be some."""
    chosen = [sample for sample in SAMPLES if sample.language in languages and where(sample)]
    assert chosen, f"no page has {languages}"
    return pytest.mark.parametrize("sample", chosen, ids=str)


def run(*command, statuses=(0,), **options):
    """Returns what it printed on standard output."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, "input": ""} | options
    done = subprocess.run(list(map(str, command)), **options)
    assert done.returncode in statuses, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout
