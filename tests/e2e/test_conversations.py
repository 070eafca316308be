"""Notify, synchronous and asynchronous conversations between two gateways, over AS2 and over plain HTTPS."""

import base64
import re
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import (Gateway, GatewayPair, Reply, fetch, get_tls_identity, make_agreement, make_config, make_https_send,
                     new_id, wait_until)

SCHEMA = """<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="quantity" type="xs:positiveInteger"/></xs:schema>"""
SYNC, ASYNC, CHECKED = "Orders/1.0/Quote", "Orders/1.0/Order", "Orders/1.0/Checked"
SHORT_TIMEOUT_OPERATIONS = {SYNC: "Hasty/1.0/Quote", ASYNC: "Hasty/1.0/Order"}
LOGIN = {"Authorization": "Basic " + base64.b64encode(b"acme:secret-of-acme").decode()}


def make_operations(gateway, checks=("request_schema", "response_schema")):
    schema = str(gateway.write("quantity.xsd", SCHEMA))
    return {SYNC: {"type": "sync", "timeout": "60s"}, ASYNC: {"type": "async", "timeout": "60s"},
            SHORT_TIMEOUT_OPERATIONS[SYNC]: {"type": "sync", "timeout": "2s"},
            SHORT_TIMEOUT_OPERATIONS[ASYNC]: {"type": "async", "timeout": "2s"},
            CHECKED: {"type": "async", "timeout": "60s", **dict.fromkeys(checks, schema)}}


@pytest.fixture(scope="module")
def gateways():
    with GatewayPair() as instance:
        yield instance


@pytest.fixture(scope="module", params=["as2", "https"])
def pair(request, gateways):
    gateways.transport = request.param
    return gateways.apply(transport=request.param, operations=make_operations(gateways.acme))


def publish_response(gateway, request, body, **fields):
    closure = request.fields["closure"]
    return gateway.publish(gateway.make_subject("RESPONDER.RESPONSE"), body, closure=closure, **fields)


def send_request(pair, operation, body=None, **fields):
    """Returns the transaction, and the RESPONDER.REQUEST that it became."""
    transaction = pair.acme.send(body or new_id().encode(), "globex", operationID=operation, **fields)
    transaction = transaction["transactionID"]
    return transaction, pair.globex.inbox.wait("RESPONDER.REQUEST", transaction)


def list_event_kinds(conversation):
    return [event["kind"] for event in conversation["events"]]


def test_a_notification_is_delivered_and_reported_once(pair):
    transaction, request = send_request(pair, "BC/1.0/Notify", b"\x00order\r\n", fileName="Größe 1.xml", closure="mine",
                                        contentType="application/xml")
    assert request.payload == b"\x00order\r\n"
    assert {"fromTp": "acme", "toTp": "globex", "fileName": "Größe 1.xml", "contentType": "application/xml",
            "operationType": "notify", "standardID": "EZComm"}.items() <= request.fields.items()
    response = pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction)
    assert (response.fields["statusCode"], response.fields["closure"]) == ("200", "mine")
    pair.globex.wait_for_state(request, "completed")
    assert len(pair.acme.inbox.all("", transaction)) == 1
    assert "takes no answer" in publish_response(pair.globex, request, b"thanks").expect(409).json()["detail"]


def test_duplicate_publish_is_idempotent(pair):
    subject, transaction = pair.acme.make_subject("INITIATOR.REQUEST"), new_id()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(
            lambda _: pair.acme.publish(subject, b"once", tpName="globex", TRANSACTIONID=transaction), range(8)))
    assert sorted((r.status, r.json()["duplicate"]) for r in replies) == [(200, True)] * 7 + [(202, False)]
    assert len({r.json()["conversation"] for r in replies}) == 1
    pair.acme.publish(subject, b"other", toTp="globex", transactionID=transaction).expect(409)
    pair.acme.wait_for_state(replies[0].json(), "completed")
    assert len(pair.globex.inbox.all("RESPONDER.REQUEST", transaction)) == 1


@pytest.mark.parametrize("operation", [SYNC, ASYNC])
@pytest.mark.parametrize("reply", [b"42 EUR", b"large\n" * 100_000], ids=["small", "large"])
def test_a_request_gets_its_reply(pair, operation, reply):
    transaction, request = send_request(pair, operation)
    assert request.fields["operationID"] == operation
    assert pair.globex.get_conversation(request)["state"] == "awaiting-response"
    assert pair.acme.inbox.all("INITIATOR.RESPONSE", transaction) == []
    publish_response(pair.globex, request, reply, fileName="quote.txt", contentType="text/plain").expect(202)

    response = pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction)
    assert (response.fields["statusCode"], response.fields["fileName"]) == ("200", "quote.txt")
    assert response.payload == reply
    assert pair.globex.inbox.wait("RESPONDER.ACK", transaction).fields["statusCode"] == "200"
    assert publish_response(pair.globex, request, reply).expect(200).json()["duplicate"]
    publish_response(pair.globex, request, b"second thoughts").expect(409)
    stored = pair.acme.wait_for_state(response, "completed")["response"]
    assert pair.acme.request("GET", stored["payloadUrl"]).expect(200).body == reply
    assert len(pair.acme.inbox.all("", transaction)) == 1


@pytest.mark.parametrize("operation", [SYNC, ASYNC])
def test_a_responder_can_decline(pair, operation):
    transaction, request = send_request(pair, operation)
    publish_response(pair.globex, request, b"", statusCode="500").expect(400)
    publish_response(pair.globex, request, b"<why/>", statusCode="409", statusMsg="zu spät").expect(202)
    response = pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction)
    assert (response.fields["statusCode"], response.fields["statusMsg"]) == ("409", "zu spät")
    assert response.payload == b"<why/>"
    pair.acme.inbox.wait("ERROR", transaction)


@pytest.mark.parametrize("operation", [SYNC, ASYNC])
def test_timeout_fails_both_parties_and_late_response_is_rejected(pair, operation):
    transaction, request = send_request(pair, SHORT_TIMEOUT_OPERATIONS[operation])
    assert pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction).fields["statusCode"] == "620"
    for gateway in (pair.acme, pair.globex):
        assert gateway.inbox.wait("ERROR", transaction).fields["statusCode"] == "620"
    assert "too late" in publish_response(pair.globex, request, b"late").expect(409).json()["detail"]
    assert pair.globex.inbox.wait("RESPONDER.ACK", transaction).fields["statusCode"] == "715"
    assert "answer-refused" in list_event_kinds(pair.globex.get_conversation(request))
    assert len(pair.acme.inbox.all("INITIATOR.RESPONSE", transaction)) == 1


def test_a_reply_to_a_cancelled_request_is_refused_and_audited(pair):
    transaction, request = send_request(pair, ASYNC)
    initiator_conversation = pair.acme.wait_for_state(pair.acme.list_conversations(transactionID=transaction)[0],
                                                      "awaiting-response")
    assert pair.acme.request("POST",
                             f"/v1/conversations/{initiator_conversation['id']}/cancel").json()["state"] == "cancelled"
    pair.acme.request("POST", f"/v1/conversations/{initiator_conversation['id']}/cancel").expect(409)
    publish_response(pair.globex, request, b"too late").expect(202)
    acknowledgment = pair.globex.inbox.wait("RESPONDER.ACK", transaction).fields
    assert acknowledgment["statusCode"] != "200" and "too late" in acknowledgment["statusMsg"]
    assert "late-reply" in list_event_kinds(pair.acme.get_conversation(initiator_conversation))
    assert [m.fields["statusCode"] for m in pair.acme.inbox.all("INITIATOR.RESPONSE", transaction)] == ["712"]


def test_many_synchronous_requests_wait_without_a_thread_each(pair):
    count = 100
    sent = [pair.acme.send(b"%d" % n, "globex", operationID=SYNC)["transactionID"] for n in range(count)]
    requests = [pair.globex.inbox.wait("RESPONDER.REQUEST", transaction) for transaction in sent]
    status = Path(f"/proc/{pair.globex.process.pid}/status").read_text()
    assert int(re.search(r"Threads:\s*(\d+)", status)[1]) < count
    for request in reversed(requests):
        publish_response(pair.globex, request, b"re " + request.payload).expect(202)
    replies = [pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction).payload for transaction in sent]
    assert replies == [b"re %d" % n for n in range(count)]


def test_same_content_with_new_id_is_flagged_as_duplicate(pair):
    body = new_id().encode()
    assert [send_request(pair, "BC/1.0/Notify", body)[1].fields["duplicate"] for _ in range(2)] == ["false", "true"]


def test_resend_is_flagged_and_linked_to_original(pair):
    transaction, first = send_request(pair, "BC/1.0/Notify")
    original = pair.acme.wait_for_state(pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction), "completed")
    resent = pair.acme.request("POST", f"/v1/conversations/{original['id']}/resend").expect(202).json()
    assert pair.acme.wait_for_state(resent, "completed")["resendOf"] == original["id"]
    assert pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction, resend="true").fields["resendOf"] == original["id"]
    assert "resent-as" in list_event_kinds(pair.acme.get_conversation(original))
    second = pair.globex.inbox.wait("RESPONDER.REQUEST", transaction, resend="true")
    assert (second.payload, second.fields["duplicate"]) == (first.payload, "true")

    responder_conversation_id = pair.globex.wait_for_state(first, "completed")["id"]
    pair.globex.request("POST", f"/v1/conversations/{responder_conversation_id}/resend").expect(202)
    assert pair.globex.inbox.wait("RESPONDER.REQUEST", transaction,
                                  resendOf=responder_conversation_id).payload == first.payload


def test_schemas_are_checked_on_both_sides(pair):
    bad = b"<?xml version='1.0'?>\n\n<quantity>many</quantity>"
    subject = pair.acme.make_subject("INITIATOR.REQUEST")
    detail = pair.acme.publish(subject, bad, toTp="globex", operationID=CHECKED).expect(422).json()["detail"]
    assert "line 3" in detail and "many" in detail
    _, request = send_request(pair, CHECKED, b"<quantity>5</quantity>")
    publish_response(pair.globex, request, bad).expect(422)

    pair.acme.apply(pair.make_config(pair.acme, pair.transport, operations=make_operations(pair.acme, checks=())))
    transaction = pair.acme.send(bad, "globex", operationID=CHECKED)["transactionID"]
    assert "line 3" in pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction).fields["statusMsg"]
    assert pair.globex.inbox.wait("ERROR", transaction).fields["statusCode"] == "713"
    assert pair.globex.inbox.all("RESPONDER.REQUEST", transaction) == []


def test_sync_request_and_deadlines_survive_restart(pair):
    transaction, request = send_request(pair, SYNC)
    expiring_transaction, _ = send_request(pair, SHORT_TIMEOUT_OPERATIONS[ASYNC])
    pair.globex.kill()
    pair.globex.start()
    assert pair.globex.inbox.wait("ERROR", expiring_transaction).fields["statusCode"] == "620"
    publish_response(pair.globex, request, b"still here").expect(202)
    assert pair.acme.inbox.wait("INITIATOR.RESPONSE", transaction).payload == b"still here"
    assert len({m["id"] for m in pair.globex.inbox.all("RESPONDER.REQUEST", transaction)}) == 1


def test_response_after_partner_disconnect_is_reported(gateways):
    gateways.apply(operations=make_operations(gateways.acme))
    globex, transaction = gateways.globex, new_id()
    context = ssl.create_default_context(cafile=get_tls_identity().certificate)
    with context.wrap_socket(socket.create_connection(("127.0.0.1", globex.public_port)),
                             server_hostname="127.0.0.1") as connection:
        connection.sendall(f"POST /EZComm?operationID={SYNC}&transID={transaction} HTTP/1.1\r\nHost: x\r\n"
                           f"Authorization: {LOGIN['Authorization']}\r\nContent-Length: 2\r\n\r\nhi".encode())
        request = globex.inbox.wait("RESPONDER.REQUEST", transaction)
    publish_response(globex, request, b"nobody there").expect(202)
    assert "no longer connected" in globex.inbox.wait("RESPONDER.ACK", transaction).fields["statusMsg"]
    fetch("POST", f"{globex.ezcomm_url}?operationID={SYNC}&transID={transaction}", b"hi", LOGIN).expect(504)


def test_unreachable_partner_is_retried_until_cancel_or_time_limit(gateways):
    gateways.apply()
    acme = gateways.acme
    gateways.globex.stop()
    limited = acme.send(b"perishable", "globex", timeLimit="1s")
    cancelled, unlimited = acme.send(b"doomed", "globex"), acme.send(b"patient", "globex")
    assert acme.wait_for_state(limited, "failed")["statusCode"] == 711
    wait_until(lambda: list_event_kinds(acme.get_conversation(cancelled)).count("attempt-failed") >= 2)
    acme.request("POST", f"/v1/conversations/{cancelled['conversation']}/resend").expect(409)
    acme.request("POST", f"/v1/conversations/{cancelled['conversation']}/cancel").expect(200)
    acme.kill()
    gateways.globex.start()
    acme.start()
    acme.wait_for_state(unlimited, "completed")
    arrived = [len(gateways.globex.list_conversations(transactionID=s["transactionID"]))
               for s in (limited, cancelled, unlimited)]
    assert arrived == [0, 0, 1]


def test_single_connection_serializes_transfers_in_order(start_server):
    transfer_lock, overlaps = threading.Lock(), []

    def respond_slowly(_):
        overlaps.append(transfer_lock.locked())
        with transfer_lock:
            time.sleep(0.2)
        return Reply()

    server = start_server(default=respond_slowly, tls=get_tls_identity())
    with Gateway() as gateway:
        gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(server.url, connections=1))))
        for number in range(4):
            gateway.send(b"%d" % number, "globex")
        assert [request.body for request in server.wait(4)] == [b"0", b"1", b"2", b"3"] and not any(overlaps)
