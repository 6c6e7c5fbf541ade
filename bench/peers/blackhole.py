"""A proxy to Redis that can swallow the traffic of subscriptions, and closes nothing."""

import contextlib
import re
import select
import socket
import socketserver
import threading

SUBSCRIBES = re.compile(rb"\r\n([sp]?subscribe|tracking)\r\n", re.IGNORECASE)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = host, port
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.subscriptions: set[Relay] = set()
        self.swallowed: set[Relay] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def swallow(self) -> None:
        """Only the present ones: a client that notices may subscribe again."""
        self.swallowed = set(self.subscriptions)


class Relay(socketserver.BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        with socket.create_connection(self.server.target) as redis, contextlib.suppress(OSError):
            other = {self.request: redis, redis: self.request}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                if SUBSCRIBES.search(data):
                    self.server.subscriptions.add(self)
                if self not in self.server.swallowed:
                    other[end].sendall(data)
