"""Blocking reads on a greenlet, as under gevent or SQLAlchemy's run_sync().

A switch moves the C stack, where the library keeps a read while it calls the loader. A reservation
is on the heap instead. It must not wait for another's load, which may need this very thread.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _core
from ._errors import TandemError
from ._loading import BatchJob, Job
from ._types import SOURCES, Key, Loaded

if TYPE_CHECKING:
    from ._core import _Answer


def may_switch() -> bool:
    module = sys.modules.get("greenlet")
    return module is not None and module.getcurrent().parent is not None


def read(cache: _core.Handle, _: None, key: Key, options: Mapping[str, Any], job: Job) -> _Answer:
    if isinstance(job, BatchJob):
        raise TandemError("get_many_or_load() cannot run on a greenlet: use get_or_load()")
    status, load, facts = answer = _core.reserve(cache, key, {**options, "wait_timeout": 0})
    if status != _core.MISS:
        return answer
    status = _core.CANCELLED
    try:
        with job.running(load):
            result = job.call(load)
            status = job.supply(load, result)
    finally:
        load.finish(_core.LOAD_FAILED if job.failure else status)
    if job.failure:
        return _core.LOAD_FAILED, job.failure.message.decode(), None
    loaded = result if isinstance(result, Loaded) else Loaded(result)
    version = -1 if loaded.version is None else loaded.version
    return status, loaded.value, facts and (SOURCES.index("loader"), 0, 0, version)
