"""A transactionID is unique within its standard only."""

import pytest

from support import edi, make_agreement, make_config, make_https_send, new_id

OPERATION = "Orders/1.0/Order"


@pytest.fixture(scope="module")
def acme(gateway, server):
    send = make_https_send(server.url, tls="off")
    gateway.apply(make_config(make_agreement("acme", "globex", send, operations={OPERATION: {"type": "async"}}),
                              make_agreement("acme", "globex", send, standard=edi.X12),
                              **edi.make_parties("acme", "globex")))
    return gateway


def test_a_reply_finds_the_request_of_its_own_standard(acme):
    transaction_id = new_id()
    sent = acme.send(b"order", "globex", operationID=OPERATION, transactionID=transaction_id)
    acme.wait_for_state(sent, "awaiting-response")
    edi.publish(acme, edi.make_order("PO-1"), transactionID=transaction_id)
    edi.post(acme, b"accepted", inReplyTo=transaction_id)
    assert acme.inbox.wait("INITIATOR.RESPONSE", transaction_id, standardID="EZComm").payload == b"accepted"


def test_a_partner_may_use_one_id_under_two_standards(acme):
    transaction_id, interchange = new_id(), edi.make_x12(edi.make_order("PO-2"))
    for body in (b"<order/>", interchange) * 2:
        edi.post(acme, body, transID=transaction_id)
    edi.post(acme, edi.make_x12(edi.make_order("PO-3")), status=409, transID=transaction_id)
    standards = [message.fields["standardID"] for message in acme.inbox.all("RESPONDER.REQUEST", transaction_id)]
    assert standards == ["EZComm", edi.X12]
