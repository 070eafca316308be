"""Certificates change while messages flow both ways, and none of them fails."""

import contextlib
import datetime
import ssl
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import fetch, get_identity, get_tls_identity, make_as2_send, make_host, mime, wait_until
from support.as2 import configure_partners, mentions_certificate, send_to_java, wait_for_delivery, wait_for_rejection

YESTERDAY, NEXT_WEEK = ({"from": str(datetime.date.today() + datetime.timedelta(d))} for d in (-1, 7))


@pytest.fixture
def configure(gateway, java):
    def apply(keys, certificates):
        settings = {"send": make_as2_send(java.get_url()), "partner": {"certificates": certificates}}
        configure_partners(gateway, {"globex": settings}, hosts={"acme": make_host("acme", keys=keys)})
    return apply


@contextlib.contextmanager
def run_background_traffic(exchange):
    """Repeats `exchange` from before the block until after it, and raises what it raised."""
    started, stop_event = threading.Event(), threading.Event()

    def repeat():
        try:
            while not stop_event.is_set():
                exchange()
                started.set()
            exchange()
        finally:
            started.set()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(repeat)
        started.wait()
        try:
            yield
        finally:
            stop_event.set()
        future.result()


def exchange_documents(gateway, java, **options):
    receipt = java.send(gateway, **options)
    assert (receipt.disposition, receipt.mic_matches) == ("processed", "true")
    send_to_java(gateway, java, "globex")


def test_host_key_rollover(gateway, java, configure):
    old, new, partner_certificates = get_identity("acme"), get_identity("acme-next"), [
        get_identity("globex").to_certificate_config()]
    java.set_behavior(peer_identity=[old, new])
    configure([old.to_key_config()], partner_certificates)

    with run_background_traffic(lambda: exchange_documents(gateway, java, peer_identity=[old, new])):
        configure([old.to_key_config(), new.to_key_config(**NEXT_WEEK)], partner_certificates)
        assert send_to_java(gateway, java, "globex")[1].signer == str(old.serial)
        early = java.send(gateway, peer_identity=new, signed_receipt=False)
        configure([old.to_key_config(), new.to_key_config(**YESTERDAY)], partner_certificates)
        late = java.send(gateway, peer_identity=old, signed_receipt=False)
        conversation, seen = send_to_java(gateway, java, "globex")
        configure([new.to_key_config()], partner_certificates)

    assert seen.signer == str(new.serial)
    assert mentions_certificate(conversation, new) and not mentions_certificate(conversation, old)
    for result, used in ((early, new), (late, old)):
        assert mentions_certificate(gateway.get_conversation(wait_for_delivery(gateway, result.sent_id)), used)
    assert wait_for_rejection(gateway,
                              java.send(gateway, peer_identity=old, receipt="none").sent_id)["statusCode"] == 632


def test_partner_certificate_rollover(gateway, java, configure):
    old, new, host_keys = get_identity("globex"), get_identity("globex-next"), [get_identity("acme").to_key_config()]
    java.set_behavior(local_identity=[old, new])
    configure(host_keys, [old.to_certificate_config()])

    with run_background_traffic(lambda: exchange_documents(gateway, java)):
        configure(host_keys, [old.to_certificate_config(), new.to_certificate_config(**NEXT_WEEK)])
        assert send_to_java(gateway, java, "globex")[1].recipient == str(old.serial)
        early = java.send(gateway, local_identity=new)
        configure(host_keys, [old.to_certificate_config(), new.to_certificate_config(**YESTERDAY)])
        late = java.send(gateway, local_identity=old)
        conversation, seen = send_to_java(gateway, java, "globex")

    assert seen.recipient == str(new.serial)
    assert mentions_certificate(conversation, new) and mentions_certificate(conversation, old)
    for result, used, unused in ((early, new, old), (late, old, new)):
        inbound = gateway.get_conversation(wait_for_delivery(gateway, result.sent_id))
        assert mentions_certificate(inbound, used) and not mentions_certificate(inbound, unused)
    configure(host_keys, [new.to_certificate_config()])
    assert wait_for_rejection(gateway, java.send(gateway, local_identity=old).sent_id)["statusCode"] == 634


def test_tls_certificate_rollover(gateway, java, configure):
    old, new = get_tls_identity(), get_tls_identity("renewed")
    configure([get_identity("acme").to_key_config()], [get_identity("globex").to_certificate_config()])
    bundle = gateway.write("both.crt", old.certificate.read_bytes() + new.certificate.read_bytes())

    def exchange():
        headers, body = mime.split_entity(java.pack())
        reply = fetch("POST", gateway.as2_url, body, headers, trust=types.SimpleNamespace(certificate=bundle))
        assert java.parse_mdn(reply).disposition == "processed"

    def serves_certificate(certificate_identity):
        return ssl.get_server_certificate(("127.0.0.1",
                                           gateway.public_port)) == certificate_identity.certificate.read_text()

    with run_background_traffic(exchange):
        for current in (new, old):
            gateway.install_tls(current)
            wait_until(lambda: serves_certificate(current), "the other TLS certificate")
