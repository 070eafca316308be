"""A loopback TCP proxy that can stall its traffic without closing a connection."""

import contextlib
import socket
import threading

from .environment import reserve_port


class StallingProxy:
    """After `stall_after(marker)`, the first response that contains `marker` and all later traffic wait until
    `resume()`."""

    def __init__(self, target_port):
        self.target_port, self.port = target_port, reserve_port()
        self.stalled, self._flowing, self._marker = threading.Event(), threading.Event(), None
        self._flowing.set()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def stall_after(self, marker):
        self._marker = marker

    def stall(self):
        self._marker = None
        self._flowing.clear()
        self.stalled.set()

    def resume(self):
        self._flowing.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.resume()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept_connections(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay_connection, args=(self._listener.accept()[0],), daemon=True).start()

    def _relay_connection(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            responses = threading.Thread(target=self._copy_stream, args=(server, client, True), daemon=True)
            responses.start()
            self._copy_stream(client, server, False)
            responses.join()

    def _copy_stream(self, source, sink, is_response):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 17):
                if is_response and self._marker and self._marker in data:
                    self.stall()
                self._flowing.wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
