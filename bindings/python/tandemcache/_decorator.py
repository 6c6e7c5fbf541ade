"""`@cache.cached`."""

from __future__ import annotations

import functools
import inspect
import re
import string
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from ._reading import Options, as_tuple
from ._types import Key

if TYPE_CHECKING:
    from ._cache import Cache

P = ParamSpec("P")
Q = ParamSpec("Q")
R_co = TypeVar("R_co", covariant=True)
Template = str | Callable[..., Key]


class CachedFunction(Protocol[P, R_co]):
    """A decorated function. Its attributes take the same arguments, a method's `self` included."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    def key(self, *args: Any, **kwargs: Any) -> Key: ...
    def invalidate(self, *args: Any, **kwargs: Any) -> bool: ...
    async def ainvalidate(self, *args: Any, **kwargs: Any) -> bool: ...
    @overload
    def __get__(self, instance: None, owner: Any, /) -> CachedFunction[P, R_co]: ...
    @overload
    def __get__(
        self: CachedFunction[Concatenate[Any, Q], R_co], instance: object, owner: Any, /
    ) -> CachedFunction[Q, R_co]: ...


class _Namer:
    """Makes the key and the tags from a call's arguments."""

    def __init__(self, function: Callable[..., Any], templates: tuple[Template, ...]) -> None:
        self.signature = inspect.signature(function)
        self.templates = templates
        parameters = self.signature.parameters
        is_plain = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values())
        self.plain_count = len(parameters) if is_plain else -1
        self.names = tuple(parameters)
        for template in templates:
            fields = string.Formatter().parse(template) if isinstance(template, str) else ()
            for _, field, _, _ in fields:
                if field is not None and re.split(r"[.\[]", field)[0] not in parameters:
                    raise TypeError(f"{{{field}}} in {template!r} names no parameter")

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Key]:
        if len(args) == self.plain_count and not kwargs:
            values = dict(zip(self.names, args, strict=False))
        else:
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            values = bound.arguments
        return [
            template.format_map(values) if isinstance(template, str) else template(*args, **kwargs)
            for template in self.templates
        ]


def decorate(
    cache: Cache,
    key: Template,
    tags: Collection[Template],
    options: Options,
    function: Callable[P, R_co],
) -> CachedFunction[P, R_co]:
    name = _Namer(function, (key, *as_tuple(tags, "tags")))

    def blocking(*args: Any, **kwargs: Any) -> Any:
        key, *tags = name(args, kwargs)
        return cache.get_or_load(key, lambda: function(*args, **kwargs), tags=tags, **options)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        key, *tags = name(args, kwargs)
        return await cache.aget_or_load(
            key, lambda: function(*args, **kwargs), tags=tags, **options
        )

    def key_of(*args: Any, **kwargs: Any) -> Key:
        return name(args, kwargs)[0]

    is_async = inspect.iscoroutinefunction(function)
    wrapper = functools.update_wrapper(awaiting if is_async else blocking, function)
    vars(wrapper).update(
        key=key_of,
        invalidate=lambda *args, **kwargs: cache.invalidate(key_of(*args, **kwargs)),
        ainvalidate=lambda *args, **kwargs: cache.ainvalidate(key_of(*args, **kwargs)),
    )
    return cast("CachedFunction[P, R_co]", wrapper)
