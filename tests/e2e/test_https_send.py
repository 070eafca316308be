"""Plain HTTPS to a partner's web server."""

import base64
import select
import socket
import socketserver
import threading

import pytest

from support import (Gateway, Reply, get_identity, get_tls_identity, make_agreement, make_config, make_https_send, mime,
                     reserve_port)
from support.as2 import dump_audit_trail, wait_for_outcome

SHORT_RETRY = {"first": "50ms", "max": "100ms", "give_up_after": "300ms"}


class Tunnel(socketserver.StreamRequestHandler):
    """An HTTP proxy that connects to its server's `target` and nowhere else."""

    def handle(self):
        self.server.request_lines.append(self.rfile.readline().decode().strip())
        while self.rfile.readline().strip():
            pass
        with socket.create_connection(self.server.target) as upstream:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {self.connection: upstream, upstream: self.connection}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)


@pytest.fixture(scope="module")
def acme():
    """Its environment names a proxy where nothing listens, which no transfer may use."""
    unreachable_url = f"http://127.0.0.1:{reserve_port()}"
    with Gateway(env={"https_proxy": unreachable_url, "no_proxy": "", "NO_PROXY": ""}) as gateway:
        yield gateway


@pytest.fixture
def send(acme):
    """Returns the conversation once it has ended, and the fields of its INITIATOR.RESPONSE."""
    def send_to(url, fields=None, **settings):
        acme.apply(make_config(make_agreement("acme", "globex", make_https_send(url, **settings))))
        sent = acme.send(mime.ORDER, "globex", **(fields or {}))
        result = wait_for_outcome(acme, sent)
        return acme.get_conversation(sent), result
    return send_to


@pytest.fixture
def server(start_server):
    return start_server(tls=get_tls_identity())


def test_the_url_names_the_transaction_and_the_login_goes_as_basic(send, server):
    fields = {"transactionID": "PO 1&2", "fileName": "März.edi", "contentType": "application/edi-x12"}
    _, result = send(f"{server.url}/in?site=7", fields, login_as="acme")

    [request] = server.requests
    assert (result["statusCode"], request.method, request.path) == ("200", "POST", "/in")
    assert request.query == {"site": "7", "fromTp": "acme", "toTp": "globex", "operationID": "BC/1.0/Notify",
                             "transID": "PO 1&2", "fileName": "März.edi"}
    assert (request.body, request.headers["Content-Type"]) == (mime.ORDER, "application/edi-x12")
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"acme:secret-of-acme").decode()


def test_a_bearer_token_and_extra_headers_are_sent_and_kept_secret(acme, send, server):
    conversation, _ = send(server.url, bearer_token="token-7f3a", headers={"X-Api-Key": "key-91c2"})

    headers = server.requests[0].headers
    assert (headers["Authorization"], headers["X-Api-Key"]) == ("Bearer token-7f3a", "key-91c2")
    visible = acme.log + dump_audit_trail(conversation) + acme.cli("export").stdout
    assert "token-7f3a" not in visible and "key-91c2" not in visible


def test_a_client_certificate_is_presented(send, start_server):
    server = start_server(tls=get_tls_identity(), client=get_identity("acme-client"))
    assert send(server.url, retry=SHORT_RETRY)[1]["statusCode"] == "510"
    assert send(server.url, client_certificate=get_identity("acme-client").to_key_config())[1]["statusCode"] == "200"
    [request] = server.requests
    assert request.client_certificate["subject"] == ((("commonName", "acme-client"),),)


def test_connection_is_tunneled_through_proxy(send, server):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads, proxy.request_lines, proxy.target = True, [], server.server_address
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        _, result = send(server.url, proxy=f"http://127.0.0.1:{proxy.server_address[1]}")
        proxy.shutdown()

    assert result["statusCode"] == "200" and server.requests[0].body == mime.ORDER
    assert proxy.request_lines == [f"CONNECT 127.0.0.1:{server.server_port} HTTP/1.1"]


@pytest.mark.parametrize("case", ["system roots", "another certificate", "another name"])
def test_a_server_that_is_not_trusted_gets_nothing(send, start_server, case):
    presented = get_identity("elsewhere.example") if case == "another name" else get_tls_identity("impostor")
    trust = {"system roots": None, "another certificate": str(get_tls_identity().certificate),
             "another name": str(presented.certificate)}[case]
    server = start_server(tls=presented)

    conversation, result = send(server.url, trust=trust, retry=SHORT_RETRY)

    assert result["statusCode"] == "510" and "certificate" in dump_audit_trail(conversation)
    assert not server.requests


def test_retries_carry_the_same_transaction(send, server):
    server.script = [Reply(503), None, Reply(429)]
    assert send(server.url)[1]["statusCode"] == "200"
    assert len(server.requests) == 4 and len({(r.query["transID"], r.body) for r in server.requests}) == 1


@pytest.mark.parametrize("status", [302, 401, 422])
def test_4xx_or_redirect_status_is_reported_as_outcome(send, server, status):
    server.default = Reply(status, b"not here", {"Location": f"{server.url}/other"})
    _, result = send(server.url, login_as="acme")
    assert result["statusCode"] == str(status) and len(server.requests) == 1


def test_plain_http_requires_tls_off(acme, send, start_server):
    server = start_server()
    rejected = acme.apply(make_config(make_agreement("acme", "globex", make_https_send(server.url))), check=False)
    assert rejected.returncode != 0 and "tls: off" in rejected.stdout + rejected.stderr
    assert send(server.url, tls="off")[1]["statusCode"] == "200"
