"""Encodings, malformed envelopes and the choice of the standard."""

import json
import random
import re

import pytest

from support import make_agreement, make_https_send, make_partner, new_id
from support.edi import (EDIFACT, X12, make_edi_config, make_edifact, make_message, make_order, make_x12, make_x12_set,
                         post, post_file, publish)

ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp037", "cp500"]
INVOICE = make_x12_set("810", 1, "BIG*20270102*INV-1")


@pytest.fixture(scope="module")
def acme(gateway, server):
    configuration = make_edi_config(server.url, {"globex": {}}, ("EZComm", X12, EDIFACT), connections=1)
    others = make_edi_config(server.url, {"ascii": {"character_set": "UNOB"},
                                          "unicode": {"character_set": "UNOW", "version": "4"}}, (EDIFACT,))
    configuration["partners"] |= {**others["partners"], "plain": make_partner("plain")}
    configuration["agreements"] += [*others["agreements"],
                                    make_agreement("acme", "plain", make_https_send(server.url, tls="off"))]
    gateway.apply(configuration)
    gateway.inbox.pull()
    return gateway


def get_sent(acme, server, request):
    acme.inbox.wait("INITIATOR.RESPONSE", request["transactionID"], statusCode="200")
    [body] = [sent.body for sent in server.requests if sent.query["transID"] == request["transactionID"]]
    return body


def get_delivered(acme, file):
    return acme.inbox.all("RESPONDER.REQUEST", file["transactionID"])


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_inbound_interchange_in_another_encoding_is_rejected(acme, encoding):
    interchanges = [make_x12(make_order("PO")).decode(),
                    "\r\n UNA:+.? '" + make_edifact(make_message("ORDERS", 1)).decode()]
    if encoding.endswith("-be"):
        interchanges.append("\ufeff" + interchanges[0])
    for text in interchanges:
        transaction = post(acme, text.encode(encoding), status=422)
        error = acme.inbox.wait("ERROR", transaction).fields
        assert error["statusCode"] == "723" and re.search("UTF-16|EBCDIC", error["statusMsg"])
        assert acme.inbox.all("RESPONDER.REQUEST", transaction) == []


def test_other_documents_in_utf16_go_to_ezcomm(acme):
    assert ".EZComm." in acme.inbox.wait("RESPONDER.REQUEST", post(acme, "<order/>".encode("utf-16"))).subject


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_outbound_document_in_another_encoding_is_rejected(acme, encoding):
    for standard, text in [(X12, INVOICE), (X12, make_x12(INVOICE, sender="ACME", receiver="GLOBEX").decode()),
                           (EDIFACT, make_message("ORDERS", 1))]:
        assert "the encoding is" in publish(acme, text.encode(encoding), standard=standard, status=422)["detail"]


def test_content_after_an_interchange_is_an_error(acme):
    file = post_file(acme, make_x12(make_order("A")) + b"trailing text" + make_x12(make_order("B")))
    assert file["statusCode"] == 723 and "the rest of the file is not read" in file["statusMsg"]
    assert len(get_delivered(acme, file)) == 1


def test_segments_outside_groups_leave_a_record(acme):
    content = make_x12(make_order("A"))
    assert "TA3" in post_file(acme, content[:106] + b"TA3*ZZ*VAN~" + content[106:])["statusMsg"]
    content = make_x12(make_order("A"))
    events = post_file(acme, content[:106] + b"ISB*1~" + content[106:])["events"]
    assert [event["kind"] for event in events if "ISB*1" in event["detail"]] == ["ignored"]


@pytest.mark.parametrize("content, rejection", [
    (make_x12(make_order("FIRST"), make_order("SECOND")), b"AK5*R*23~AK9*P*2*2*1~"),
    (make_edifact(make_message("ORDERS", 1, "BGM+220+FIRST"), make_message("ORDERS", 1, "BGM+220+SECOND")),
     b"+4+26+UNH+2'")], ids=["ST02", "UNH01"])
def test_a_duplicate_set_control_number_is_an_envelope_error(acme, server, content, rejection):
    file = post_file(acme, content)
    assert file["statusCode"] == 723
    assert [b"FIRST" in request.payload for request in get_delivered(acme, file)] == [True]
    acme.inbox.wait("RESPONDER.ACK", file["transactionID"])
    assert any(rejection in sent.body for sent in server.requests)
    outbound = make_x12(make_order("A"), make_order("B"), sender="ACME", receiver="GLOBEX")
    assert "ST-duplicate" in publish(acme, outbound, status=422)["detail"]


@pytest.mark.parametrize("ending, line_break", [(b"*~", b"\n"), (b"*~", b"\r\n"), (b"* ~", b"")])
def test_a_missing_isa16_is_an_error_of_the_isa(acme, ending, line_break):
    content = make_x12(make_order("A")).replace(b"*>~", ending).replace(b"~", b"~" + line_break)
    report = json.loads(acme.cli("edi", "inspect", "-", "--json", input=content.decode(), check=False).stdout)
    assert [error["tag"] for error in report["errors"]] == ["ISA"]
    assert acme.inbox.wait("ERROR", post(acme, content, status=422)).fields["statusCode"] == "723"


def test_an_oversized_identifier_fails_the_file(acme):
    # Random bytes, since PostgreSQL compresses an index entry. Each is stored as four characters.
    value = bytes(random.Random(1).choices(range(0xf5, 0x100), k=950))
    orders = make_edifact(make_message("ORDERS", 1), control="REF")
    wide = make_x12(make_order("A")).replace(b"*850*", b"*" + value + b"*").replace(b"*X*004010", b"*X*" + value[::-1])
    for content in (wide, orders.replace(b"REF", value), orders.replace(b"UNOC:3", b"UNOC:" + value),
                    wide.replace(b"*00401*", b"*" + value[:300] + b"*")):
        file = post_file(acme, content)
        assert (file["state"], file["statusCode"]) == ("failed", 723)
        assert acme.inbox.wait("ERROR", file["transactionID"])


def test_oversized_business_key_does_not_block_set(acme):
    file = post_file(acme, make_x12(make_order(random.Random(1).randbytes(4000).hex())))
    assert file["state"] == "completed" and len(get_delivered(acme, file)) == 1


@pytest.mark.parametrize("to, published, expected", [
    ("globex", "utf-8", "latin-1"), ("globex", "utf-8-sig", "latin-1"), ("globex", "latin-1", "latin-1"),
    ("unicode", "utf-8", "utf-8")])
def test_unenveloped_edifact_is_sent_in_declared_character_set(acme, server, to, published, expected):
    request = publish(acme, make_message("ORDERS", 1, "NAD+BY+++Müller").encode(published), to, EDIFACT)
    assert "NAD+BY+++Müller'".encode(expected) in get_sent(acme, server, request)


@pytest.mark.parametrize("to, name, encoding", [
    ("globex", "Łódź", "utf-8"), ("globex", "5 €", "cp1252"), ("ascii", "Müller", "utf-8"),
    ("ascii", "Müller", "latin-1"), ("unicode", "Müller", "latin-1")])
def test_unenveloped_edifact_outside_character_set_is_rejected(acme, to, name, encoding):
    content = make_message("ORDERS", 1, f"NAD+BY+++{name}").encode(encoding)
    assert "character_set" in publish(acme, content, to, EDIFACT, status=422)["detail"]


def test_unenveloped_edifact_may_start_with_una(acme, server):
    request = publish(acme, "UNA:|.? ~UNH|1|ORDERS:D:96A:UN~FTX|A+B~UNT|3|1~", standard=EDIFACT)
    assert b"'FTX+A?+B'" in get_sent(acme, server, request)


@pytest.mark.parametrize("content, options, standard, start", [
    (INVOICE, [], X12, b"ISA*"), ('{"segments": [["ST", "810"], ["BIG", "1"]]}', [], X12, b"ISA*"),
    (make_x12(INVOICE, sender="ACME", receiver="GLOBEX").decode(), [], X12, b"ISA*"),
    (make_message("INVOIC", 1), [], EDIFACT, b"UNA:"), ("ST*ring", [], "EZComm", b"ST*"),
    (INVOICE, ["--standard", "EZComm"], "EZComm", b"ST*"), (INVOICE, ["--to", "plain"], "EZComm", b"ST*")])
def test_send_selects_the_standard_by_content_and_agreement(acme, server, content, options, standard, start):
    options = options if "--to" in options else ["--to", "globex", *options]
    request = json.loads(acme.cli("send", acme.write(new_id(), content), "--json", *options).stdout)
    assert get_sent(acme, server, request).startswith(start)
    assert acme.get_conversation(request)["standard"] == standard


def test_requests_keep_their_order_through_enveloping(acme, server):
    names = [new_id("PO") for _ in range(12)]
    for index, name in enumerate(names):
        # A large unenveloped set, a small one and a complete interchange take different times to prepare.
        bare = make_x12_set("850", 1, f"BEG*00*SA*{name}", *["PO1*1*10*EA"] * (5000 if index % 3 == 0 else 1))
        request = publish(acme, make_x12(bare, sender="ACME", receiver="GLOBEX") if index % 3 == 2 else bare)
    get_sent(acme, server, request)
    assert [name for sent in server.requests for name in names if name.encode() in sent.body] == names
