"""AS2 interoperability: headers, HTTP and file names."""

import http.client

import pytest

from support import Gateway, Reply, make_as2_send, mime, new_id
from support.as2 import (NO_SECURITY_REQUIRED, build_request, configure_partners, list_deliveries, post, send_to_java,
                         start_post, wait_for_delivery, wait_for_outcome, wait_for_rejection)

PART = mime.make_document()
SPACED, SPACED_QUOTED = 'Globex "West" \\ Inc', r'"Globex \"West\" \\ Inc"'
LONGEST = "L" * 128


@pytest.fixture(scope="module")
def acme(jvm, server):
    with Gateway(tls=False) as gateway:
        settings = {"send": make_as2_send(server.url), "receive": NO_SECURITY_REQUIRED}
        yield configure_partners(gateway, {
            "globex": settings,
            "lower": {**settings, "partner": {"as2_id": "globex"}},
            "spaced": {**settings, "partner": {"as2_id": SPACED}},
            "longest": {**settings, "partner": {"as2_id": LONGEST}},
            "java": {"send": make_as2_send(jvm.get_url())},
        })


@pytest.fixture
def send_to_server(acme, server, java):
    """Sends a document that must succeed, and returns the request."""
    def send(to="globex", responder=java.make_mdn, body=mime.ORDER, **fields):
        server.default = responder
        result = wait_for_outcome(acme, acme.send(body, to, **fields))
        assert result["statusCode"] == "200", result
        return server.requests[-1]
    return send


def read_reply(connection):
    with connection:
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Reply(response.status, response.read(), response.headers)


@pytest.mark.parametrize("name, written, canonical", [
    ("globex", "GLOBEX", "GLOBEX"), ("globex", '"GLOBEX"', "GLOBEX"), ("lower", "globex", "globex"),
    ("spaced", SPACED_QUOTED, SPACED_QUOTED), ("longest", LONGEST, LONGEST),
], ids=["plain", "quoted", "lower case", "escapes", "longest"])
def test_pitfall_10_as2_names_are_case_sensitive_and_may_be_quoted(acme, send_to_server, name, written,
                                                                   canonical):
    reply = post(acme, PART, {"AS2-From": written}).expect(200)
    assert reply.headers["AS2-To"] in (written, canonical)
    assert wait_for_delivery(acme, reply.message_id).fields["fromTp"] == name
    assert send_to_server(name).headers["AS2-To"] == canonical


def test_pitfall_10_as2_name_variants_are_rejected(acme):
    post(acme, PART, {"AS2-From": "Globex"}).expect(403)
    post(acme, PART, {"AS2-To": "acme"}).expect(403)
    post(acme, PART, {"AS2-From": LONGEST + "L"}).expect(400)


def test_pitfall_11_headers_are_unfolded_and_options_read_by_name(acme, java):
    headers, body = build_request(java.sign_entity(PART, sign="sha384"), {
        "Disposition-Notification-To": "not an address",
        "Date": "the day after never",
        "Disposition-Notification-Options": "Signed-Receipt-Micalg = optional ,nonesuch,\r\n\tsha-384 ;\r\n"
                                            "  signed-receipt-protocol=required,PKCS7-Signature;",
    })
    headers["Content-Type"] = headers["Content-Type"].replace("; ", ";\r\n\t")
    connection = start_post(acme, {**headers, "Content-Length": len(body)})
    connection.sendall(body)
    reply = read_reply(connection)

    receipt = java.parse_mdn(reply)
    assert (receipt.disposition, receipt.sign) == ("processed", "sha384")
    assert receipt.mic == mime.compute_mic(PART, "sha-384")
    assert not any("\n" in value for value in reply.headers.values())


def test_pitfall_11_outbound_headers_are_not_folded(send_to_server):
    request = send_to_server(fileName="long name " * 20 + ".edi")
    assert not any("\n" in value for value in request.headers.values())


def test_pitfall_12_a_chunked_body_follows_100_continue(acme, java):
    headers, body = build_request(java.encrypt_entity(java.sign_entity(PART)))
    connection = start_post(acme, {**headers, "Transfer-Encoding": "chunked", "Expect": "100-continue"})
    with connection.makefile("rb", buffering=0) as interim:
        assert interim.readline().startswith(b"HTTP/1.1 100 ")
        while interim.readline().strip():
            pass
    for chunk in [*(body[at:at + 7] for at in range(0, len(body), 7)), b""]:
        connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    assert java.parse_mdn(read_reply(connection)).mic == mime.compute_mic(PART)
    assert wait_for_delivery(acme, headers["Message-Id"]).payload == mime.ORDER


def test_pitfall_12_outbound_request_has_content_length_and_no_expect(send_to_server):
    request = send_to_server(body=b"x" * 1_500_000)
    assert int(request.headers["Content-Length"]) == len(request.body) > 1_500_000
    assert "Expect" not in request.headers and "Transfer-Encoding" not in request.headers


@pytest.mark.parametrize("start", [
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\nContent-Type: a/b\r\n\r\nHTTP/1.1 200 OK\r\n",
    b"HTTP/1.1 202 Accepted\r\n", b"HTTP/1.0 200 OK\r\n",
], ids=["1xx first", "202", "HTTP/1.0"])
def test_pitfall_12_close_delimited_2xx_response_is_accepted(send_to_server, java, start):
    def make_response(request):
        receipt = java.make_mdn(request)
        return start + mime.make_entity(receipt.body, receipt.headers)
    send_to_server(responder=make_response)


@pytest.mark.parametrize("form", ["<{}@globex>", "{}@globex", "<{}>", "{}", "<{:x<989}@globex>"])
def test_pitfall_13_a_message_id_is_echoed_exactly(acme, java, form):
    message_id = form.format(new_id())
    assert java.parse_mdn(post(acme, PART, {"Message-ID": message_id})).original_id == message_id
    assert wait_for_delivery(acme, message_id).payload == mime.ORDER


def test_pitfall_13_original_message_id_matches_without_brackets(send_to_server, java):
    send_to_server(responder=lambda r: java.make_mdn(r, receipt_id=r.headers["Message-ID"].strip("<>")))


@pytest.mark.parametrize("parameter, name", [
    ('filename="=?UTF-8?B?w7xiZXIueG1s?="', "über.xml"),
    ('filename="=?ISO-8859-1?Q?caf=E9.xml?="', "café.xml"),
    ("filename*=UTF-8''%E2%82%AC%20rates.xml", "€ rates.xml"),
    ('filename*0="two-"; filename*1="pieces.xml"', "two-pieces.xml"),
    (r'filename="\"twice.xml\""', "twice.xml"),
    ('filename=""twice.xml""', "twice.xml"),
    ("filename=bare name.xml", "bare name.xml"),
    ('filename="../../outbox/order.xml"', "order.xml"),
    (r'filename="C:\\out\\order.xml"', "order.xml"),
    (r'filename="C:\out\order.xml"', "order.xml"),
    ('filename=".."', None), ("size=5", None),
])
def test_pitfall_14_file_names_are_decoded_and_stripped_of_directories(acme, java, parameter, name):
    part = mime.make_document(headers={"Content-Disposition": f"attachment; {parameter}"})
    reply = post(acme, java.sign_entity(part))
    assert (wait_for_delivery(acme, reply.message_id).fields.get("fileName") or None) == name


def test_pitfall_14_innermost_file_name_is_used_and_may_repeat(acme, java):
    outer = {"Content-Disposition": 'attachment; filename="smime.p7m"'}
    replies = [post(acme, java.encrypt_entity(mime.make_document(body)), outer) for body in (b"first", b"second")]
    messages = [wait_for_delivery(acme, reply.message_id) for reply in replies]
    assert [(m.fields["fileName"], m.payload) for m in messages] == [("order.edi", b"first"),
                                                                     ("order.edi", b"second")]


def test_pitfall_14_outbound_file_names_are_preserved(acme, java):
    for name in ("Bestellung für März €.xml", 'a "b"; c.xml'):
        assert send_to_java(acme, java, "java", fileName=name)[1].file_name == name


def test_pitfall_15_one_mic_covers_all_attachments(acme, java):
    parts = [mime.make_document(b"first", "a.edi"), mime.encode_base64(mime.make_document(b"second", "b.pdf"))]
    related = mime.make_multipart('multipart/related; type="application/edi-x12"', parts)
    reply = post(acme, java.sign_entity(related))

    assert java.parse_mdn(reply).mic == mime.compute_mic(related)
    assert [m.payload for m in list_deliveries(acme, reply.message_id)] == [b"first", b"second"]


def test_pitfall_15_malformed_attachment_rejects_entire_message(acme, java):
    related = mime.make_multipart("multipart/related", [mime.make_document(b"whole"), mime.make_document(b"cut short")])
    reply = post(acme, java.sign_entity(related[:related.index(b" short")]))

    assert java.parse_mdn(reply).disposition.startswith("processed/error: ")
    assert wait_for_rejection(acme, reply.message_id)["statusCode"] == 630
