"""The plain values that calls take and give. Durations are in seconds."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, Protocol, TypedDict, TypeVar

if TYPE_CHECKING:
    from ._cache import Cache
    from ._filter import Filter

T_co = TypeVar("T_co", covariant=True)
Key = str | bytes
Source = Literal["nowhere", "local", "redis", "shared", "loader", "filter"]
SOURCES: tuple[Source, ...] = ("nowhere", "local", "redis", "shared", "loader", "filter")
KEY, TAG, NAMESPACE, ALL, NEW_KEY = range(5)


class Codec(Protocol):
    """Turns values into bytes and back. The modules `pickle` and `msgpack` are codecs."""

    def dumps(self, value: Any, /) -> bytes | str: ...
    def loads(self, data: bytes, /) -> Any: ...


@dataclass(frozen=True, slots=True)
class Loaded(Generic[T_co]):
    """A loader's value, with what it learned by reading it."""

    value: T_co
    _: KW_ONLY
    tags: Collection[Key] = ()
    ttl: float | None = None
    version: int | None = None
    store: bool = True
    """False keeps the value from the cache and from other callers."""


@dataclass(slots=True)
class Info:
    """Pass one as a read's `info`, to learn where the answer came from."""

    source: Source = "nowhere"
    expired: bool = False
    age: float = 0.0
    version: int | None = None


class Route(NamedTuple):
    """Where a loader can safely read. "caught_up": a replica that has reached `positions`."""

    use: Literal["primary", "caught_up", "replica"]
    positions: tuple[str, ...]


class Target(NamedTuple):
    """Something to invalidate. `within` is a namespace of the cache, in place of the one called."""

    kind: int
    name: Key
    within: Cache | None
    version: int | None

    @classmethod
    def key(cls, key: Key, *, version: int | None = None, within: Cache | None = None) -> Target:
        return cls(KEY, key, within, version)

    @classmethod
    def new_key(cls, key: Key, *, within: Cache | None = None) -> Target:
        """The key of a new row, which is also added to the filter."""
        return cls(NEW_KEY, key, within, None)

    @classmethod
    def tag(cls, tag: Key) -> Target:
        return cls(TAG, tag, None, None)

    @classmethod
    def namespace(cls, name: Key, *, within: Cache | None = None) -> Target:
        return cls(NAMESPACE, name, within, None)

    @classmethod
    def all(cls, *, within: Cache | None = None) -> Target:
        return cls(ALL, "", within, None)


class Settings(TypedDict, total=False):
    ttl: float | None
    ttl_jitter_percent: int | None
    not_found_ttl: float | None
    schema: int | None
    local_ttl: float | None
    local_max_bytes: int | None
    local_shards: int | None
    local_policy: Literal["default", "lru"] | None
    max_staleness: float | None
    redis_timeout: float | None
    wait_timeout: float | None
    max_load: float | None
    max_connections: int | None
    failover: Literal["drop", "keep"] | None
    stale_ttl: float | None
    refresh_ahead_percent: int | None
    max_concurrent_loads: int | None
    max_loads_per_second: int | None
    max_queued_loads: int | None
    outage_staleness: float | None
    replica_lag: float | None
    guarded_reads: Literal["load", "wait"] | None
    tls_ca_file: str | None
    tls_cert_file: str | None
    tls_key_file: str | None
    tls_server_name: str | None
    capture_path: str | None
    capture_secret: str | None
    capture_one_in: int | None
    capture_max_bytes: int | None
    verify_one_in: int | None
    verify_grace: float | None


class _ValueOptions(TypedDict, total=False):
    schema: int | None
    stale_ttl: float | None


class _LookOptions(_ValueOptions, total=False):
    fresh: bool
    skip_local: bool
    min_version: int | None
    filter: Filter | None


class LoaderOptions(_LookOptions, total=False):
    ttl: float | None
    no_store: bool
    bypass: bool
    skip_verify: bool
    wait_timeout: float | None
    background: bool


class _Tags(TypedDict, total=False):
    tags: Collection[Key] | None


class _OneKey(_Tags, total=False):
    info: Info | None


class _ManyKeys(_Tags, total=False):
    info: dict[Any, Info] | None


class PeekOptions(_LookOptions, _Tags): ...


class ReadOptions(_LookOptions, _OneKey): ...


class LoadOptions(LoaderOptions, _OneKey): ...


class ReadManyOptions(_LookOptions, _ManyKeys): ...


class LoadManyOptions(LoaderOptions, _ManyKeys): ...


class WriteOptions(TypedDict, total=False):
    version: int | None
    position: Key | None
    repeat_after: float | None


class SetOptions(WriteOptions, _ValueOptions, _Tags, total=False):
    ttl: float | None
