"""Orders and their 997s in both directions, over the polled transports."""

import email
import email.policy
from email.message import EmailMessage

import pytest

from support import Gateway, new_id, wait_until
from support.edi import (X12, filter_segments, make_identities, make_order, make_x12, make_x12_set, parse_interchange,
                         publish)
from support.file_servers import Vsftpd
from support.mail_servers import Dovecot, SmtpServer
from support.partner_fixture import PartnerFixture


@pytest.fixture
def gateway():
    """One for each test, since a new partner with the same EDI ids would look like a rename."""
    with Gateway() as instance:
        yield instance


def exchange_orders(partner_fixture, list_sent, deliver_inbound):
    """`list_sent` returns the files that the partner received, and `deliver_inbound` supplies a file to poll."""
    request = publish(partner_fixture.gateway, make_order("OURS"), partner_fixture.partner)
    partner_fixture.gateway.wait_for_state(request, "awaiting-acknowledgment")
    group = filter_segments(parse_interchange(wait_until(list_sent)[0]), "GS")[0][6]
    deliver_inbound(make_x12(make_x12_set("997", 1, f"AK1*PO*{group}", "AK9*A*1*1*1"), code="FA"))
    partner_fixture.gateway.wait_for_state(request, "completed")

    inbound_interchange = make_x12(make_order("THEIRS"), group=77)
    deliver_inbound(inbound_interchange)
    assert [message.payload for message in partner_fixture.wait_for_messages(1)] == [inbound_interchange]
    assert partner_fixture.inbox.wait("RESPONDER.ACK", fromTp=partner_fixture.partner).fields["statusCode"] == "200"
    assert sorted(b"AK1*PO*77~" in interchange for interchange in list_sent()) == [False, True]


def test_over_ftps(gateway):
    partner_fixture = PartnerFixture(gateway)
    with Vsftpd() as server:
        outbound_directory, inbound_directory = server.create_directory(), server.create_directory()
        partner_fixture.apply_agreement(server.make_send_config(outbound_directory),
                                        [server.make_poll_config(inbound_directory, after="delete")],
                                        make_identities("acme"), make_identities("globex"), standard=X12)

        def deliver_inbound(content):
            (inbound_directory / ".new").write_bytes(content)
            (inbound_directory / ".new").rename(inbound_directory / new_id())
        exchange_orders(partner_fixture, lambda: [path.read_bytes() for path in outbound_directory.iterdir()],
                        deliver_inbound)


def test_by_mail(gateway):
    partner_fixture, host_address, partner_address = PartnerFixture(gateway), "edi@acme.example", "edi@globex.example"
    with Dovecot() as dovecot, SmtpServer(dovecot) as smtp:
        partner_fixture.apply_agreement(smtp.make_send_config(sign="none", encrypt="none"),
                                        [dovecot.make_poll_config(host_address, require=[])],
                                        {"email": host_address, **make_identities("acme")},
                                        {"email": partner_address, **make_identities("globex")}, standard=X12)

        def deliver_inbound(content):
            mail = EmailMessage(email.policy.SMTP)
            mail["From"], mail["To"], mail["Message-ID"] = partner_address, host_address, f"<{new_id()}@globex.example>"
            mail.add_attachment(content, "application", "edi-x12", filename="theirs.edi")
            dovecot.deliver(host_address, mail.as_bytes())

        def list_sent():
            return [part.get_payload(decode=True) for raw in smtp.list_mails_to(partner_address)
                    for part in email.message_from_bytes(raw).walk() if part.get_content_type().endswith("x12")]
        exchange_orders(partner_fixture, list_sent, deliver_inbound)
