"""AS2 interoperability: signatures and CMS."""

import datetime

import pytest

from support import get_identity, make_as2_send, mime
from support.as2 import (NO_SECURITY_REQUIRED, SIGNED_RECEIPT, configure_partners, post, send_to_java,
                         wait_for_delivery, wait_for_rejection)

PART = mime.make_document()


def get_unusual_identity():
    return get_identity("odd", serial=0, subject='CN=Müller\\, \\"Söhne\\" \\+ Co,OU=a/b=c,O=\\#1')


def get_successor_identity():
    return get_identity("globex-next")


@pytest.fixture(scope="module")
def acme(gateway, jvm):
    soon = (datetime.date.today() + datetime.timedelta(2)).isoformat()
    certificates = [get_identity("globex").to_certificate_config(), get_identity(
        "globex", "ec").to_certificate_config(), get_successor_identity().to_certificate_config(**{"from": soon})]
    return configure_partners(gateway, {
        "globex": {"send": make_as2_send(jvm.get_url()), "receive": NO_SECURITY_REQUIRED,
                   "partner": {"certificates": certificates}}, "odd": {"send": make_as2_send(
                       jvm.get_url()), "partner": {"certificates": [get_unusual_identity().to_certificate_config()]}},
    })


@pytest.fixture
def assert_accepted(acme, java):
    def check(entity, covered, payload=mime.ORDER):
        reply = post(acme, entity).expect(200)
        receipt = java.parse_mdn(reply)
        assert receipt.disposition == "processed"
        assert receipt.mic == mime.compute_mic(covered)
        assert wait_for_delivery(acme, reply.message_id).payload == payload
    return check


@pytest.fixture
def assert_rejected(acme, java):
    def check(entity):
        reply = post(acme, entity).expect(200)
        assert java.parse_mdn(reply).disposition.startswith("processed/error: ")
        return wait_for_rejection(acme, reply.message_id)["statusCode"]
    return check


def test_pitfall_01_layers_unwrap_by_their_type_in_either_order(java, assert_accepted):
    compressed = java.compress_entity(PART)
    assert_accepted(java.encrypt_entity(java.sign_entity(compressed)), compressed)
    assert_accepted(java.encrypt_entity(java.compress_entity(java.sign_entity(PART))), PART)
    assert_accepted(java.encrypt_entity(compressed), PART)


def test_pitfall_01_nesting_is_limited(java, assert_rejected):
    nested = PART
    for _ in range(20):
        nested = java.compress_entity(nested)
    assert assert_rejected(nested) in (630, 706)


@pytest.mark.parametrize("payload",
                         [b"", b"\r\n", b"\n", b"\r", b"\r\n\r\nx\r\n\r\n", b"a\nb\n", b"--\r\n--x"])
def test_pitfall_02_line_ends_of_the_payload_are_kept(java, assert_accepted, payload):
    part = mime.make_document(payload)
    assert_accepted(java.sign_entity(part), part, payload)


def test_pitfall_02_mic_covers_headers_as_received(java, assert_accepted):
    part = b"content-TYPE:text/plain ;\r\n\t  charset=us-ascii  \r\nX-Empty:\r\n\r\n" + mime.ORDER
    assert_accepted(java.sign_entity(part), part)


def test_pitfall_02_framing_may_use_bare_line_feeds(java, assert_accepted):
    part = b"Content-Type: text/plain\n\nline\n"
    assert_accepted(java.sign_entity(part, eol=b"\n"), part, b"line\n")


def test_pitfall_03_base64_is_hashed_encoded_and_delivered_decoded(java, assert_accepted):
    part = mime.encode_base64(PART)
    assert_accepted(java.sign_entity(part), part)
    assert_accepted(mime.encode_base64(java.encrypt_entity(java.sign_entity(part))), part)
    compressed = mime.encode_base64(java.compress_entity(PART))
    assert_accepted(java.encrypt_entity(java.sign_entity(compressed)), compressed)
    assert_accepted(mime.encode_base64(java.sign_entity(PART)), PART)


def test_pitfall_03_no_transfer_encoding_means_binary(java, assert_accepted):
    payload = bytes(range(256)) + b"=41\n"
    part = mime.make_document(payload, headers={"Content-Type": "text/plain"})
    assert_accepted(java.sign_entity(part), part, payload)


@pytest.mark.parametrize("payload", [
    b"UNA:+.? 'UNB+UNOA:1+GLOBEX:ZZ+ACME:ZZ+270101:1200+1'\r\n\r\nUNZ+0+1'",
    b"UNB+UNOA:1+GLOBEX+ACME'\r\nUNH+1+ORDERS:D:96A:UN'\r\n\r\n", b"<order/>", mime.ORDER,
], ids=["UNA", "UNB", "XML", "X12"])
def test_pitfall_04_envelope_may_contain_payload_without_mime_headers(java, assert_accepted, payload):
    assert_accepted(java.encrypt_entity(payload), payload, payload)


@pytest.mark.parametrize("digest, spelling", [
    ("sha1", "sha1"), ("sha1", "SHA-1"), ("sha1", "rsa-sha1"), ("sha256", "sha256"), ("sha256", "sha-256"),
])
def test_pitfall_05_the_partners_spelling_of_a_digest_is_echoed(acme, java, digest, spelling):
    options = {"Disposition-Notification-Options": SIGNED_RECEIPT.format(spelling)}
    reply = post(acme, java.sign_entity(PART, micalg=spelling, sign=digest), options)
    assert java.parse_mdn(reply).mic == mime.compute_mic(PART, digest).replace(f", {digest}", f", {spelling}")


@pytest.mark.parametrize("micalg", ["sha1", "unknown"])
def test_pitfall_05_signature_digest_overrides_micalg(java, assert_accepted, micalg):
    assert_accepted(java.sign_entity(PART, micalg=micalg), PART)


@pytest.mark.parametrize("spelling", ["SHA-256", "sha1", "sha-512"])
def test_pitfall_05_a_receipt_is_checked_with_the_digest_that_it_names(acme, java, spelling):
    java.set_behavior(receipt_digest=spelling)
    _, seen = send_to_java(acme, java, "globex")
    assert seen.mic.endswith(spelling)


@pytest.mark.parametrize("attributes", [True, False])
@pytest.mark.parametrize("certificates", [True, False])
@pytest.mark.parametrize("scheme", ["digest-with-rsa", "plain-rsa", "pss", "ecdsa"])
def test_pitfall_06_signature_variants_are_accepted(java, assert_accepted, scheme, certificates, attributes):
    signer = get_identity("globex", "ec") if scheme == "ecdsa" else get_identity("globex")
    assert_accepted(java.sign_entity(PART, local_identity=signer, signature_name=scheme, signature_padding=scheme,
                                     attributes=attributes, certificates=certificates), PART)


def test_pitfall_06_embedded_certificate_is_not_trusted(java, assert_rejected):
    forged_identity = get_identity("twin", serial=get_identity("globex").serial, subject="CN=globex")
    assert assert_rejected(java.sign_entity(PART, local_identity=forged_identity)) == 634


def test_pitfall_06_outbound_signature_has_at_most_three_attributes(acme, java):
    _, seen = send_to_java(acme, java, "globex")
    assert int(seen.signed_attributes) <= 3


@pytest.mark.parametrize("trailer", [b"", b"\r\n", b"\n"])
def test_pitfall_07_ber_has_indefinite_lengths_and_split_strings(java, assert_accepted, trailer):
    payload = mime.ORDER * 500
    part = mime.make_document(payload)
    envelope = java.encrypt_entity(java.sign_entity(part))
    assert mime.split_entity(envelope)[1].startswith(b"\x30\x80")
    assert_accepted(envelope + trailer, part, payload)
    assert_accepted(java.compress_entity(part) + trailer, part, payload)


@pytest.mark.parametrize("transport", ["pkcs1", "oaep", "oaep-sha1"])
@pytest.mark.parametrize("cipher", ["aes128-cbc", "aes256-gcm"])
def test_pitfall_08_envelope_with_multiple_recipients_is_decrypted(java, assert_accepted, cipher, transport):
    # Recipients are sorted by their encoding, in which a shorter name comes first.
    recipients = [get_identity("a"), get_identity("acme"), get_identity("globex")]
    assert_accepted(java.encrypt_entity(PART, peer_identity=recipients, encrypt=cipher, key_transport=transport), PART)


@pytest.mark.parametrize("from_end", [8, 50], ids=["tag", "content"])
def test_pitfall_08_content_is_not_delivered_before_gcm_tag_verification(java, assert_rejected, from_end):
    envelope = bytearray(java.encrypt_entity(PART, encrypt="aes256-gcm"))
    envelope[-from_end] ^= 1
    assert assert_rejected(bytes(envelope)) == 632


def test_pitfall_09_successor_certificate_is_accepted_before_start_date(acme, java, assert_accepted):
    assert_accepted(java.sign_entity(PART, local_identity=get_successor_identity()), PART)
    java.set_behavior(receipt_signer=get_successor_identity())
    _, seen = send_to_java(acme, java, "globex")
    assert seen.recipient == str(get_identity("globex").serial)


def test_pitfall_09_certificate_with_serial_zero_and_escaped_name_is_accepted(acme, java):
    result = java.send(acme, local_identity=get_unusual_identity(), certificates=False, **{"from": "ODD"})
    assert (result.disposition, result.mic_matches) == ("processed", "true")
    java.set_behavior(local_identity=get_unusual_identity())
    _, seen = send_to_java(acme, java, "odd")
    assert seen.recipient == "0"
