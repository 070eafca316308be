"""A partner's interchanges: split, delivered and acknowledged."""

import json

import pytest

from support import Server, make_agreement, make_config, make_https_send, new_id, wait_until
from support.edi import (EDIFACT, X12, filter_segments, make_edifact, make_message, make_order, make_parties, make_x12,
                         make_x12_set, parse_interchange, post)


@pytest.fixture(scope="module")
def globex():
    with Server() as server:
        yield server


@pytest.fixture(scope="module")
def acme(gateway, globex):
    send = make_https_send(globex.url, tls="off")
    gateway.apply(make_config(
        make_agreement("acme", "globex", send),
        make_agreement("acme", "globex", send, standard=X12,
                       edi={"keys": [{"name": "contract", "segment": "REF", "qualifier": "CT", "element": 2}]}),
        make_agreement("acme", "globex", send, standard=EDIFACT),
        make_agreement("acme", "json", send, standard=X12, edi={"deliver": "json", "acknowledge": "none"}),
        make_agreement("acme", "whole", send, standard=X12, edi={"deliver": "interchange", "acknowledge": "999"}),
        **make_parties("acme", "globex", "json", "whole")))
    gateway.inbox.pull()
    return gateway


def list_requests(acme, transaction):
    return acme.inbox.all("RESPONDER.REQUEST", transaction)


def collect_acknowledgments(acme, globex, transaction):
    """Waits for each acknowledgment's RESPONDER.ACK, and returns the bodies that the partner received, by type."""
    found = {}
    for row in acme.list_conversations(transactionID=transaction):
        if row["edi"]["kind"] == "acknowledgment":
            assert acme.inbox.wait("RESPONDER.ACK", conversation=row["id"]).fields["statusCode"] == "200"
            [found[row["edi"]["documentType"]]] = [r.body for r in globex.requests if r.query["transID"] == row["id"]]
    return found


def test_valid_sets_are_delivered_individually_and_invalid_set_is_rejected(acme, globex):
    transaction = post(acme, make_x12(make_order("PO-1", 1), make_order("PO-2", 2, count=7), make_order("PO-3", 3),
                                      control=41, ta1=1, usage="T", group="0077"))
    first, third = list_requests(acme, transaction)
    assert first.subject.endswith(".EDI-X12.RESPONDER.REQUEST")
    assert first.payload == make_x12(make_order("PO-1", 1), control=41, ta1=1, usage="T", group="0077")
    assert filter_segments(parse_interchange(third.payload), "BEG")[0][3] == "PO-3"
    assert {"operationID": "00401/004010/850", "documentType": "850", "controlNumber": "0003", "test": "true",
            "interchangeControlNumber": "000000041", "groupControlNumber": "0077"}.items() <= third.fields.items()
    error = acme.inbox.wait("ERROR", transaction).fields
    assert error["statusCode"] == "723" and "says 7, and is 4" in error["statusMsg"]

    # Pitfall 35: the ids are swapped at each level, and version, test flag and control numbers are echoed.
    sent = collect_acknowledgments(acme, globex, transaction)
    isa, gs, *remaining_segments = parse_interchange(sent["997"])
    assert [isa[6].strip(), isa[8].strip(), isa[12], isa[14], isa[15]] == ["ACME", "GLOBEX", "00401", "0", "T"]
    assert gs[1:4] + gs[8:] == ["FA", "ACME-APP", "GLOBEX-APP", "004010"]
    assert filter_segments(remaining_segments, "AK1", "AK2", "AK5", "AK9") == [
        ["AK1", "PO", "0077"], ["AK2", "850", "0001"], ["AK5", "A"], ["AK2", "850", "0002"], ["AK5", "R", "4"],
        ["AK2", "850", "0003"], ["AK5", "A"], ["AK9", "P", "3", "3", "2"]]
    assert sent["TA1"][106:].startswith(b"TA1*000000041*270102*1200*A*000~IEA*0*")


def test_hipaa_gets_a_999(acme, globex):
    claim = "ST*837*0001*005010X222A1~BHT*0019*00*1~SE*3*0001~"
    transaction = post(acme, make_x12(claim, code="HC", version="005010X222A1", group=5))
    assert filter_segments(parse_interchange(collect_acknowledgments(acme, globex, transaction)["999"]),
                           "ST", "AK1", "AK2", "IK5", "AK9") == [
                               ["ST", "999", "0001", "005010X231A1"], ["AK1", "HC", "5", "005010X222A1"],
                               ["AK2", "837", "0001", "005010X222A1"], ["IK5", "A"], ["AK9", "A", "1", "1", "1"]]


@pytest.mark.parametrize("content, note", [
    (make_x12(make_order("X"), sender="JSON"), b"006"), (make_x12(make_order("X"), receiver="OTHER"), b"009"),
    (make_x12(make_order("X")).replace(b"IEA*1", b"IEA*2"), b"021"), (make_x12(make_order("X"))[:-16], b"023")])
def test_a_bad_envelope_delivers_nothing_and_gets_a_ta1(acme, globex, content, note):
    transaction = post(acme, content)
    sent = collect_acknowledgments(acme, globex, transaction)
    assert list(sent) == ["TA1"] and b"*R*" + note in sent["TA1"]
    assert list_requests(acme, transaction) == []
    assert acme.inbox.wait("ERROR", transaction).fields["statusCode"] == "723"


def test_a_bad_group_is_rejected_whole(acme, globex):
    transaction = post(acme, make_x12(make_order("X")).replace(b"GE*1", b"GE*2"))
    acknowledgment = parse_interchange(collect_acknowledgments(acme, globex, transaction)["997"])
    assert filter_segments(acknowledgment, "AK2",
                           "AK9") == [["AK9", "R", "2", "1", "0", "5"]] and list_requests(acme, transaction) == []


def test_interchanges_in_one_file_are_processed_independently(acme, globex):
    good, piped = make_x12(make_order("A")), make_x12(make_order("B")).replace(b"*", b"|").replace(b"~", b"\n")
    transaction = post(acme, good + make_x12(make_order("X"), sender="JSON") + good + piped)
    assert [request.payload for request in list_requests(acme, transaction)] == [good, piped]
    assert sorted(row["edi"]["documentType"] for row in acme.list_conversations(transactionID=transaction)
                  if row["edi"]["kind"] == "acknowledgment") == ["997", "997", "TA1"]


def test_duplicate_interchange_is_not_processed_twice(acme, globex):
    content = make_x12(make_order("PO-9"), control=90)
    first = post(acme, content)
    post(acme, content, transID=first)
    repeated = post(acme, b"\xef\xbb\xbf" + content.replace(b"~", b"~\r\n") + b"\x1a")
    other = post(acme, make_x12(make_order("PO-10"), control=90))
    assert [len(list_requests(acme, transaction)) for transaction in (first, repeated, other)] == [1, 0, 0]
    assert collect_acknowledgments(acme, globex,
                                   repeated) == {} and acme.list_conversations(transactionID=repeated)[0]["duplicate"]
    assert b"*R*025" in collect_acknowledgments(acme, globex, other)["TA1"]


def test_edifact_gets_a_contrl(acme, globex):
    good = make_message("ORDERS", 1, "BGM+220+PO?+1", "FTX+AAI+++M\xfcller?'s??")
    transaction = post(acme, make_edifact(good, make_message("ORDERS", 2, "BGM+220+2", count=9), control="A7"))
    [request] = list_requests(acme, transaction)
    assert request.payload == make_edifact(good, control="A7") and request.fields["operationID"] == "3/D96A/ORDERS"
    assert acme.get_conversation(request)["keys"] == [{"name": "order", "value": "PO+1"}]
    acknowledgment = parse_interchange(collect_acknowledgments(acme, globex, transaction)["CONTRL"])
    assert acknowledgment[0][2:4] == [["ACME", "ZZ"], ["GLOBEX", "ZZ"]]
    assert filter_segments(acknowledgment, "UCI", "UCM") == [
        ["UCI", "A7", ["GLOBEX", "ZZ"], ["ACME", "ZZ"], "7"], ["UCM", "1", ["ORDERS", "D", "96A", "UN"], "7"],
        ["UCM", "2", ["ORDERS", "D", "96A", "UN"], "4", "29", "UNT", "2"]]


def test_acknowledgment_is_not_acknowledged_and_unmatched_one_is_error(acme, globex):
    transaction = post(acme, make_x12(make_x12_set("997", 1, "AK1*PO*424242", "AK9*A*1*1*1"), code="FA", ta1=1))
    assert "matches nothing" in acme.inbox.wait("ERROR", transaction).fields["statusMsg"]
    assert collect_acknowledgments(acme, globex, transaction) == {} and list_requests(acme, transaction) == []
    ack_of_ack_transaction = post(acme, make_x12(make_x12_set("997", 1, "AK1*FA*1", "AK9*A*1*1*1"), code="FA"))
    assert [row["state"] for row in acme.list_conversations(transactionID=ack_of_ack_transaction)] == ["completed"]


def test_other_documents_go_to_ezcomm_or_are_refused(acme):
    assert ".EZComm." in list_requests(acme, post(acme, b"<order/>"))[0].subject
    assert list_requests(acme, post(acme, b"<order/>", "json", status=422)) == []
    # With acknowledgments disabled, the HTTP status reports the rejection.
    assert list_requests(acme, post(acme, make_x12(make_order("X")), "json", status=422)) == []


def test_delivery_as_json_or_unsplit(acme, globex):
    [request] = list_requests(
        acme, post(acme, make_x12(make_x12_set("850", 1, "N1*ST*A>B", "BIN*3*~\n*"), sender="JSON"), "json"))
    assert json.loads(request.payload) == {"segments": [
        ["ST", "850", "0001"], ["N1", "ST", ["A", "B"]], ["BIN", "3", {"hex": "7e0a2a"}], ["SE", "4", "0001"]]}
    content = make_x12(make_order("A", 1), make_order("B", 2), sender="WHOLE") + b"\n"
    transaction = post(acme, content, "whole")
    assert [request.payload for request in list_requests(acme, transaction)] == [content]
    assert list(collect_acknowledgments(acme, globex, transaction)) == ["999"]


def test_a_po_number_finds_the_order_its_acknowledgment_and_its_invoice(acme):
    po, contract = new_id("PO"), new_id("CT")
    post(acme, make_x12(make_order(po)))
    post(acme, make_x12(make_x12_set("810", 1, f"BIG*20270102*INV-1**{po}", f"REF*CT*{contract}"), code="IN"))
    assert {row["edi"]["documentType"] for row in acme.list_conversations(q=po)} == {"850", "997", "810"}
    assert {row["edi"]["documentType"] for row in acme.list_conversations(q=contract)} == {"810", "997"}


def test_a_set_and_an_acknowledgment_can_be_resent(acme, globex):
    transaction = post(acme, make_x12(make_order("PO-R")))
    [request] = list_requests(acme, transaction)
    sent = collect_acknowledgments(acme, globex, transaction)["997"]
    for row in acme.list_conversations(transactionID=transaction)[:2]:
        acme.wait_for_state(row, "completed")
        acme.cli("resend", row["id"])
    assert acme.inbox.wait("RESPONDER.REQUEST", transaction, resend="true").payload == request.payload
    wait_until(lambda: [r.body for r in globex.requests].count(sent) == 2, "the same 997 again")


def test_kill_during_split_causes_no_loss_or_duplicates(acme, globex):
    count = 3000
    transaction = post(acme, make_x12(*(make_order(f"PO-{number:060}", number) for number in range(1, count + 1))))
    wait_until(lambda: acme.get("/v1/listeners/inbox")["backlog"] >= 1000, "the first sets")
    acme.kill()
    acme.start()
    acme.inbox.wait("RESPONDER.ACK", transaction)
    numbers = [int(request.fields["controlNumber"]) for request in list_requests(acme, transaction)]
    assert numbers == list(range(1, count + 1))
    assert len({r.body for r in globex.requests if b"AK9*A*3000*3000*3000~" in r.body}) == 1
