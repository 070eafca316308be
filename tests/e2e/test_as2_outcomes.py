"""Outcomes of outbound messages after transient and permanent failures."""

import itertools
import time

import pytest

from support import Reply, Server, get_identity, get_tls_identity, make_as2_send, mime, reserve_port, wait_until
from support.as2 import configure_partners, dump_audit_trail, mentions_certificate, wait_for_outcome


@pytest.fixture
def acme(gateway):
    def configure_send(url, **send):
        return configure_partners(gateway, {"globex": {"send": make_as2_send(url, **send)}})
    return configure_send


def assert_permanent_failure(gateway, sent, code):
    conversation = gateway.wait_for_state(sent, "failed")
    assert conversation["statusCode"] == code, conversation
    for suffix in ("INITIATOR.RESPONSE", "ERROR"):
        messages = gateway.inbox.all(suffix, conversation=sent["conversation"])
        assert [message.fields["statusCode"] for message in messages] == [str(code)]
    return conversation


def test_retries_back_off_until_partner_responds(acme, java, start_server):
    times = []

    def respond_unavailable(_):
        times.append(time.monotonic())
        return Reply(503)
    server = start_server(*[respond_unavailable] * 4, default=java.make_mdn)
    gateway = acme(server.url, retry={"first": "100ms", "max": "10s"})

    sent = gateway.send(mime.ORDER, "globex", closure="mine")

    assert {"statusCode": "200", "closure": "mine"}.items() <= wait_for_outcome(gateway, sent).items()
    assert len(server.requests) == 5 and len({request.body for request in server.requests}) == 1
    # Lower bounds only, with a margin for jitter: a slow machine makes the pauses longer.
    for (earlier, later), pause in zip(itertools.pairwise(times), (0.1, 0.2, 0.4)):
        assert later - earlier >= pause / 2
    assert not gateway.inbox.all("ERROR", conversation=sent["conversation"])


def test_message_is_delivered_after_partner_recovers(acme, java):
    port = reserve_port()
    gateway = acme(f"http://127.0.0.1:{port}/as2")
    sent = gateway.send(mime.ORDER, "globex")
    wait_until(lambda: "connect" in dump_audit_trail(gateway.get_conversation(sent)).lower(), "a failed attempt")

    with Server(default=java.make_mdn, port=port):
        assert wait_for_outcome(gateway, sent)["statusCode"] == "200"


def test_send_fails_after_retry_timeout(acme, start_server):
    server = start_server(default=Reply(500, b"out of order"))
    gateway = acme(server.url, retry={"first": "50ms", "max": "100ms", "give_up_after": "1s"})
    assert "500" in dump_audit_trail(assert_permanent_failure(gateway, gateway.send(mime.ORDER, "globex"), 510))


def test_4xx_status_is_permanent_failure(acme, start_server):
    server = start_server(default=Reply(403, b"who are you?"))
    gateway = acme(server.url)
    assert "who are you?" in dump_audit_trail(
        assert_permanent_failure(gateway, gateway.send(mime.ORDER, "globex"), 403))
    assert len(server.requests) == 1


@pytest.mark.parametrize("receipt", ["sync", "async"])
@pytest.mark.parametrize("fault, code", [
    ({"receipt_disposition": "processed/error: decryption-failed"}, 640),
    ({"receipt_mic": mime.compute_mic(b"other bytes")}, 638),
], ids=["negative", "wrong MIC"])
def test_invalid_mdn_is_permanent_failure(acme, java, receipt, fault, code):
    java.set_behavior(**fault)
    gateway = acme(java.get_url(), receipt=receipt)

    conversation = assert_permanent_failure(gateway, gateway.send(mime.ORDER, "globex"), code)

    assert next(iter(fault.values())).removeprefix("processed/").split(",")[0] in dump_audit_trail(conversation)


def test_mdn_with_wrong_signer_is_not_retried_and_signer_is_audited(acme, java, start_server):
    server = start_server(default=lambda request: java.make_mdn(request, receipt_signer=get_identity("other")))
    gateway = acme(server.url)

    conversation = assert_permanent_failure(gateway, gateway.send(mime.ORDER, "globex"), 634)

    assert mentions_certificate(conversation, get_identity("other")) and len(server.requests) == 1


def test_mic_mismatch_from_line_endings_is_diagnosed(acme, java, start_server):
    payload = b"one\ntwo\n"
    partner_mic = mime.compute_mic(payload.replace(b"\n", b"\r\n"))
    server = start_server(default=lambda request: java.make_mdn(request, receipt_mic=partner_mic))
    gateway = acme(server.url, sign="none", encrypt="none")
    assert "CRLF" in dump_audit_trail(assert_permanent_failure(gateway, gateway.send(payload, "globex"), 638))


def test_status_200_without_mdn_is_failure(acme, start_server):
    server = start_server(default=Reply(200, b"<html>Welcome</html>", {"Content-Type": "text/html"}))
    gateway = acme(server.url, retry={"first": "50ms", "max": "100ms", "give_up_after": "300ms"})
    assert "receipt" in dump_audit_trail(gateway.wait_for_state(gateway.send(mime.ORDER, "globex"), "failed"))


def test_nothing_is_sent_to_a_server_that_is_not_trusted(acme, start_server):
    server = start_server(tls=get_tls_identity("impostor"))
    gateway = acme(server.url, retry={"first": "50ms", "max": "100ms", "give_up_after": "300ms"})

    conversation = assert_permanent_failure(gateway, gateway.send(mime.ORDER, "globex"), 510)

    assert "certificate" in dump_audit_trail(conversation) and not server.requests
