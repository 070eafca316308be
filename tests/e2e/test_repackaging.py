"""A document that waits while its agreement changes is sent, and audited, under the new agreement."""

import tarfile

import pytest

from support import Reply, get_identity, make_as2_send, make_https_send, reserve_port
from support.mail import MailPartnerFixture, run_openssl_cms
from support.mail_servers import Dovecot, SmtpServer
from support.trading import QUICK_RETRY

PLAIN = {"sign": "none", "encrypt": "none", "receipt": "none"}


@pytest.fixture
def partner_fixture(gateway):
    return MailPartnerFixture(gateway)


def send_until_first_failure(partner_fixture, send):
    partner_fixture.apply_agreement(send)
    sent = partner_fixture.send(b"<order/>")
    partner_fixture.wait_for_failed_attempt(sent)
    return sent


def list_evidence_files(gateway, conversation):
    bundle = gateway.directory / f"{conversation['id']}.tar"
    gateway.cli("evidence", "export", conversation["id"], "-o", bundle)
    with tarfile.open(bundle) as archive:
        return [name.rpartition("/")[2] for name in archive.getnames()]


def test_as2_to_https_leaves_no_signature_in_the_audit(partner_fixture, start_server):
    sent = send_until_first_failure(partner_fixture, make_as2_send(start_server(default=Reply(503)).url))
    server = start_server()
    partner_fixture.apply_agreement(make_https_send(server.url, tls="off"))
    conversation = partner_fixture.gateway.wait_for_state(sent, "completed")

    assert [request.body for request in server.requests] == [b"<order/>"]
    assert conversation["transport"] == "https"
    assert not {"mic", "messageID"} & conversation["request"].keys() and conversation["request"]["headers"] == {}
    assert partner_fixture.list_event_details(sent, "transport-changed") == ["from as2 to https"]
    assert not [name for name in list_evidence_files(partner_fixture.gateway, conversation)
                if name.endswith((".p7s", ".pem"))]


def test_email_to_as2_posts_an_as2_message(partner_fixture, start_server):
    unreachable = {"transport": "email", "url": f"smtp://127.0.0.1:{reserve_port()}", "retry": QUICK_RETRY}
    sent = send_until_first_failure(partner_fixture, unreachable)
    server = start_server()
    partner_fixture.apply_agreement(make_as2_send(server.url, **PLAIN))

    assert partner_fixture.gateway.wait_for_state(sent, "completed")["transport"] == "as2"
    [request] = server.requests
    assert (request.headers["AS2-From"], request.headers["To"], request.body) == ("ACME", None, b"<order/>")


def test_as2_to_email_sends_a_mail(partner_fixture, start_server):
    sent = send_until_first_failure(partner_fixture, make_as2_send(start_server(default=Reply(503)).url))
    with Dovecot() as dovecot, SmtpServer(dovecot) as smtp:
        partner_fixture.apply_agreement(smtp.make_send_config())
        assert partner_fixture.gateway.wait_for_state(sent, "completed")["transport"] == "email"
        [mail] = smtp.list_mails_to(partner_fixture.partner_address)
    assert b"AS2-From" not in mail


def test_encryption_that_is_turned_on_applies_to_a_waiting_document(partner_fixture, start_server):
    first, second = start_server(default=Reply(503)), start_server()
    sent = send_until_first_failure(partner_fixture, make_as2_send(first.url, **PLAIN))
    partner_fixture.apply_agreement(make_as2_send(second.url, receipt="none"))
    partner_fixture.gateway.wait_for_state(sent, "completed")

    [request] = second.requests
    assert request.headers["Message-ID"] == first.requests[0].headers["Message-ID"]
    assert b"<order/>" in run_openssl_cms("-decrypt", "-inform", "DER", "-inkey", get_identity("globex").key,
                                          input=request.body)


def test_a_replaced_certificate_applies_to_a_waiting_document(partner_fixture, start_server):
    sent = send_until_first_failure(partner_fixture,
                                    make_as2_send(start_server(default=Reply(503)).url, receipt="none"))
    server, successor = start_server(), get_identity("successor")
    partner_fixture.apply_agreement(make_as2_send(server.url, receipt="none"), certificate_owner="successor")
    partner_fixture.gateway.wait_for_state(sent, "completed")
    assert b"<order/>" in run_openssl_cms("-decrypt", "-inform", "DER", "-inkey", successor.key,
                                          input=server.requests[0].body)


def test_a_new_url_gets_the_same_bytes(partner_fixture, start_server):
    first, second = start_server(default=Reply(503)), start_server()
    sent = send_until_first_failure(partner_fixture, make_as2_send(first.url, receipt="none"))
    partner_fixture.apply_agreement(make_as2_send(second.url, receipt="none"))
    partner_fixture.gateway.wait_for_state(sent, "completed")

    before, after = first.requests[0], second.requests[0]
    assert (after.body, after.headers["Date"]) == (before.body, before.headers["Date"])
    assert partner_fixture.list_event_details(sent, "packaging-discarded") == []
