"""A loopback load-balancing proxy that closes connections according to DisconnectRules."""

import contextlib
import random
import socket
import threading
from dataclasses import dataclass, field
from typing import Callable

from support import reserve_port

UP, DOWN = "to the server", "to the client"


@dataclass(eq=False)
class DisconnectRule:
    """Closes the connection at a read in `direction` that contains `marker`, after skipping `skip` such reads.

    `forwarded_fraction` of that read is forwarded. Then `on_disconnect` is called with the server's port.
    """

    direction: str
    forwarded_fraction: float
    marker: bytes = b""
    skip: int = 0
    on_disconnect: Callable = lambda port: None
    triggered: threading.Event = field(default_factory=threading.Event)


def _shutdown_socket(connection, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        connection.shutdown(how)


class Proxy:
    def __init__(self, *targets):
        self.targets, self.port = list(targets), reserve_port()
        self._rules, self._sockets, self._lock = [], set(), threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=512)
        threading.Thread(target=self._accept, daemon=True).start()

    def add_rule(self, rule):
        with self._lock:
            self._rules.append(rule)
        return rule

    def remove_rule(self, rule):
        """Returns False if `rule` has already matched."""
        with self._lock, contextlib.suppress(ValueError):
            self._rules.remove(rule)
            return True
        return False

    def disconnect_all(self):
        with self._lock:
            for connection in self._sockets:
                _shutdown_socket(connection)

    def close(self):
        _shutdown_socket(self._listener)
        self._listener.close()
        self.disconnect_all()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._connect_upstream, args=(self._listener.accept()[0],), daemon=True).start()

    def _connect_upstream(self, client):
        with client:
            for port in random.sample(self.targets, len(self.targets)):
                with socket.socket() as server:
                    if server.connect_ex(("127.0.0.1", port)) == 0:
                        return self._relay(client, server, port)

    def _relay(self, client, server, port):
        for connection in (client, server):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._lock:
            self._sockets |= {client, server}
        replies = threading.Thread(target=self._pump, args=(server, client, DOWN, port), daemon=True)
        replies.start()
        self._pump(client, server, UP, port)
        replies.join()
        with self._lock:
            self._sockets -= {client, server}

    def _pump(self, source, sink, direction, port):
        rule = None
        with contextlib.suppress(OSError):
            while not rule and (data := source.recv(1 << 17)):
                if rule := self._match_rule(direction, data):
                    # Shut down the source first, so that no response to these bytes reaches it.
                    _shutdown_socket(source)
                    data = data[:int(len(data) * rule.forwarded_fraction)]
                sink.sendall(data)
        _shutdown_socket(sink, socket.SHUT_WR)
        if rule:
            rule.on_disconnect(port)
            rule.triggered.set()

    def _match_rule(self, direction, data):
        with self._lock:
            rule = next((rule for rule in self._rules if rule.direction == direction and rule.marker in data), None)
            if rule and rule.skip == 0:
                self._rules.remove(rule)
                return rule
            if rule:
                rule.skip -= 1
        return None
