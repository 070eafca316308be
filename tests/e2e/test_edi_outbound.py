"""Outbound EDI: enveloping, sending, and reconciliation with the partner's acknowledgments."""

import json
import threading

import pytest

from support import Reply, Server, make_agreement, make_as2_send, make_config, make_https_send, new_id, wait_until
from support.edi import (EDIFACT, X12, filter_segments, make_edifact, make_message, make_order, make_parties, make_x12,
                         make_x12_set, parse_interchange, post, publish)

EDI_SETTINGS = {"globex": {}, "slow": {"expect_within": "300ms"}, "wraps": {"first_control_number": 999999999},
                "pipes": {"delimiters": {"element": "|", "terminator": "newline"}, "expect_within": "0s", "test": True},
                "counted": {"batch": {"count": 3, "every": "3650d"}}, "timed": {"batch": {"every": "1s"}},
                "daily": {"batch": {"at": "00:00", "every": "3650d"}, "version": "00403", "group_version": "004030",
                          "functional_ids": {"143": "WA"}, "delimiters": {"terminator": "0x1c"}}}


@pytest.fixture(scope="module")
def server():
    with Server() as instance:
        yield instance


@pytest.fixture(scope="module")
def acme(gateway, server):
    send = make_https_send(server.url, tls="off")
    gateway.apply(make_config(
        *(make_agreement("acme", name, send, standard=X12, edi=settings) for name, settings in EDI_SETTINGS.items()),
        make_agreement("acme", "globex", send, standard=EDIFACT), **make_parties("acme", *EDI_SETTINGS)))
    gateway.inbox.pull()
    return gateway


def wait_for_sent_body(acme, server, request):
    """Waits for a successful INITIATOR.RESPONSE, and returns the body that the partner received."""
    assert acme.inbox.wait("INITIATOR.RESPONSE", conversation=request["conversation"]).fields["statusCode"] == "200"
    transfer_id = acme.get_conversation(request).get("parent", request["transactionID"])
    return [r.body for r in server.requests if r.query["transID"] == transfer_id][-1]


def post_acknowledgment(acme, sent, *segments, sender="globex"):
    group = filter_segments(parse_interchange(sent), "GS")[0]
    post(acme, make_x12(make_x12_set("997", 1, f"AK1*{group[1]}*{group[6]}", *segments), code="FA",
                        sender=sender.upper()), sender)


def wait_for_ack(acme, request):
    return acme.inbox.wait("INITIATOR.ACK", conversation=request["conversation"])


def list_published_suffixes(acme, request):
    return [m.subject.split(".", 4)[-1] for m in acme.inbox.all(conversation=request["conversation"])]


def test_complete_interchange_is_sent_unchanged_with_ack_status_per_set(acme, server):
    content = make_x12(make_order("A", 1), make_order("B", 2), make_order("C", 3), sender="ACME",
                       receiver="GLOBEX").replace(b"~", b"~\r\n")
    request = publish(acme, content, closure="mine")
    assert wait_for_sent_body(acme, server, request) == content
    assert acme.get_conversation(request)["state"] == "awaiting-acknowledgment"
    post_acknowledgment(acme, content, "AK2*850*0002", "AK3*BEG*2**8", "AK4*3*324*5*B", "AK5*R*5", "AK2*850*0003",
                        "AK5*E", "AK9*P*3*3*2")
    ack = wait_for_ack(acme, request)
    assert {"statusCode": "724", "verdict": "rejected", "closure": "mine"}.items() <= ack.fields.items()
    assert "1 of 3 sets rejected" in ack.fields["statusMsg"]
    assert "BEG03: the element is too long" in ack.fields["statusMsg"]
    assert [s["verdict"] for s in json.loads(ack.payload)["sets"]] == ["accepted", "rejected", "accepted-with-errors"]
    assert list_published_suffixes(acme, request) == ["INITIATOR.RESPONSE", "INITIATOR.ACK", "ERROR"]


@pytest.mark.parametrize("content, expected_error", [
    (make_x12(make_order("A", count=3), sender="ACME", receiver="GLOBEX"), "SE01 says 3"),
    (make_x12(make_order("A"), sender="ACME", receiver="SLOW"), "the id of globex is ZZ:GLOBEX"),
    (make_order("A")[:-10], "SE is missing"), ("<order/>", "starts with ISA"),
    (make_x12_set("123", 1, "AB*1"), "functional_ids"),
    ('[["ST", "850"], ["N1", "ST", "A*B"]]', 'N102 has the delimiter "*"'),
    ("ST|850|1\nN1|ST|A~B\nSE|3|1", 'N102 has the delimiter "~"')])
def test_invalid_outbound_edi_is_rejected(acme, content, expected_error):
    assert expected_error in publish(acme, content, status=422)["detail"]


def test_sets_are_enveloped_and_duplicate_publish_is_detected(acme, server):
    sets = make_order("A", 7) + make_x12_set("810", 7, "BIG*20270102*I-1")
    request = publish(acme, sets)
    sent = wait_for_sent_body(acme, server, request)
    segments = parse_interchange(sent)
    assert sent.index(b"GS*") == 106 and [segments[0][6].strip(), segments[0][8].strip()] == ["ACME", "GLOBEX"]
    assert [s[1] for s in filter_segments(segments, "GS")] == ["PO", "IN"]
    assert publish(acme, sets, transactionID=request["transactionID"], status=200)["duplicate"]
    post_acknowledgment(acme, sent, "AK9*A*1*1*1")
    assert wait_for_ack(acme, request) and acme.get_conversation(request)["state"] == "awaiting-acknowledgment"
    post(acme,
         make_x12(make_x12_set("997", 1, f"AK1*IN*{filter_segments(segments, 'GS')[1][6]}", "AK9*A*1*1*1"), code="FA"))
    acme.wait_for_state(request, "completed")


def test_json_input_uses_partner_delimiters(acme, server):
    request = publish(acme, '{"segments": [["ST", "850"], ["N1", "A*B", ["C", "D"], ""]]}', "pipes",
                      operationID="00501/005010/850")
    sent = wait_for_sent_body(acme, server, request)
    assert b"|^|00501|000000001|0|T|>\nGS|PO|" in sent and b"ST|850|0001\nN1|A*B|C>D\nSE|3|0001\n" in sent
    acme.wait_for_state(request, "completed")


def test_control_numbers_are_kept_on_retry_and_wrap(acme, server):
    """Pitfall 34."""
    server.script = [Reply(503)]
    requests = [publish(acme, make_order(po), "wraps") for po in "AB"]
    assert [wait_for_sent_body(acme, server, request)[90:99] for request in requests] == [b"999999999", b"000000001"]
    attempts = [r.body for r in server.requests if r.query["toTp"] == "wraps"]
    assert len(attempts) == 3 and len(set(attempts)) == 2


def test_edifact_is_escaped_and_matched_with_its_contrl(acme, server):
    text = "Müller's 1+1: ok?"
    request = publish(acme, json.dumps([["UNH", "", ["ORDERS", "D", "96A", "UN"]], ["FTX", "AAI", "", "", text]]),
                      standard=EDIFACT)
    segments = parse_interchange(wait_for_sent_body(acme, server, request))
    assert filter_segments(segments, "FTX")[0][4] == text
    post(acme, make_edifact(make_message("CONTRL", 1, f"UCI+{segments[0][5]}+ACME:ZZ+GLOBEX:ZZ+7",
                                         "UCM+1+ORDERS:D:96A:UN+7", "UCS+2", "UCD+39+5")))
    fields = wait_for_ack(acme, request).fields
    assert (fields["statusCode"], fields["verdict"]) == ("200", "accepted-with-errors")
    assert "too long" in fields["statusMsg"]


def test_a_ta1_can_reject(acme, server):
    request = publish(acme, make_order("A"))
    control = parse_interchange(wait_for_sent_body(acme, server, request))[0][13]
    post(acme, make_x12(control=5)[:106] + f"TA1*{control}*270102*1200*R*006~IEA*0*000000005~".encode())
    assert "the sender's id is invalid" in wait_for_ack(acme, request).fields["statusMsg"]


def test_overdue_acknowledgment_fails_and_late_one_completes(acme, server):
    request = publish(acme, make_order("A"), "slow")
    sent = wait_for_sent_body(acme, server, request)
    assert acme.inbox.wait("ERROR", request["transactionID"]).fields["statusCode"] == "725"
    # An acknowledgment from another partner does not match.
    post_acknowledgment(acme, sent, "AK9*A*1*1*1", sender="timed")
    assert acme.get_conversation(request)["state"] == "failed"
    acme.cli("resend", request["conversation"])
    resent = acme.inbox.wait("INITIATOR.RESPONSE", resendOf=request["conversation"])
    assert server.requests[-1].body == sent
    acme.wait_for_state(resent, "failed")
    post_acknowledgment(acme, sent, "AK9*A*1*1*1", sender="slow")
    assert acme.get_conversation(resent)["state"] == "completed"
    assert list_published_suffixes(acme, resent.fields) == ["INITIATOR.RESPONSE", "ERROR", "INITIATOR.ACK"]


def test_acknowledgment_before_send_result_is_deferred(acme, server):
    answered = threading.Event()
    server.script = [lambda posted: (post_acknowledgment(acme, posted.body, "AK9*R*1*1*0*1"), answered.set(),
                                     Reply())[-1]]
    request = publish(acme, make_order("A"))
    acme.wait_for_state(request, "failed")
    assert answered.is_set() \
        and list_published_suffixes(acme, request) == ["INITIATOR.RESPONSE", "INITIATOR.ACK", "ERROR"]
    assert wait_for_sent_body(acme, server, request)


def test_cancelling_the_wait_gives_no_second_response(acme, server):
    request = publish(acme, make_order("A"))
    wait_for_sent_body(acme, server, request)
    acme.cli("cancel", request["conversation"])
    assert acme.get_conversation(request)["state"] == "cancelled" \
        and list_published_suffixes(acme, request) == ["INITIATOR.RESPONSE"]


def test_full_batch_is_sent_and_survives_kill(acme, server):
    dropped = publish(acme, make_order("X"), "counted")
    acme.cli("cancel", dropped["conversation"])
    requests = [publish(acme, make_order(po), "counted") for po in "AB"]
    acme.kill()
    acme.start()
    requests.append(publish(acme, make_order("C"), "counted"))
    [sent] = {wait_for_sent_body(acme, server, request) for request in requests}
    assert [s[3] for s in filter_segments(parse_interchange(sent), "BEG")] == ["A", "B", "C"]
    post_acknowledgment(acme, sent, "AK2*850*0002", "AK5*R*5", "AK9*P*3*3*2", sender="counted")
    assert [wait_for_ack(acme, request).fields["verdict"]
            for request in requests] == ["accepted", "rejected", "accepted"]
    assert list_published_suffixes(acme, requests[0]) == ["INITIATOR.RESPONSE", "INITIATOR.ACK"]


def test_timed_batch_is_sent_and_failure_propagates_to_requests(acme, server):
    server.script = [Reply(403)]
    request = publish(acme, make_order("A"), "timed")
    assert acme.wait_for_state(request, "failed")["statusCode"] == 403
    assert list_published_suffixes(acme, request) == ["INITIATOR.RESPONSE", "ERROR"]


def test_resent_batch_is_identical_and_ack_propagates_to_requests(acme, server):
    request = publish(acme, make_order("A"), "timed")
    sent = wait_for_sent_body(acme, server, request)
    batch = acme.get_conversation(request)["parent"]
    acme.cli("cancel", batch)
    resent = acme.request("POST", f"/v1/conversations/{batch}/resend").json()
    acme.wait_for_state(resent, "awaiting-acknowledgment")
    assert [r.body for r in server.requests].count(sent) == 2
    post_acknowledgment(acme, sent, "AK9*A*1*1*1", sender="timed")
    assert acme.get_conversation(request)["state"] == acme.get_conversation(resent)["state"] == "completed"


def test_a_time_limit_ends_the_wait_for_a_batch(acme):
    request = publish(acme, make_x12_set("143", 1, "BGN*00"), "daily", timeLimit="200ms")
    ended = acme.wait_for_state(request, "failed")
    assert (ended["statusCode"], ended["operationID"]) == (711, "00403/004030/143")


def test_edi_settings_round_trip_through_export(acme):
    exported = acme.cli("export").stdout
    acme.cli("apply", acme.write("exported.yaml", exported))
    assert "0x1c" in exported and acme.cli("export").stdout == exported


def test_edi_over_as2_enforces_selected_agreement_requirements(pair):
    def apply(local, remote, **send):
        to = make_as2_send(remote.as2_url, **send)
        local.apply(make_config(
            make_agreement(local.name, remote.name, to, receive=[{"transport": "as2", "require": []}]),
            make_agreement(local.name, remote.name, to, standard=X12), **make_parties(local.name, remote.name)))
    acme, globex = pair.acme, pair.globex
    apply(acme, globex)
    apply(globex, acme, receipt="async")
    po = new_id("PO")
    request = publish(acme, make_order(po))
    assert po.encode() in globex.inbox.wait("EDI-X12.RESPONDER.REQUEST", request["transactionID"]).payload
    assert wait_for_ack(acme, request).fields["verdict"] == "accepted"
    assert globex.inbox.wait("RESPONDER.ACK", request["transactionID"]).fields["statusCode"] == "200"
    wait_until(lambda: {row["edi"]["kind"] for row in acme.list_conversations(q=po)} == {"request", "file"})

    apply(acme, globex, sign="none")
    acme.wait_for_state(acme.send(b"<order/>", "globex"), "completed")
    unsigned = acme.wait_for_state(publish(acme, make_order("A")), "failed")
    assert "insufficient-message-security" in unsigned["statusMsg"]


def test_an_edi_agreement_needs_identities_and_distinct_delimiters(gateway):
    wrong = make_config(make_agreement("acme", "globex", standard=X12, edi={"delimiters": {"element": "~"}}))
    output = gateway.cli("check", gateway.write("wrong.yaml", wrong), check=False).stderr
    assert '"globex" has no `x12` identity' in output and "two delimiters are the same" in output
