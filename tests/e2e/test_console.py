"""The console, in Chromium."""

import csv
import json

from support import GatewayPair, fetch, get_identity, get_tls_identity, make_host
from support.console import run_program

MARKUP = "=1+1<img src=x onerror=alert(1)>.xml"


def test_admin_adds_partner_resends_failed_transfer_and_exports_evidence():
    with GatewayPair() as pair:
        acme, globex = pair.acme, pair.globex
        acme.apply({"hosts": {"acme": make_host("acme")}})
        globex.apply(pair.make_config(globex))
        inbox = globex.inbox
        run_program("admin_workflow", json.dumps({
            "url": acme.url, "token": acme.token, "partnerUrl": globex.as2_url, "markup": MARKUP,
            "certificate": str(get_identity("globex").certificate), "trust": str(get_tls_identity().certificate),
            "folder": str(acme.directory)}))

        for number in ("PO-4711", "PO-4712", "PO-4713"):
            assert number.encode() in inbox.wait("RESPONDER.REQUEST", number).payload
        assert len(inbox.all("RESPONDER.REQUEST")) == 3
        assert "PO-4711" in acme.cli("evidence", "verify", "evidence.tar").stdout
        sheet = (acme.directory / "sheet.txt").read_text()
        assert get_identity("acme").certificate.read_text() in sheet and "/as2" in sheet and "secret:" not in sheet
        with open(acme.directory / "failed.csv", encoding="utf-8-sig", newline="") as exported:
            assert [row["fileName"] for row in csv.DictReader(exported)] == ["'" + MARKUP] * 3
        assert [item["author"] for item in acme.get("/v1/revisions")["revisions"]] == [
            *["the-admin"] * 4, "token:admin_token"]


def test_payload_pretty_printing_is_lossless():
    run_program("layouts")


def test_the_page_needs_no_token_and_allows_nothing_inline(gateway):
    policy = fetch("GET", gateway.url + "/").expect(200).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
