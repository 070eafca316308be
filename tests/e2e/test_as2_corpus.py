"""Messages and receipts captured from other products, against the corpus's manifest."""

import csv
import re
import subprocess

import pytest

from support import Reply, get_corpus_path, get_identity, make_as2_send, mime
from support.as2 import (SIGNED_RECEIPT, configure_partners, dump_audit_trail, post, wait_for_delivery,
                         wait_for_outcome, wait_for_rejection)

SIGNED_ONLY = [{"transport": "as2", "require": ["signed"]}]


def read_manifest(kind):
    with (get_corpus_path() / "as2/manifest.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["kind"] == kind]
    assert rows
    return [{**row, "bytes": (get_corpus_path() / "as2" / row["file"]).read_bytes()} for row in rows]


def get_partner_name(row):
    return re.sub(r"\W", "_", row["signer"]) or "globex"


@pytest.fixture(scope="module")
def acme(gateway, server):
    settings = {"send": make_as2_send(server.url, encrypt="none"), "receive": SIGNED_ONLY}
    partners = {"globex": settings}
    for row in read_manifest("message") + read_manifest("mdn"):
        if row["signer"]:
            trusted = {"certificate": str(get_corpus_path() / "as2" / row["signer"]), "until": "2099-12-31"}
            partners[get_partner_name(row)] = {**settings, "partner": {"certificates": [trusted]}}
    expired = {"certificate": str(get_corpus_path() / "as2/ruby-as2/client.crt"), "until": "2023-01-01"}
    partners["lapsed"] = {"receive": SIGNED_ONLY, "partner": {"certificates": [expired]}}
    return configure_partners(gateway, partners)


def extract_content(row):
    """The captured entity without the headers of the exchange that it was part of."""
    headers, body = mime.split_entity(row["bytes"])
    return mime.make_entity(body, {"Content-Type": headers["Content-Type"]})


def encrypt_entity(content):
    command = ["openssl", "cms", "-encrypt", "-binary", "-stream", "-aes256", "-outform", "DER",
               get_identity("acme").certificate]
    return mime.make_pkcs7(subprocess.run(command, input=content, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("encrypted", [False, True], ids=["as captured", "encrypted"])
def test_messages_yield_the_payload_name_and_mic(acme, java, encrypted):
    for row in read_manifest("message"):
        headers = {"AS2-From": get_partner_name(row).upper(),
                   "Disposition-Notification-Options": SIGNED_RECEIPT.format(row["mic"].split(", ")[1])}
        reply = post(acme, encrypt_entity(row["bytes"]) if encrypted else extract_content(row), headers).expect(200)

        receipt = java.parse_mdn(reply)
        assert (receipt.disposition, receipt.mic) == (row["expect"], row["mic"]), row["file"]
        message = wait_for_delivery(acme, reply.message_id)
        assert mime.compute_sha256(message.payload) == row["payload_sha256"], row["file"]
        assert (message["size"], message.fields["fileName"]) == (int(row["payload_bytes"]), row["filename"])


def test_certificate_is_not_trusted_after_until_date(acme, java):
    row = next(row for row in read_manifest("message") if row["signer"] == "ruby-as2/client.crt")
    reply = post(acme, extract_content(row), {"AS2-From": "LAPSED"})

    assert java.parse_mdn(reply).disposition == "processed/error: authentication-failed"
    assert "2023-01-0" in dump_audit_trail(wait_for_rejection(acme, reply.message_id))


def send_with_mdn(acme, server, to, make_mdn):
    def make_reply(request):
        headers, body = mime.split_entity(make_mdn(request))
        return Reply(200, body, {**headers, "AS2-From": request.headers["AS2-To"], "AS2-To": "ACME"})
    server.default = make_reply
    return wait_for_outcome(acme, acme.send(mime.ORDER, to))


def test_captured_signed_mdns_verify_and_report_original_message_id(acme, server):
    for row in (row for row in read_manifest("mdn") if row["signer"]):
        fields = send_with_mdn(acme, server, get_partner_name(row), lambda _: extract_content(row))

        if row["signature"] == "good":
            assert fields["statusCode"] == "638", (row["file"], fields)
            assert row["mdn_original_message_id"].strip("<>") in fields["details"], row["file"]
        else:
            assert fields["statusCode"] == "634", (row["file"], fields)


def extract_report(row):
    headers, body = mime.split_entity(row["bytes"])
    if not row["signer"]:
        return extract_content(row)
    boundary = re.search(r'boundary="([^"]+)"', headers["Content-Type"])[1].encode()
    return (b"\r\n" + body).split(b"\r\n--" + boundary)[1].removeprefix(b"\r\n")


def test_captured_mdn_dispositions_match_manifest(acme, server, java):
    """A captured receipt is for another message, so its id and MIC are replaced and it is signed anew."""
    def rewrite_mdn(request):
        report, captured_id = extract_report(row), row["mdn_original_message_id"].strip("<>")
        report = report.replace(captured_id.encode(), request.headers["Message-ID"].strip("<>").encode())
        if row["mdn_mic"]:
            captured_mic, digest = re.split(", ?", row["mdn_mic"])
            expected_mic = java.unpack(request, receipt_digest=digest).mic.split(",")[0]
            report = report.replace(captured_mic.encode(), expected_mic.encode())
        return java.sign_entity(report)

    for row in read_manifest("mdn"):
        fields = send_with_mdn(acme, server, "globex", rewrite_mdn)

        error = row["mdn_disposition"].partition("/error: ")[2]
        assert fields["statusCode"] == ("640" if error else "200"), (row["file"], fields)
        assert error in fields.get("details", "")
