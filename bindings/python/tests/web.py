"""A service for gunicorn and uvicorn. Its one row is a file."""

import os
from pathlib import Path

from tandemcache import Cache

cache = Cache(os.environ["NAME"], os.environ["URL"], local_ttl=600, redis_timeout=60)
read_row = Path(os.environ["ROW"]).read_text
cache.get_or_load("row", read_row)


def wsgi(environ, start_response):
    if environ["PATH_INFO"] == "/invalidate":
        cache.invalidate("row")
    start_response("200 OK", [])
    return [f"{os.getpid()} {cache.get_or_load('row', read_row)}".encode()]


async def asgi(scope, _, send):
    if scope["path"] == "/invalidate":
        await cache.ainvalidate("row")
    body = f"{os.getpid()} {await cache.aget_or_load('row', read_row)}".encode()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
