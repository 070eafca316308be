"""Posts hand-built AS2 messages to ACME and queries their outcome."""

import json
import re
import socket
from urllib.parse import urlsplit

from . import mime
from .environment import DEFAULT_TIMEOUT_SECONDS, new_id, wait_until
from .http import fetch
from .keys import get_identity
from .trading import make_agreement, make_config

NO_SECURITY_REQUIRED = [{"transport": "as2", "require": []}]
SIGNED_RECEIPT = "signed-receipt-protocol=optional, pkcs7-signature; signed-receipt-micalg=optional, {}"


def configure_partners(gateway, partners, **extra):
    """Applies one agreement per entry of `partners`. Each uses GLOBEX's key unless its `partner` overrides it."""
    entries, agreements = {}, []
    for name, settings in partners.items():
        settings = dict(settings)
        entry = {"as2_id": name.upper(), "certificates": [get_identity("globex").to_certificate_config()]}
        entries[name] = {**entry, **settings.pop("partner", {})}
        agreements.append(make_agreement("acme", name, **{"receive": [{"transport": "as2"}], **settings}))
    gateway.apply(make_config(*agreements, partners=entries, **extra))
    gateway.inbox.pull()
    return gateway


def build_request(entity, headers=None):
    """Returns the headers and body that post `entity` from GLOBEX with a signed MDN request. A None value in `headers`
    removes that header."""
    defaults = {"As2-Version": "1.2", "As2-From": "GLOBEX", "As2-To": "ACME",
                "Message-Id": f"<{new_id()}@globex.example>",
                "Disposition-Notification-To": "edi@globex.example",
                "Disposition-Notification-Options": SIGNED_RECEIPT.format("sha256")}
    entity_headers, body = mime.split_entity(entity)
    merged_headers = {**defaults, **entity_headers, **{name.title(): value for name, value in (headers or {}).items()}}
    return {name: value for name, value in merged_headers.items() if value is not None}, body


def post(gateway, entity, headers=None):
    """Returns the Reply, with the `message_id` that was sent."""
    sent, body = build_request(entity, headers)
    reply = fetch("POST", gateway.as2_url, body, sent)
    reply.message_id = sent.get("Message-Id")
    return reply


def start_post(gateway, headers):
    """Opens a plain socket to `gateway`, sends only the request line and `headers`, and returns the socket."""
    address = urlsplit(gateway.as2_url)
    connection = socket.create_connection((address.hostname, address.port), DEFAULT_TIMEOUT_SECONDS)
    connection.sendall(b"POST /as2 HTTP/1.1\r\n" + mime.make_entity(b"", {"Host": address.netloc, **headers}))
    return connection


def wait_for_delivery(gateway, message_id):
    return gateway.inbox.wait("RESPONDER.REQUEST", message_id.strip("<>"))


def list_deliveries(gateway, message_id):
    return gateway.inbox.all("RESPONDER.REQUEST", message_id.strip("<>"))


def wait_for_rejection(gateway, message_id):
    """Returns the failed conversation of `message_id`, and asserts that nothing was delivered."""
    found = wait_until(lambda: gateway.list_conversations(q=message_id.strip("<>"), state="failed"),
                       f"the refusal of {message_id} to be audited")
    assert not list_deliveries(gateway, message_id)
    return gateway.get_conversation(found[0])


def wait_for_outcome(gateway, sent):
    """Returns the INITIATOR.RESPONSE fields for `sent`, a result of Api.send()."""
    return gateway.inbox.wait("INITIATOR.RESPONSE", sent["transactionID"]).fields


def send_to_java(gateway, java, to, body=mime.ORDER, **fields):
    """Sends a document that must succeed. Returns the conversation and the partner's PartnerResult."""
    sent = gateway.send(body, to, **{"fileName": "order.edi", "contentType": "application/edi-x12", **fields})
    conversation = gateway.wait_for_state(sent, "completed")
    return conversation, java.wait_for_message(conversation["request"]["messageID"])


def dump_audit_trail(conversation):
    """Returns the status message and events of `conversation` as JSON text."""
    return json.dumps([conversation.get("statusMsg"), conversation["events"]])


def mentions_certificate(conversation, certificate_identity):
    return re.search(f"{certificate_identity.serial:x}|{certificate_identity.fingerprint}",
                     dump_audit_trail(conversation).replace(":", ""), re.I)


def list_event_kinds(conversation):
    return [event["kind"] for event in conversation["events"]]
