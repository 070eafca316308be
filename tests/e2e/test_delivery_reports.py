"""A delivery report is classified by its delivery-status part, regardless of the language of its text."""

import pytest

from support import mime, wait_until
from support.mail import MailPartnerFixture
from support.mail_servers import Dovecot, SmtpServer


@pytest.fixture(scope="module")
def smtp():
    with Dovecot() as dovecot, SmtpServer(dovecot) as server:
        yield server


def make_status_part(action):
    fields = f"Reporting-MTA: dns; relay.example\r\n\r\nAction: {action}\r\n".encode()
    return mime.encode_base64(mime.make_entity(fields, {"Content-Type": "message/global-delivery-status"}))


@pytest.mark.parametrize("subject, action, expected_state", [
    ("Nachricht noch nicht zugestellt", "delayed", "awaiting-receipt"),
    ("Nachricht noch nicht zugestellt", None, "awaiting-receipt"),
    ("Warning: undeliverable after a delay", "failed", "failed"),
])
def test_delivery_status_determines_conversation_state(gateway, smtp, subject, action, expected_state):
    partner_fixture = MailPartnerFixture(gateway)
    partner_fixture.apply_agreement(smtp.make_send_config(),
                                    [smtp.dovecot.make_poll_config(partner_fixture.host_address)])
    sent = partner_fixture.send(b"order")
    gateway.wait_for_state(sent, "awaiting-receipt")
    returned_headers = smtp.list_mails_to(partner_fixture.partner_address)[0].split(b"\r\n\r\n")[0]
    parts = [mime.make_entity(b"Der Server versucht es weiter.", {"Content-Type": "text/plain"}),
             *([make_status_part(action)] if action else []),
             mime.make_entity(returned_headers, {"Content-Type": "text/rfc822-headers"})]
    report = mime.make_multipart("multipart/report; report-type=delivery-status" if action else "multipart/mixed",
                                 parts)
    smtp.dovecot.deliver(partner_fixture.host_address,
                         f"From: MAILER-DAEMON@relay.example\r\nSubject: {subject}\r\n".encode() + report)

    wait_until(lambda: partner_fixture.list_event_details(sent, "delivery-report")
               + partner_fixture.list_event_details(sent, "bounced"), "the report")
    assert gateway.get_conversation(sent)["state"] == expected_state
    if action is None:
        assert sent["conversation"] in partner_fixture.wait_for_error("without a delivery status")["statusMsg"]
