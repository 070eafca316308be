"""A minimal HTTP client and a scriptable HTTP server."""

import http.client
import http.server
import json
import ssl
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from .environment import DEFAULT_TIMEOUT_SECONDS, wait_until
from .keys import get_tls_identity


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    @property
    def text(self):
        return self.body.decode(errors="replace")

    def json(self):
        return json.loads(self.body)

    def expect(self, *statuses):
        assert self.status in statuses, f"HTTP {self.status}: {self.text[:2000]}"
        return self


def connect(url, trust=None, client=None):
    """`trust` is the server's Identity, and `client` is the Identity for client authentication."""
    parts = urlsplit(url)
    if parts.scheme == "http":
        return http.client.HTTPConnection(parts.netloc, timeout=2 * DEFAULT_TIMEOUT_SECONDS)
    context = ssl.create_default_context(cafile=(trust or get_tls_identity()).certificate)
    if client:
        context.load_cert_chain(client.certificate, client.key)
    return http.client.HTTPSConnection(parts.netloc, timeout=2 * DEFAULT_TIMEOUT_SECONDS, context=context)


def fetch(method, url, body=None, headers=None, trust=None, client=None):
    """Sends one request on a new connection. The reply's header names are case-insensitive."""
    connection = connect(url, trust, client)
    try:
        connection.request(method, urlsplit(url)._replace(scheme="", netloc="").geturl(), body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.read(), response.headers)
    finally:
        connection.close()


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: http.client.HTTPMessage
    body: bytes
    client_certificate: dict | None


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        target = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        peer = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        query = dict(parse_qsl(target.query, keep_blank_values=True))
        request = Request(self.command, target.path, query, self.headers, body, peer)
        reply = self.server.respond(request)
        self.close_connection = True
        if isinstance(reply, Reply):
            self.send_response(reply.status)
            framing = {"Content-Length": str(len(reply.body)), "Connection": "close"}
            for name, value in {**framing, **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)
        elif reply:
            self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Records `requests`, and responds with the next item of `script`, or else with `default`.

    An item is a Reply, raw bytes, None to disconnect, or a function from the Request to one of those.
    `tls` is the server's Identity; with `client`, only that Identity may connect.
    """

    request_queue_size = 128

    def __init__(self, *script, default=Reply(), tls=None, client=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script, self.default, self.requests = list(script), default, []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.certificate, tls.key)
            if client:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client.certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            step = self.script.pop(0) if self.script else self.default
        return step(request) if callable(step) else step

    def wait(self, count=1):
        """Waits for at least `count` requests, and returns all of them."""
        wait_until(lambda: len(self.requests) >= count, f"{count} requests at {self.url}")
        return list(self.requests)

    def close(self):
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()
