"""What the extension calls, on any thread."""

import itertools
import logging
import weakref
from collections.abc import Callable

from ._errors import CycleError, OutdatedError, OverloadedError, TandemError

Credentials = Callable[[], tuple[str | None, str]]

logger = logging.getLogger("tandemcache")
_LEVELS = (logging.INFO, logging.WARNING, logging.ERROR)
_numbers = itertools.count(1)
_listeners: "weakref.WeakValueDictionary[int, Listener]" = weakref.WeakValueDictionary()


class Listener:
    """Receives one cache's callbacks, which name it by its number."""

    def __init__(self, name: str, credentials: Credentials | None) -> None:
        self.name = name
        self.credentials = credentials
        self.number = next(_numbers)
        _listeners[self.number] = self


def log(number: int, level: int, message: str) -> None:
    listener = _listeners.get(number)
    logger.log(_LEVELS[level], "%s: %s", listener.name if listener else "a closed cache", message)


def credentials(number: int) -> tuple[str | None, str] | None:
    listener = _listeners.get(number)
    if listener is None or listener.credentials is None:
        return None
    try:
        user, password = listener.credentials()
    except Exception:
        logger.exception("%s: the credentials function failed", listener.name)
        return None
    return user, password


def error_for(status: int, message: str) -> TandemError:
    from . import _core  # it imports this module

    kinds: dict[int, type[TandemError]] = {
        _core.CYCLE: CycleError,
        _core.OVERLOADED: OverloadedError,
        _core.OUTDATED: OutdatedError,
    }
    return kinds.get(status, TandemError)(message)
