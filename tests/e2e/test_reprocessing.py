"""A resend runs rejected input through its checks again, and delivers it once."""

import pytest

from support import Gateway, edi, get_identity, make_agreement, make_config, make_partner, mime, new_id, wait_until
from support.as2 import list_deliveries, post, wait_for_rejection
from support.bridge_contract import BridgedGateway
from support.brokers import DirectoryBus
from support.mail import MailPartnerFixture, add_mail_headers, encrypt_to, sign_as
from support.mail_servers import Dovecot
from support.trading import make_https_send

OPERATION = "Orders/1.0/Note"
SCHEMA = """<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="quantity" type="xs:{}"/></xs:schema>"""
DOCUMENT = mime.make_document(b"<order/>", "order.xml")


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


def request_resend(gateway, conversation):
    return gateway.request("POST", f"/v1/conversations/{conversation['id']}/resend")


def apply_agreement(gateway, certificate_owner="globex", **settings):
    entry = make_partner("globex", certificates=[get_identity(certificate_owner).to_certificate_config()])
    gateway.apply(make_config(make_agreement("acme", "globex", **settings), partners={"globex": entry}))


def make_operations(gateway, quantity_type, **extra):
    schema = gateway.write(f"{quantity_type}.xsd", SCHEMA.format(quantity_type))
    return {OPERATION: {"type": "notify", "request_schema": str(schema), **extra}}


def make_envelope(signer="globex", entity=DOCUMENT):
    return encrypt_to("acme", sign_as(signer, entity))


def get_payloads(gateway, transaction_id):
    return [message.payload for message in list_deliveries(gateway, transaction_id)]


def test_the_schema_is_checked_again_and_a_later_retry_is_a_repeat(gateway):
    apply_agreement(gateway, operations=make_operations(gateway, "positiveInteger"))
    body = b"<quantity>0</quantity>"
    transaction_id = edi.post(gateway, body, status=422, operationID=OPERATION)
    rejected = wait_for_rejection(gateway, transaction_id)
    assert "still rejected" in request_resend(gateway, rejected).expect(409).text
    assert get_payloads(gateway, transaction_id) == []

    apply_agreement(gateway, operations=make_operations(gateway, "integer"))
    first = request_resend(gateway, rejected).expect(202).json()
    second = request_resend(gateway, rejected).expect(200, 202).json()
    assert (second["conversation"], second["duplicate"]) == (first["conversation"], True)
    edi.post(gateway, body, transID=transaction_id, operationID=OPERATION)
    [message] = list_deliveries(gateway, transaction_id)
    assert (message.payload, message.fields["resendOf"]) == (body, rejected["id"])


@pytest.mark.parametrize("retry_parameters", [{}, {"resendID": "second"}], ids=["retry", "resend"])
def test_a_document_that_the_sender_has_repeated_is_not_delivered_again(gateway, retry_parameters):
    apply_agreement(gateway)
    transaction_id = edi.post(gateway, b"order", status=422, operationID=OPERATION)
    rejected = wait_for_rejection(gateway, transaction_id)
    apply_agreement(gateway, operations={OPERATION: {"type": "notify"}})
    edi.post(gateway, b"order", transID=transaction_id, operationID=OPERATION, **retry_parameters)

    query = {"state": "failed", "transactionID": transaction_id}
    gateway.request("POST", "/v1/conversations/resend", **query).expect(200)
    assert get_payloads(gateway, transaction_id) == [b"order"]
    assert [row["id"] for row in gateway.list_conversations(resent="true", **query)] == [rejected["id"]]


def test_a_reused_id_is_delivered_by_a_single_resend_only(gateway):
    apply_agreement(gateway)
    transaction_id = edi.post(gateway, b"first")
    edi.post(gateway, b"second", status=409, transID=transaction_id)
    [rejected] = gateway.list_conversations(transactionID=transaction_id, state="failed")
    result = gateway.request("POST", "/v1/conversations/resend", state="failed", transactionID=transaction_id)
    assert result.expect(200).json()["done"] == []
    for _ in range(2):
        request_resend(gateway, rejected).expect(200, 202)
    assert get_payloads(gateway, transaction_id) == [b"first", b"second"]


def test_a_rejected_reply_is_reprocessed_as_a_reply(gateway, start_server):
    def apply_response_schema(quantity_type):
        schema = str(gateway.write(f"{quantity_type}.xsd", SCHEMA.format(quantity_type)))
        apply_agreement(gateway, send=make_https_send(server.url, tls="off"),
                        operations={OPERATION: {"type": "async", "response_schema": schema}})

    server = start_server()
    apply_response_schema("positiveInteger")
    sent = gateway.send(b"order", "globex", operationID=OPERATION)
    gateway.wait_for_state(sent, "awaiting-response")
    reply_id = edi.post(gateway, b"<quantity>0</quantity>", status=422, inReplyTo=sent["transactionID"])
    apply_response_schema("integer")
    resent = request_resend(gateway, wait_for_rejection(gateway, reply_id)).expect(202).json()
    assert resent["conversation"] == sent["conversation"]
    assert gateway.inbox.wait("INITIATOR.RESPONSE", sent["transactionID"]).payload == b"<quantity>0</quantity>"
    assert get_payloads(gateway, reply_id) == []


def test_an_https_request_without_an_agreement_is_routed_again(gateway):
    apply_agreement(gateway, receive=[{"transport": "as2"}])
    interchange = edi.make_x12(edi.make_order("PO-1"))
    rejected = wait_for_rejection(gateway, edi.post(gateway, interchange, status=403))
    request_resend(gateway, rejected).expect(409)
    gateway.apply(make_config(make_agreement("acme", "globex"), make_agreement("acme", "globex", standard=edi.X12),
                              **edi.make_parties("acme", "globex")))
    request_resend(gateway, rejected).expect(202)
    [message] = list_deliveries(gateway, rejected["transactionID"])
    assert message.fields["standardID"] == edi.X12 and b"PO-1" in message.payload


@pytest.mark.parametrize("size", [10, 400_000])
def test_an_as2_message_is_delivered_once_its_signer_is_trusted(gateway, size):
    apply_agreement(gateway)
    body = b"x" * size
    envelope = make_envelope("successor", mime.make_document(body))
    message_id = post(gateway, envelope).message_id
    rejected = wait_for_rejection(gateway, message_id)
    assert "signed by a certificate" in request_resend(gateway, rejected).expect(409).text
    assert get_payloads(gateway, message_id) == []

    apply_agreement(gateway, "successor")
    gateway.cli("resend", rejected["id"])
    retry = post(gateway, envelope, {"Message-ID": message_id}).expect(200)
    assert "; processed\r\n" in retry.text
    assert get_payloads(gateway, message_id) == [body]


def test_an_unsigned_as2_message_stays_rejected_while_a_signature_is_required(gateway):
    apply_agreement(gateway)
    message_id = post(gateway, encrypt_to("acme", DOCUMENT)).message_id
    rejected = wait_for_rejection(gateway, message_id)
    assert "not signed" in request_resend(gateway, rejected).expect(409).text
    apply_agreement(gateway, receive=[{"transport": "as2", "require": ["encrypted"]}])
    request_resend(gateway, rejected).expect(202)
    assert get_payloads(gateway, message_id) == [b"<order/>"]


def test_a_requirement_that_was_added_since_the_rejection_applies(gateway):
    apply_agreement(gateway, receive=[{"transport": "as2", "require": []}])
    message_id = post(gateway, DOCUMENT, {"operationID": OPERATION}).message_id
    apply_agreement(gateway, operations={OPERATION: {"type": "notify"}})
    assert "not signed" in request_resend(gateway, wait_for_rejection(gateway, message_id)).expect(409).text
    assert get_payloads(gateway, message_id) == []


def test_an_as2_message_of_a_partner_that_is_added_later_is_delivered(gateway):
    apply_agreement(gateway)
    message_id = post(gateway, make_envelope("initech"), {"AS2-From": "INITECH"}).expect(403).message_id
    gateway.apply(make_config(make_agreement("acme", "globex"), make_agreement("acme", "initech")))
    request_resend(gateway, wait_for_rejection(gateway, message_id)).expect(202)
    [message] = list_deliveries(gateway, message_id)
    assert (message.payload, message.fields["fromTp"]) == (b"<order/>", "initech")


@pytest.mark.parametrize("scheme", ["pop3", "imap"])
def test_a_rejected_mail_is_verified_again_and_delivered_once(dovecot, scheme):
    with Gateway() as gateway:
        partner_fixture = MailPartnerFixture(gateway)
        receive = [dovecot.make_poll_config(partner_fixture.host_address, scheme, after="delete")]
        unsigned, signed = partner_fixture.make_mail({"a.xml": b"<a/>"}), add_mail_headers(
            partner_fixture, sign_as("mallory", DOCUMENT))
        dovecot.deliver(partner_fixture.host_address, unsigned, signed)
        partner_fixture.apply_agreement(receive=receive)
        wait_until(lambda: len(partner_fixture.list_errors()) == 2, "both mails to be rejected")
        result = gateway.request("POST", "/v1/conversations/resend", state="failed").expect(200).json()
        assert (result["done"], len(result["skipped"]), partner_fixture.wait_for_messages()) == ([], 2, [])

        partner_fixture.apply_agreement(receive=[{**receive[0], "require": []}])
        result = gateway.request("POST", "/v1/conversations/resend", state="failed").expect(200).json()
        assert (len(result["done"]), len(result["skipped"])) == (1, 1)
        [message] = partner_fixture.wait_for_messages(1)
        dovecot.deliver(partner_fixture.host_address, unsigned)
        wait_until(lambda: partner_fixture.list_event_details(message, "repeated"), "the second copy to be recorded")
        assert partner_fixture.wait_for_files() == [("a.xml", b"<a/>")]


def test_a_bridge_message_is_published_again_and_sent_once():
    with DirectoryBus() as bus, BridgedGateway(bus) as gateway:
        bus.connect()
        resent_id, repeated_id = new_id(), new_id()
        for transaction_id in (resent_id, repeated_id):
            bus.send("INITIATOR.REQUEST", b"order", toTp="initech", transactionID=transaction_id, closure="mine")
        resent, repeated = wait_for_rejection(gateway, resent_id), wait_for_rejection(gateway, repeated_id)
        assert "initech" in request_resend(gateway, resent).expect(409).text

        send = make_https_send(gateway.partner.url, tls="off")
        gateway.apply(make_config(make_agreement("acme", "globex", send), make_agreement("acme", "initech", send)))
        bus.send("INITIATOR.REQUEST", b"order", toTp="initech", transactionID=repeated_id)
        bus.wait("INITIATOR.RESPONSE", transactionID=repeated_id, statusCode="200")
        assert request_resend(gateway, repeated).expect(200, 202).json()["duplicate"]
        request_resend(gateway, resent).expect(202)
        response = bus.wait("INITIATOR.RESPONSE", transactionID=resent_id, statusCode="200")
        assert (response.fields["closure"], response.fields["resendOf"]) == ("mine", resent["id"])
        assert gateway.list_sent_bodies(resent_id) == gateway.list_sent_bodies(repeated_id) == [b"order"]
