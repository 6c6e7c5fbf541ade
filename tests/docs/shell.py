"""Finding the commands in a shell sample."""

import itertools
import re
import shlex

OPERATORS = set("|&;()")
END = re.compile(r"[<>]|--$")
PREFIXES = re.compile(r"\w+=.*|sudo|time|timeout|\d+|do|then")


def lines(sample):
    """Each line of commands, with the output that a `console` sample shows for it."""
    text = re.sub(r"\\\n|(?<=\|)\n", " ", sample.text)
    if sample.language == "console":
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    return [(line, "") for line in text.splitlines() if line]


def commands(line):
    """The words of each, from its program up to any redirection or `--`. Nothing is expanded."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for is_operator, words in itertools.groupby(lexer, lambda word: {word[:1]} <= OPERATORS):
        words = itertools.dropwhile(PREFIXES.fullmatch, words)
        words = list(itertools.takewhile(lambda word: not END.match(word), words))
        if words and not is_operator:
            yield words
