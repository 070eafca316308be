"""Input past the limits of docs/limits.md, through a running gateway."""

import contextlib
import socket
import zlib

import pytest

from support import edi, fetch, make_agreement, make_config, make_https_send, mime, new_id
from support.as2 import (NO_SECURITY_REQUIRED, build_request, dump_audit_trail, post, start_post, wait_for_delivery,
                         wait_for_rejection)
from support.resource_limits import MIB, ResourceLimitedGateway

SCHEMA = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="a"/></xs:schema>'
ENVELOPED, COMPRESSED = "06092a864886f70d010703", "060b2a864886f70d0109100109"
DATA, ZLIB = "06092a864886f70d010701", "300d060b2a864886f70d0109100308"


@pytest.fixture(scope="module")
def acme(server):
    with ResourceLimitedGateway() as gateway:
        gateway.apply(make_config(
            make_agreement("acme", "globex", receive=[*NO_SECURITY_REQUIRED, {"transport": "https"}],
                           operations={"Orders/1.0/Place": {"request_schema": SCHEMA}}),
            make_agreement("acme", "initech", make_https_send(server.url, tls="off"), standard=edi.X12),
            make_agreement("acme", "hooli", standard=edi.EDIFACT),
            **edi.make_parties("acme", "globex", "initech", "hooli")))
        gateway.inbox.pull()
        yield gateway


@pytest.fixture(autouse=True)
def check_resource_limits(acme):
    with acme.assert_within_limits():
        yield


def encode_octet_string(content):
    return b"\x04\x84" + len(content).to_bytes(4, "big") + content


def make_content_info(kind, fields):
    """Its start, with indefinite lengths."""
    return mime.make_pkcs7(bytes.fromhex(f"3080{kind}a0803080020100") + fields)


def make_compressed(content):
    start = bytes.fromhex(f"{ZLIB}3080{DATA}a080")
    return make_content_info(COMPRESSED, start + encode_octet_string(zlib.compress(content, 9)) + bytes(10))


def make_signed(signature):
    return mime.make_multipart("multipart/signed", [mime.make_document(), b"\r\n" + signature])


def post_mdn(gateway, fields):
    receipt = mime.make_entity(fields, {"Content-Type": "message/disposition-notification"})
    return post(gateway, receipt, {"Disposition-Notification-To": None})


def read_response(connection):
    with connection:
        return connection.makefile("rb").read()


@pytest.mark.parametrize("headers, status, expected_text", [
    ({"A": "b" * 70_000}, 431, "64 KiB"), ({f"A{n}": "b" for n in range(300)}, 431, "256 lines"),
    ({"A": "b\r\n " * 3000 + "b"}, 431, "limit"), ({"Content-Length": 33 << 30}, 413, "32 GiB"),
], ids=["bytes", "lines", "folded", "body"])
def test_oversized_http_request_is_rejected_before_body(acme, headers, status, expected_text):
    response = read_response(start_post(acme, headers)).decode()
    assert response.startswith(f"HTTP/1.1 {status}") and expected_text in response


def test_a_long_query_is_refused(acme):
    assert "1024 parameters" in fetch("POST", f"{acme.ezcomm_url}?{'a&' * 2000}").expect(414).text


@pytest.mark.parametrize("make_input, code, expected_text", [
    (lambda: make_compressed(mime.make_document(headers={"A": "b" * 40_000})), 630, "32768 bytes"),
    (lambda: mime.make_multipart("multipart/signed", [b"", b""], "b" * 201), 630, "200 characters"),
    (lambda: make_compressed(make_compressed(mime.make_document())), 630, "more than once"),
    (lambda: make_signed(bytes(MIB)), 634, "262144 bytes"),
    (lambda: make_signed(b"\x30\x80" * 100_000), 634, "malformed"),
    (lambda: make_content_info(ENVELOPED, b"\x31\x80" + encode_octet_string(bytes(MIB)) + bytes(2)),
     632, "262144 bytes"),
    (lambda: make_content_info(ENVELOPED, b"\x31\x80" * 100_000), 632, "encrypted data"),
    (lambda: make_content_info(COMPRESSED, bytes.fromhex(f"{ZLIB}3080{DATA}a080") + b"\x24\x80" * MIB),
     636, "malformed"), (lambda: make_compressed(bytes(100 * MIB)), 706, "200 times"),
    (lambda: mime.make_multipart("multipart/related", [mime.make_document(b"")] * 1001), 706, "limit of 1000"),
], ids=["headers", "boundary", "layers", "signature", "deep-signature", "recipients", "deep-recipients",
        "deep-content", "expansion", "attachments"])
def test_as2_message_over_limit_is_rejected_with_reason(acme, make_input, code, expected_text):
    reply = post(acme, make_input())
    assert b"processed/error" in reply.body
    conversation = wait_for_rejection(acme, reply.message_id)
    assert conversation["statusCode"] == code and expected_text in dump_audit_trail(conversation)


def test_a_receipt_is_refused_for_its_size(acme):
    reply = post_mdn(acme, b"Disposition: a; processed\r\n" + b"x" * 300_000).expect(413)
    assert wait_for_rejection(acme, reply.message_id)["statusCode"] == 706


def test_a_receipt_of_folded_lines_is_read_once(acme):
    reply = post_mdn(acme, b" \n" * 130_000).expect(400)
    assert "no Disposition" in dump_audit_trail(wait_for_rejection(acme, reply.message_id))


def test_a_release_character_releases_one_line_end(acme):
    lines = edi.make_edifact(edi.make_message("ORDERS", 1, "FTX+A?" + "'" * 200_000),
                             sender="HOOLI").replace(b"'", b"\n")
    edi.post(acme, b"UNA:+.? \n" + lines, "hooli")
    assert b"FTX+A" in acme.inbox.wait("RESPONDER.REQUEST", fromTp="hooli").payload


def test_message_at_limits_is_delivered(acme):
    parts = [mime.make_document(b"%d" % n, name="n" * 300 + ".edi") for n in range(1000)]
    reply = post(acme, mime.make_multipart("multipart/related", parts, "b" * 200))
    fields = wait_for_delivery(acme, reply.message_id).fields
    assert (fields["attachments"], fields["fileName"]) == ("1000", "n" * 251 + ".edi")


@pytest.mark.parametrize("make_input, expected_text", [
    (lambda: b"<a>" * 100_000, "256"), (lambda: b"<a>" + b"x" * (17 * MIB) + b"</a>", "16777216 bytes"),
    (lambda: b'<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><a>&d;</a>', "entit"),
], ids=["depth", "text", "entities"])
def test_xml_is_refused_before_it_is_validated(acme, make_input, expected_text):
    assert expected_text in edi.post_for_reply(acme, make_input(), status=422, operationID="Orders/1.0/Place").text


@pytest.mark.parametrize("make_input, expected_text", [
    (lambda: edi.make_x12("ST*850*1~" + "A" * MIB, sender="INITECH"), "262144 bytes"),
    (lambda: edi.make_x12("ST~" * 100_000, sender="INITECH"), "100000 faults"),
], ids=["segment", "faults"])
def test_edi_file_over_limit_is_rejected(acme, make_input, expected_text):
    assert expected_text in edi.post_for_reply(acme, make_input(), "initech", status=413).text


@pytest.mark.parametrize("call, status, expected_text", [
    (lambda api: api.publish("a." * 128 + "a"), 400, "255 characters"),
    (lambda api: api.publish("a" * 253), 400, "252 characters"),
    (lambda api: api.publish("a", note="x" * 17_000), 413, "16384"),
    (lambda api: api.request("PUT", "/v1/listeners/a", {"subject": "x" * MIB}), 413, "1048576"),
    (lambda api: api.request("PUT", "/v1/listeners/a", b"[" * 100_000), 400, "deep"),
    (lambda api: api.request("POST", "/v1/listeners/inbox/pull", wait="6m"), 400, "5m"),
    (lambda api: api.request("PUT", "/v1/trading", b"[" * MIB), 422, "deep"),
], ids=["subject", "element", "fields", "json", "deep-json", "wait", "deep-configuration"])
def test_api_call_over_limit_is_rejected_with_reason(acme, call, status, expected_text):
    assert expected_text in call(acme).expect(status).text


@pytest.mark.parametrize("make_input, expected_text", [
    (lambda: b"[" + b" " * (8 * MIB) + b"]", "8 MiB"),
    (lambda: b"".join(edi.make_x12(edi.make_order("A"), sender="ACME", receiver="INITECH") for _ in range(2001)),
     "2000 groups"),
], ids=["json", "interchanges"])
def test_an_edi_request_is_refused_for_its_size(acme, make_input, expected_text):
    assert expected_text in edi.publish(acme, make_input(), "initech", status=413)["detail"]


@pytest.mark.parametrize("form, make_input, expected_text", [
    ("map", lambda: b" " * (33 * MIB), "32 MiB"), ("map", lambda: b"[" * MIB, "deep"),
    ("map", lambda: b"[" + b"1," * 600_000 + b"1]", "too large"), ("xml", lambda: b"<a>" * 600_000, "500000 tags"),
    ("xml", lambda: b"<a>" * 100_000 + b"</a>" * 100_000, "32 deep"),
], ids=["size", "deep-map", "values", "tags", "deep-xml"])
def test_formatted_message_over_limit_is_rejected_with_reason(acme, form, make_input, expected_text):
    result = acme.cli("publish", "a", "--format", form, input=make_input(), text=False, check=False)
    assert result.returncode == 1 and expected_text in result.stderr.decode()


def test_an_endless_certificate_file_is_refused(acme):
    endless = make_config(partners={"globex": {"certificates": [{"certificate": "/dev/zero"}]}})
    assert "8 MiB" in acme.apply(endless, check=False).stderr


def test_yaml_alias_expansion_is_limited(acme):
    levels = ["a0: &a0 [x]", *(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]" for n in range(20))]
    assert "64 MiB" in acme.request("PUT", "/v1/trading", "\n".join(levels).encode()).expect(422).text


def test_slow_clients_time_out_without_blocking_others(acme):
    with contextlib.ExitStack() as connections:
        address = ("127.0.0.1", acme.public_port)
        in_headers = [connections.enter_context(socket.create_connection(address, 120)) for _ in range(300)]
        for connection in in_headers:
            connection.sendall(b"POST /as2 HTTP/1.1\r\nA: ")
        for _ in range(200):
            connections.enter_context(start_post(acme,
                                                 {**build_request(mime.make_document())[0], "Content-Length": 1000}))
        assert wait_for_delivery(acme, edi.post(acme, new_id().encode()))
        assert {read_response(connection)[:12] for connection in in_headers} == {b"HTTP/1.1 408"}
