"""Invalid input at /as2: the audit records the reason, and the response does not disclose it."""

import socket

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15

from support import Gateway, fetch, get_identity, mime, new_id, wait_until
from support.as2 import (build_request, configure_partners, dump_audit_trail, mentions_certificate, post, start_post,
                         wait_for_delivery, wait_for_rejection)

PART = mime.make_document()


@pytest.fixture(scope="module")
def acme():
    with Gateway(tls=False) as gateway:
        expired = get_identity("old", valid_days=(-20, -10))
        yield configure_partners(gateway, {
            "globex": {},
            "old": {"partner": {"certificates": [expired.to_certificate_config()]}},
            "web": {"receive": [{"transport": "https"}],
                    "partner": {"login": {"user": "web", "password": new_id()}}},
        })


def test_unknown_partner_is_audited_and_response_leaks_no_names(acme, java):
    message = java.encrypt_entity(java.sign_entity(PART))
    unknown_sender = post(acme, message, {"AS2-From": "NOBODY"}).expect(403)
    unknown_receiver = post(acme, message, {"AS2-To": "NOWHERE"}).expect(403)

    # Apart from the echoed names, the response does not reveal which party is unknown.
    assert unknown_sender.text.replace("NOBODY", "GLOBEX") == unknown_receiver.text.replace("NOWHERE", "ACME")
    conversation = wait_for_rejection(acme, unknown_sender.message_id)
    assert conversation["statusCode"] == 701 and "NOBODY" in dump_audit_trail(conversation)
    assert acme.inbox.wait("ERROR", conversation=conversation["id"]).fields["statusCode"] == "701"


def test_forged_signature_details_appear_only_in_audit(acme, java):
    result = java.send(acme, local_identity=get_identity("other"))

    assert (result.disposition, result.mic) == ("processed/error: authentication-failed", None)
    conversation = wait_for_rejection(acme, result.sent_id)
    assert conversation["statusCode"] == 634
    assert mentions_certificate(conversation, get_identity("other"))
    assert mentions_certificate(conversation, get_identity("globex"))
    assert not mentions_certificate({"events": result.text}, get_identity("globex")) and "globex" not in result.text


def test_expired_certificate_is_rejected_as_expired(acme, java):
    result = java.send(acme, local_identity=get_identity("old", valid_days=(-20, -10)), **{"from": "OLD"})

    assert result.disposition == "processed/error: authentication-failed"
    assert "expired" in dump_audit_trail(wait_for_rejection(acme, result.sent_id))


def test_changed_line_ends_are_diagnosed(acme, java):
    signed = java.sign_entity(mime.make_document(b"one\r\ntwo\r\nthree"))
    reply = post(acme, java.encrypt_entity(signed.replace(b"one\r\ntwo\r\n", b"one\ntwo\n")))

    conversation = wait_for_rejection(acme, reply.message_id)
    assert conversation["statusCode"] == 718 and "CRLF" in dump_audit_trail(conversation)
    assert "CRLF" not in reply.text


def test_wrong_recipient_certificate_is_audited(acme, java):
    reply = post(acme, java.pack(peer_identity=get_identity("other")))

    conversation = wait_for_rejection(acme, reply.message_id)
    assert conversation["statusCode"] == 632 and mentions_certificate(conversation, get_identity("other"))


def test_wrong_key_and_bad_rsa_padding_give_identical_responses(acme, java):
    headers, envelope = mime.split_entity(java.encrypt_entity(java.sign_entity(PART)))
    start = envelope.index(b"\x04\x82\x01\x00") + 4
    public_key = x509.load_pem_x509_certificate(get_identity("acme").certificate.read_bytes()).public_key()
    well_padded = [public_key.encrypt(bytes(size), PKCS1v15()) for size in (32, 5)]
    responses = set()
    for encrypted_key in (*well_padded, b"\x01" * 256):
        reply = post(acme, mime.make_entity(envelope[:start] + encrypted_key + envelope[start + 256:], headers))
        mdn = java.parse_mdn(reply)
        responses.add((reply.status, mdn.disposition, mdn.text))
    assert len(responses) == 1 and responses.pop()[1] == "processed/error: decryption-failed"


@pytest.mark.parametrize("missing", ["sign", "encrypt"])
def test_both_signature_and_encryption_are_required_by_default(acme, java, missing):
    result = java.send(acme, **{missing: "none"})

    assert result.disposition == "processed/error: insufficient-message-security"
    assert wait_for_rejection(acme, result.sent_id)["statusCode"] == 714


def test_rejection_without_mdn_request_uses_http_status(acme, java):
    result = java.send(acme, local_identity=get_identity("other"), receipt="none")
    assert result.status.startswith("4") and wait_for_rejection(acme, result.sent_id)["statusCode"] == 634


def test_a_partner_may_use_only_the_agreed_transports(acme, java):
    result = java.send(acme, **{"from": "WEB"})
    assert result.status == "403"
    wait_for_rejection(acme, result.sent_id)


def test_truncated_body_is_not_delivered_and_can_be_resent(acme, java):
    message = java.pack(mime.ORDER * 100)
    headers, body = build_request(message)
    with start_post(acme, {**headers, "Content-Length": len(body)}) as connection:
        connection.sendall(body[:len(body) // 2])
        connection.shutdown(socket.SHUT_WR)
        assert b"; processed\r\n" not in connection.makefile("rb").read()
    wait_until(lambda: "719" in acme.log or acme.list_conversations(q=headers["Message-Id"].strip("<>")),
               "the admin to be told")
    assert not acme.inbox.all("RESPONDER.REQUEST", headers["Message-Id"].strip("<>"))

    assert java.parse_mdn(post(acme, message)).disposition == "processed"
    assert wait_for_delivery(acme, headers["Message-Id"]).payload == mime.ORDER * 100


@pytest.mark.parametrize("kept_byte_count", [0, 1, 30, 400, 2000, -12])
def test_a_truncated_envelope_is_refused(acme, java, kept_byte_count):
    headers, body = mime.split_entity(java.pack())
    reply = post(acme, mime.make_entity(body[:kept_byte_count], headers))

    assert java.parse_mdn(reply).disposition.startswith("processed/error: ")
    wait_for_rejection(acme, reply.message_id)


@pytest.mark.parametrize("header", ["AS2-From", "AS2-To", "Message-ID"])
def test_missing_header_is_reported(acme, java, header):
    reply = post(acme, java.pack(receipt="none"), {header: None, "Disposition-Notification-To": None})
    assert header in reply.expect(400).text


def test_public_port_does_not_serve_private_api(acme):
    for path in ("/v1/conversations", "/v1/trading"):
        fetch("GET", acme.public_url + path, headers={"Authorization": f"Bearer {acme.token}"}).expect(404)
