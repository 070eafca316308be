"""Proxies between a gateway and its database."""

import contextlib
import os
import select
import shutil
import socket
import socketserver
import threading

from .daemon import Daemon
from .environment import require


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        generation = self.server.generation
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            while data := (source := select.select(list(peers), [], [])[0][0]).recv(65536):
                if generation == self.server.generation:
                    peers[source].sendall(data)


class DiscardingProxy(socketserver.ThreadingTCPServer):
    """After discard_traffic(), the open connections accept bytes and forward none. New ones work."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.port, self.generation = ("127.0.0.1", target_port), self.server_address[1], 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def discard_traffic(self):
        self.generation += 1

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class PgBouncer(Daemon):
    def __init__(self, postgres, pool_mode):
        super().__init__("pgbouncer")
        program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
        require(program, "pgbouncer is not installed")
        (self.home / "users").write_text(f'"waybill" "{postgres.password}"\n')
        (self.home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {self.home / 'users'}\npool_mode = {pool_mode}\n")
        self.command = [program, *(["--user=postgres"] if os.geteuid() == 0 else []), self.home / "pgbouncer.ini"]
