"""AS2 interoperability: MDNs and duplicate messages."""

import pytest

from support import Gateway, Reply, fetch, get_identity, get_tls_identity, make_as2_send, mime, new_id
from support.as2 import (SIGNED_RECEIPT, configure_partners, dump_audit_trail, list_deliveries, post, send_to_java,
                         wait_for_outcome, wait_for_rejection)

PART = mime.make_document()
REPORT = "multipart/report; report-type=disposition-notification"
MACHINE = {"Content-Type": "message/disposition-notification"}
HUMAN = mime.make_entity(b"Disposition: automatic-action/MDN-sent-automatically; processed/error: not this one",
                         {"Content-Type": "text/plain"})


@pytest.fixture(autouse=True)
def reset_server(server):
    server.requests.clear()
    server.script, server.default = [], Reply()


@pytest.fixture(scope="module")
def acme(gateway, jvm, server):
    url = server.url
    return configure_partners(gateway, {
        "globex": {"send": make_as2_send(url)},
        "later": {"send": make_as2_send(url, receipt="async")},
        "impatient": {"send": make_as2_send(url, receipt="async", receipt_timeout="200ms")},
        "listed": {"receive": [{"transport": "as2", "receipt_urls": [f"{url}/receipts"]}]},
        "java": {"send": make_as2_send(jvm.get_url(), receipt="async")},
        "other": {"partner": {"certificates": [get_identity("other").to_certificate_config()]}},
    })


def sign_and_encrypt(java, part=PART, **options):
    return java.encrypt_entity(java.sign_entity(part, **options))


def post_mdn(request, mdn):
    return fetch("POST", request.headers["Receipt-Delivery-Option"], mdn.body, mdn.headers)


@pytest.mark.parametrize("status", [200, 500, 400])
def test_pitfall_16_mdn_may_arrive_before_http_response(acme, java, status):
    java.set_behavior(status_after_receipt=status)
    conversation, seen = send_to_java(acme, java, "java")
    assert seen.receipt_status == "200"

    # After another message has completed, the late HTTP response has been processed.
    java.set_behavior()
    send_to_java(acme, java, "java")
    assert acme.get_conversation(conversation)["state"] == "completed"
    responses = acme.inbox.all("INITIATOR.RESPONSE", conversation["transactionID"])
    assert [response.fields["statusCode"] for response in responses] == ["200"]


def test_pitfall_16_a_late_receipt_is_accepted_and_audited(acme, java, server):
    sent = acme.send(mime.ORDER, "impatient")
    assert wait_for_outcome(acme, sent)["statusCode"] == "620"
    before = acme.get_conversation(sent)["events"]

    post_mdn(server.requests[0], java.make_mdn(server.requests[0])).expect(200)

    assert "receipt" in str(acme.get_conversation(sent)["events"][len(before):])
    assert len(acme.inbox.all("INITIATOR.RESPONSE", sent["transactionID"])) == 1


def test_pitfall_16_outbound_async_mdn_is_retried(acme, java, server):
    server.script = [Reply(503), None]
    reply = post(acme, sign_and_encrypt(java), {"Receipt-Delivery-Option": f"{server.url}/receipts"}).expect(200)

    attempts = server.wait(3)
    assert len({attempt.body for attempt in attempts}) == 1
    assert java.parse_mdn(attempts[-1]).original_id == reply.message_id


@pytest.mark.parametrize("sender, url", [
    ("GLOBEX", "{unknown}/receipts"),
    ("GLOBEX", "{approved}@{unknown_host}/receipts"),
    ("LISTED", "{approved}/elsewhere"),
    ("LISTED", "{approved}/receipts-not"),
    ("LISTED", "{approved}/receipts/../elsewhere"),
])
def test_pitfall_17_receipts_go_only_to_approved_addresses(acme, java, server, start_server, sender, url):
    unknown = start_server()
    url = url.format(approved=server.url, unknown=unknown.url, unknown_host=unknown.url.split("//")[1])
    reply = post(acme, sign_and_encrypt(java), {"AS2-From": sender, "Receipt-Delivery-Option": url})
    assert java.parse_mdn(reply).disposition == "processed"

    post(acme, sign_and_encrypt(java), {"AS2-From": sender, "Receipt-Delivery-Option": f"{server.url}/receipts/1"})
    assert [request.path for request in server.wait()] == ["/receipts/1"]
    assert not unknown.requests


def test_pitfall_17_no_receipt_is_posted_for_a_forged_message(acme, java, server):
    forged = sign_and_encrypt(java, local_identity=get_identity("other"))
    reply = post(acme, forged, {"Receipt-Delivery-Option": f"{server.url}/forged"})
    assert java.parse_mdn(reply).disposition == "processed/error: authentication-failed"

    post(acme, sign_and_encrypt(java), {"Receipt-Delivery-Option": f"{server.url}/real"})
    assert [request.path for request in server.wait()] == ["/real"]


def make_mdn_fields(disposition="automatic-action/MDN-sent-automatically; processed"):
    return (f"Original-Message-ID: @ID@\r\nDisposition: {disposition}\r\n"
            "Received-Content-MIC: @MIC@, sha256\r\n").encode()


def make_report(machine_fields, human=HUMAN, **options):
    return mime.make_multipart(REPORT, [human, mime.make_entity(machine_fields, MACHINE)], **options)


MDN_FORMATS = {
    "no recipients": make_report,
    "no rfc822": lambda f: make_report(b"Final-Recipient: GLOBEX\r\n" + f),
    "case and spacing": lambda f: make_report(
        f.replace(b"Disposition: a", b"DISPOSITION:A").replace(b"; processed", b" ;Processed ")
        .replace(b"Received-Content-MIC: ", b"received-content-mic:\r\n\t")
        .replace(b", sha256", b",SHA-256")),
    "preamble": lambda f: make_report(f, preamble=b"Date: today\r\n\r\nThis is a report.\r\n"),
    "headerless first part": lambda f: make_report(f, human=b"\r\nThank you."),
    "base64": lambda f: mime.make_multipart(REPORT, [HUMAN, mime.encode_base64(mime.make_entity(f, MACHINE))]),
    "no multipart": lambda f: mime.make_entity(f, MACHINE),
    "bare line feeds": lambda f: make_report(f.replace(b"\r\n", b"\n")),
}


def get_status_code(acme, java, server, mdn_format, machine_fields):
    def make_response(request):
        unpacked = java.unpack(request)
        filled = machine_fields.replace(b"@ID@", unpacked.message_id.encode())
        headers, body = mime.split_entity(
            java.sign_entity(mdn_format(filled.replace(b"@MIC@", unpacked.mic[:44].encode()))))
        return Reply(200, body, headers)
    server.default = make_response
    return wait_for_outcome(acme, acme.send(mime.ORDER, "globex"))["statusCode"]


@pytest.mark.parametrize("mdn_format", MDN_FORMATS)
def test_pitfall_18_mdn_format_variants_are_parsed(acme, java, server, mdn_format):
    assert get_status_code(acme, java, server, MDN_FORMATS[mdn_format], make_mdn_fields()) == "200"


@pytest.mark.parametrize("disposition, code", [
    ("processed/warning: duplicate-document", "200"), ("processed/Warning: an error of no weight", "200"),
    ("processed/error: decryption-failed", "640"), ("failed/failure: unsupported format", "640"),
])
def test_pitfall_18_warning_disposition_succeeds_and_error_fails(acme, java, server, disposition, code):
    assert get_status_code(acme, java, server, make_report, make_mdn_fields(f"automatic-action/MDN-sent-automatically; "
                                                                            f"{disposition}")) == code


@pytest.mark.parametrize("fault, code", [
    ({"receipt_signer": "none"}, "634"), ({"receipt_signer": "other"}, "634"),
    ({"receipt_id": "<another@message>"}, "638"), ({"receipt_mic": mime.compute_mic(b"other bytes")}, "638"),
    ({"receipt_mic": "none"}, "638"),
], ids=["unsigned", "wrong signer", "wrong id", "wrong MIC", "no MIC"])
def test_pitfall_19_unverifiable_mdn_is_failure(acme, java, server, fault, code):
    options = {name: get_identity(value) if value == "other" else value for name, value in fault.items()}
    server.default = lambda request: java.make_mdn(request, **options)
    assert wait_for_outcome(acme, acme.send(mime.ORDER, "globex"))["statusCode"] == code


def test_pitfall_19_forged_mdn_does_not_change_conversation(acme, java, server):
    sent = acme.send(mime.ORDER, "later")
    acme.wait_for_state(sent, "awaiting-receipt")
    request = server.requests[0]
    for disposition in ("processed", "processed/error: decryption-failed"):
        for signer in ("none", get_identity("other")):
            forged = java.make_mdn(request, receipt_signer=signer, receipt_disposition=disposition)
            post_mdn(request, forged)
            forged.headers["As2-From"] = "OTHER"
            post_mdn(request, forged)
    assert acme.get_conversation(sent)["state"] == "awaiting-receipt"

    post_mdn(request, java.make_mdn(request)).expect(200)
    assert wait_for_outcome(acme, sent)["statusCode"] == "200"


FAULTY = {
    "authentication-failed": lambda java: sign_and_encrypt(java, local_identity=get_identity("other")),
    "decryption-failed": lambda java: java.encrypt_entity(java.sign_entity(PART), peer_identity=get_identity("other")),
    "decompression-failed": lambda java: sign_and_encrypt(java,
                                                          java.compress_entity(PART).replace(b"\x78\x9c", b"\x78\0")),
    "integrity-check-failed": lambda java: java.encrypt_entity(java.sign_entity(PART).replace(b"PO-1", b"PO-2")),
    "insufficient-message-security": lambda java: java.sign_entity(PART), "unexpected-processing-error":
        lambda java: sign_and_encrypt(java, mime.make_document(headers={"Waybill-Operation": "No/1.0/Such"})),
}


@pytest.mark.parametrize("modifier", FAULTY)
def test_pitfall_20_an_error_gets_a_signed_receipt_with_its_modifier(acme, java, modifier):
    reply = post(acme, FAULTY[modifier](java)).expect(200)

    mdn = java.parse_mdn(reply)
    assert (mdn.disposition, mdn["layers"]) == (f"processed/error: {modifier}", ["signed"])
    assert mdn.original_id == reply.message_id
    wait_for_rejection(acme, reply.message_id)


def test_pitfall_20_unsupported_required_digest_is_failure(acme, java):
    options = SIGNED_RECEIPT.format("md5").replace("optional", "required")
    reply = post(acme, sign_and_encrypt(java), {"Disposition-Notification-Options": options})

    assert java.parse_mdn(reply).disposition.lower() == "failed/failure: unsupported mic-algorithms"
    wait_for_rejection(acme, reply.message_id)


def test_pitfall_21_duplicate_is_delivered_once_and_gets_stored_mdn(acme, java):
    message = java.pack()
    first, second = post(acme, message), post(acme, message)

    assert java.parse_mdn(second).disposition == "processed"
    assert (second.body, second.headers["Message-ID"]) == (first.body, first.headers["Message-ID"])
    assert len(list_deliveries(acme, first.message_id)) == 1


def test_pitfall_21_rejected_attempt_does_not_block_valid_retry(acme, java):
    same = {"Message-ID": f"<{new_id()}@globex>"}
    for faulty in FAULTY.values():
        assert java.parse_mdn(post(acme, faulty(java), same)).disposition != "processed"

    assert java.parse_mdn(post(acme, sign_and_encrypt(java), same)).disposition == "processed"
    assert len(list_deliveries(acme, same["Message-ID"])) == 1


def test_pitfall_21_the_same_id_with_other_content_is_an_error(acme, java):
    first = post(acme, sign_and_encrypt(java))
    second = post(acme, sign_and_encrypt(java, mime.make_document(b"other")), {"Message-ID": first.message_id})

    assert java.parse_mdn(second).disposition.startswith("processed/error: ")
    assert [message.payload for message in list_deliveries(acme, first.message_id)] == [mime.ORDER]


def test_pitfall_22_retries_send_the_same_bytes_even_after_a_restart(acme, java, server):
    server.script, server.default = [None], Reply(503)
    sent = acme.send(mime.ORDER, "globex")
    server.wait(2)
    acme.stop()
    server.default = java.make_mdn
    acme.start()

    assert "503" in dump_audit_trail(acme.wait_for_state(sent, "completed"))
    assert len(server.requests) >= 3
    assert len({(r.body, tuple(r.headers.items())) for r in server.requests}) == 1
    assert server.requests[0].headers["Date"]


def test_inbound_only_partner_can_configure_mdn_url(java, start_server):
    server = start_server(tls=get_tls_identity())
    receive = {"transport": "as2", "receipt_urls": [server.url], "trust": str(get_tls_identity().certificate)}
    with Gateway() as gateway:
        configure_partners(gateway, {"globex": {"receive": [receive]}})
        post(gateway, sign_and_encrypt(java), {"Receipt-Delivery-Option": f"{server.url}/mdn"})
        assert [request.path for request in server.wait()] == ["/mdn"]
