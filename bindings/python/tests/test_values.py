import asyncio
import collections
import datetime
import enum
import json
import pickle
import random

import pytest
from support import never

from tandemcache import Info, Loaded, TandemError

VALUES = [0, False, "", b"", [], {}, "1", 1, 1.0, -0.0, 1e300, 2**64 - 1, -(2**63), "é\0😀"]
VALUES += [b"\xff\0", [None, {"a": [1.5, True]}], "x" * 100_000, {"long": "y" * 100_000}]
ITSELF = []
ITSELF.append(ITSELF)
REFUSED = [(1, 2), [(1,)], {1: "a"}, datetime.date(2020, 1, 1), float("nan"), [float("inf")], {1}]
REFUSED += [2**64, "\ud800", ["\ud800"], {"\ud800": 1}, [b"a"], bytearray(b"a"), ITSELF]
REFUSED += [collections.OrderedDict(), enum.IntEnum("E", "a").a, enum.StrEnum("E", "a").a]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_is_the_same_from_every_tier(cache, other, value):
    got = [cache.get_or_load("k", lambda: value), cache.get_or_load("k", never)]
    got += [other.get_or_load("k", never), cache.get_many(["k"])["k"], cache.get("k", "absent")]
    assert list(map(repr, got)) == [repr(value)] * 5
    assert other.stats()["redis_hits"] == 1
    assert cache.stats()["local_hits"] == 3


@pytest.mark.parametrize("value", REFUSED, ids=range(len(REFUSED)))
def test_a_value_that_would_change_is_refused(cache, value):
    with pytest.raises(TypeError):
        cache.set("k", value)
    with pytest.raises(TypeError):
        cache.get_or_load("k", lambda: value)
    assert cache.get_or_load("k", lambda: "next") == "next"


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("value", "options"), [(None, {}), ({1}, {}), (2, {"ttl": 0})])
def test_a_set_that_is_refused_still_invalidates(cache, other, is_async, value, options):
    assert cache.get_or_load("k", lambda: "old") == "old"
    assert cache.flush()
    with pytest.raises((TypeError, TandemError)):
        if is_async:
            asyncio.run(cache.aset("k", value, **options))
        else:
            cache.set("k", value, **options)
    assert cache.get("k") is other.get("k", fresh=True) is None


def draw(generator, depth=0):
    size = range(generator.randrange(5))
    kind = generator.randrange(depth == 0 and 4, 6 if depth < 4 else 4)
    if kind == 4:
        return [draw(generator, depth + 1) for _ in size]
    if kind == 5:
        return {chr(generator.randrange(0xD000)): draw(generator, depth + 1) for _ in size}
    return [None, generator.random() * 1e9, generator.getrandbits(63), "text"][kind]


def scribble(value):
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, (list, dict)):
            scribble(item)
    value.clear()


def test_changing_an_object_never_changes_the_cache(connect):
    cache, generator = connect(None), random.Random(1)
    for key in map(str, range(2000)):
        value = draw(generator)
        expected = repr(value)
        if generator.random() < 0.5:
            cache.set(key, value)
        scribble(cache.get_or_load(key, value.copy))
        scribble(value)
        for _ in range(4):
            hit = cache.get(key)
            assert repr(hit) == expected
            scribble(hit)


def test_more_json_than_is_kept_parsed(connect):
    cache, padding = connect(None), "x" * 4000
    for number in range(2000):
        cache.set(str(number), [number, padding])
    for number in list(range(2000)) * 4:
        assert cache.get(str(number)) == [number, padding]


def test_only_none_is_not_found(cache):
    assert cache.get_or_load("k", lambda: None) is None
    assert cache.get_or_load("k", never) is None
    assert cache.get("k", 7) == cache.get("k", default=7) == cache.get("missing", default=7) == 7
    assert cache.get_or_load("tagged", lambda: Loaded(None, tags=["t"])) is None
    cache.invalidate_tag("t")
    assert cache.get_or_load("tagged", lambda: 1) == 1
    with pytest.raises(TypeError, match="not found"):
        cache.set("k", None)


def test_json_is_stored_as_other_languages_read_it(cache, server, name):
    cache.set("k", {"a": [1, "é"]})
    assert '{"a":[1,"é"]}'.encode() in server.client.get(f"{name}:@k:k")


def test_a_codec_carries_other_types_and_is_never_assumed(connect, other):
    pickling = connect(codec=pickle)
    value = (datetime.date(2020, 1, 1), {1: 2})
    pickling.set("k", value)
    assert (
        pickling.get("k")
        == pickling.get("k")
        == pickling.namespace("n").get_or_load("k", lambda: value)
    )
    assert pickling.get("k") == value
    assert other.get("k", "miss") == "miss"
    other.set("plain", [1])
    assert pickling.get("plain") == [1]


@pytest.mark.parametrize("is_batch", [False, True])
def test_a_value_that_cannot_be_decoded_is_replaced(connect, is_batch, caplog):
    connect(codec=pickle).set("k", "old")
    cache, info = connect(codec=json), Info()
    assert cache.get("k", info=info) is None
    assert info.source == "nowhere"
    if is_batch:
        assert cache.get_many_or_load(["k"], lambda _: {"k": "new"}) == {"k": "new"}
    else:
        assert cache.get_or_load("k", lambda: "new") == "new"
    assert connect(codec=json).get_or_load("k", never) == "new"
    assert cache.stats()["loads"] == 1
    assert "cannot be decoded" in caplog.text


def test_a_codec_that_cannot_read_its_own_output_raises(connect):
    class Broken:
        dumps, loads = staticmethod(pickle.dumps), staticmethod(json.loads)

    with pytest.raises(ValueError):
        connect(codec=Broken).get_or_load("k", lambda: 1)


def test_names_are_text_or_bytes_within_the_limit(cache):
    cache.set("é\0", 1)
    assert cache.get("é\0".encode()) == 1
    with pytest.raises(TandemError, match="4096"):
        cache.get("k" * 4097)
    for key in (1, None, "\ud800"):
        with pytest.raises(TypeError):
            cache.get(key)
    for tags in ("one", [1], iter(["a"])):
        with pytest.raises(TypeError, match="tag"):
            cache.get_or_load("k", never, tags=tags)
