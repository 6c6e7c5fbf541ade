"""An in-process cache in front of Redis, kept right by invalidation."""

from . import _core, _process
from ._cache import Cache
from ._decorator import CachedFunction
from ._errors import CycleError, OutdatedError, OverloadedError, TandemError
from ._filter import Filter
from ._guard import WriteGuard
from ._loading import Reservation, add_tags, decline, route
from ._process import metrics
from ._tracing import Operation
from ._types import Codec, Info, Key, Loaded, Route, Target

__all__ = [
    "METRICS_TYPE",
    "Cache",
    "CachedFunction",
    "Codec",
    "CycleError",
    "Filter",
    "Info",
    "Key",
    "Loaded",
    "Operation",
    "OutdatedError",
    "OverloadedError",
    "Reservation",
    "Route",
    "TandemError",
    "Target",
    "WriteGuard",
    "add_tags",
    "decline",
    "metrics",
    "route",
]
METRICS_TYPE = _core.METRICS_TYPE
__version__ = _core.VERSION

_process.install_hooks()
