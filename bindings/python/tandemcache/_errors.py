class TandemError(Exception):
    """An option, a limit or a connection setting was refused, or the cache is closed."""


class CycleError(TandemError):
    """A loader asked for a key that it is loading."""


class OverloadedError(TandemError):
    """Too many loads are waiting. Answer with a 503, not with a query of your own."""


class OutdatedError(TandemError):
    """The loader gave a version below `min_version`."""
