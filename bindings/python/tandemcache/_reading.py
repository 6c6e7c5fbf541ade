"""The reads that L1 did not answer, and what their answers mean."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core, _failures, _greenlets
from ._core import INVALID, LOAD_FAILED, OK, UNDECODABLE
from ._hooks import error_for, logger
from ._loading import BatchJob, Job
from ._types import SOURCES, Info, Key, Target

if TYPE_CHECKING:
    from ._cache import Cache
    from ._core import _Answer

T = TypeVar("T")
Options = Mapping[str, Any]


class UndecodableError(Exception):
    """Stored values that must be invalidated, and then loaded with `options`."""

    def __init__(self, keys: list[Key], options: Options) -> None:
        self.targets = tuple(map(Target.key, keys))
        # The second time, whoever wrote them was quicker to write them again.
        self.options = _Retry(options, bypass=isinstance(options, _Retry))


class _Retry(dict[str, Any]):
    pass


def as_tuple(items: Iterable[T], what: str) -> tuple[T, ...]:
    if isinstance(items, (str, bytes)):
        raise TypeError(f"{what} must be a collection, not {type(items).__name__}")
    return tuple(items)


def as_targets(targets: Iterable[Target | Key]) -> tuple[Target, ...]:
    items = as_tuple(targets, "targets")
    return tuple(item if isinstance(item, Target) else Target.key(item) for item in items)


def payload_of(answer: _Answer) -> Any:
    status, payload, _ = answer
    if status < INVALID:
        return payload
    raise (status == LOAD_FAILED and _failures.find(payload)) or error_for(status, payload)


def _fill(info: Info, facts: tuple[int, int, int, int]) -> Info:
    source, expired, age_ms, version = facts
    info.source, info.expired, info.age = SOURCES[source], bool(expired), age_ms / 1000
    info.version = version if version >= 0 else None
    return info


def _report_undecodable(key: Key, error: BaseException) -> None:
    if not isinstance(error, Exception):
        raise error
    logger.warning("the value of %r cannot be decoded, and counts as a miss: %r", key, error)


def value_of(key: Key, answer: _Answer, options: Options, job: Job | None) -> Any:
    """None if there is none."""
    status, payload, facts = answer
    if status == UNDECODABLE:
        if job and job.has_run:
            raise payload
        _report_undecodable(key, payload)
        if job:
            raise UndecodableError([key], options)
        payload, facts = None, facts and (0, 0, 0, -1)
    if facts:
        _fill(options["info"], facts)
    return payload if status < INVALID else payload_of(answer)


def values_of(
    keys: tuple[Key, ...], answer: _Answer, options: Options, job: BatchJob | None
) -> dict[Any, Any]:
    values, undecodable = {}, []
    for key, (status, payload, facts) in zip(keys, payload_of(answer), strict=True):
        if status == OK:
            values[key] = payload
        elif status == UNDECODABLE:
            if job and key in job.missing:
                raise payload
            _report_undecodable(key, payload)
            undecodable.append(key)
        if facts:
            options["info"][key] = _fill(Info(), facts)
    if job and undecodable:
        raise UndecodableError(undecodable, options)
    return values


def _plan(
    cache: Cache, subject: Any, loader: Callable[..., Any] | None, is_batch: bool
) -> tuple[Callable[..., _Answer], Callable[..., Any], Job | None]:
    if is_batch:
        return _core.read_many, values_of, BatchJob(cache, loader, subject) if loader else None
    return _core.read, value_of, Job(cache, loader) if loader else None


def check_loader(loader: T) -> T:
    if not callable(loader):
        raise TypeError(f"a loader must be callable, not {type(loader).__name__}")
    return loader


def read(
    cache: Cache,
    subject: Any,
    loader: Callable[..., Any] | None,
    options: Options,
    is_batch: bool = False,
) -> Any:
    function, interpret, job = _plan(cache, subject, loader, is_batch)
    if job and _greenlets.may_switch():
        function = _greenlets.read
    status = INVALID
    try:
        answer = function(cache, None, subject, options, job)
        status = answer[0]
        return interpret(subject, answer, options, job)
    except UndecodableError as found:
        targets, options = found.targets, found.options
    finally:
        if job:
            job.end(is_answered=status < INVALID)
    cache.invalidate_many(targets)
    return read(cache, subject, loader, options, is_batch)


async def aread(
    cache: Cache,
    subject: Any,
    loader: Callable[..., Any] | None,
    options: Options,
    is_batch: bool = False,
) -> Any:
    pumps = cache._family.pumps
    pump = pumps.find() or await pumps.open(cache)
    function, interpret, job = _plan(cache, subject, loader, is_batch)
    choice = options.get("background")
    background = choice is None or choice
    status = INVALID
    try:
        answer = await pump.call(function, cache, (subject, options, job), job, background)
        status = answer[0]
        return interpret(subject, answer, options, job)
    except UndecodableError as found:
        targets, options = found.targets, found.options
    finally:
        if job:
            job.end(is_answered=status < INVALID)
    await cache.ainvalidate_many(targets)
    return await aread(cache, subject, loader, options, is_batch)
