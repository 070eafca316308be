"""Partners by e-mail and AS1, against aiosmtpd, Dovecot and OpenSSL. Pitfalls 28 and 29."""

import base64
import email
import email.policy
import hashlib
import os
import re

import pytest

from support import Gateway, get_identity, make_agreement, make_config, make_host, make_partner, new_id, wait_until
from support.file_servers import DroppingProxy
from support.mail import MailPartnerFixture, add_mail_headers, run_openssl_cms, sign_as
from support.mail_servers import Dovecot, SmtpServer

BINARY_PAYLOAD = bytes(range(256)) + b"\n.\r\n.\r\nFrom here " + b"long" * 1000 + b" \n"
PLAIN = {"sign": "none", "encrypt": "none"}
ASYNC = {"Orders/1.0/Order": {"type": "async"}, "Orders/1.0/Note": {"type": "notify"}}


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture(scope="module")
def smtp(dovecot):
    with SmtpServer(dovecot) as server:
        yield server


@pytest.fixture
def partner_fixture(gateway):
    return MailPartnerFixture(gateway)


def parse_mail(raw):
    return email.message_from_bytes(raw, policy=email.policy.SMTP)


def verify_signature(raw):
    return run_openssl_cms("-verify", "-CAfile", get_identity("acme").certificate, "-purpose", "any", input=raw)


def compute_mic(entity):
    return base64.b64encode(hashlib.sha256(entity).digest()).decode()


def is_7bit_safe(raw):
    return raw.isascii() and all(len(line) <= 998 and not re.search(b"[\r\n\0]", line) for line in raw.split(b"\r\n"))


@pytest.mark.parametrize("tls, login", [("starttls", "password"), ("implicit", "bearer_token")])
def test_a_plain_mail_has_the_document_attached(partner_fixture, dovecot, tls, login):
    with SmtpServer(dovecot, tls) as smtp:
        partner_fixture.apply_agreement(
            smtp.make_send_config(**{"password": None, login: smtp.password, "connections": 1, **PLAIN}),
            [{"transport": "https"}], operations=ASYNC)
        partner_fixture.deliver(BINARY_PAYLOAD, fileName="Bestellung für Jörg.bin", operationID="Orders/1.0/Note")
        conversation = partner_fixture.deliver(b"", transactionID="Bcc: x@evil.example")
        assert "250 queued" in partner_fixture.list_event_details(conversation, "sent")[0]
        assert len(smtp.logins) == 1 and (smtp.logins == ["XOAUTH2"]) == (login == "bearer_token")
    assert [(m.mail_from, m.rcpt_tos)
            for m in smtp.mails] == [(partner_fixture.host_address, [partner_fixture.partner_address])] * 2
    first, second = map(parse_mail, smtp.list_mails_to(partner_fixture.partner_address))
    assert first["Subject"] == 'operationID="Orders/1.0/Note"' and "Bcc" not in second
    assert [(a.get_filename(), a.get_content()) for a in first.iter_attachments()] == [
        ("Bestellung für Jörg.bin", BINARY_PAYLOAD)]
    assert all(map(is_7bit_safe, smtp.list_mails_to(partner_fixture.partner_address)))


def test_smtp_reply_code_determines_retry(partner_fixture, smtp, dovecot):
    partner_fixture.apply_agreement(smtp.make_send_config())
    smtp.replies = ["451 4.7.1 greylisted"]
    assert "refused: 451 4.7.1 greylisted" in partner_fixture.list_event_details(
        partner_fixture.deliver(b"x"), "attempt-failed")[0]
    smtp.replies = ["550 5.1.1 no such user"]
    assert partner_fixture.send_expecting_failure() == (
        721, f"127.0.0.1:{smtp.port}: mail from {partner_fixture.host_address} "
        f"to {partner_fixture.partner_address} refused: 550 5.1.1 no such user")
    partner_fixture.apply_agreement(smtp.make_send_config(password="wrong"),
                                    [dovecot.make_poll_config(partner_fixture.host_address, password="wrong"),
                                     dovecot.make_poll_config(partner_fixture.host_address, "pop3", password="wrong")])
    assert "login refused: 535" in partner_fixture.send_expecting_failure()[1]
    partner_fixture.wait_for_error("login refused: NO [AUTHENTICATIONFAILED]")
    partner_fixture.wait_for_error("login refused: -ERR [AUTH]")

    with SmtpServer(dovecot, "off") as clear, DroppingProxy(clear.port, b"250 queued") as proxy:
        partner_fixture.apply_agreement(clear.make_send_config(retry={"give_up_after": "0s"}))
        assert "TLS refused: the server does not offer it" in partner_fixture.send_expecting_failure()[1] \
            and not clear.logins
        partner_fixture.apply_agreement(clear.make_send_config(tls="off", url=f"smtp://127.0.0.1:{proxy.port}"))
        partner_fixture.deliver(b"x")
        first, repeated = clear.list_mails_to(partner_fixture.partner_address)
        assert first == repeated


def test_outbound_as1_is_readable_by_openssl_and_completed_by_signed_mdn(partner_fixture, smtp, dovecot):
    partner_fixture.apply_agreement(smtp.make_send_config(), [dovecot.make_poll_config(partner_fixture.host_address)])
    sent = partner_fixture.send(BINARY_PAYLOAD, fileName="po.bin")
    partner_fixture.gateway.wait_for_state(sent, "awaiting-receipt")
    [raw] = smtp.list_mails_to(partner_fixture.partner_address)
    inner = run_openssl_cms("-decrypt", "-inkey", get_identity("globex").key, input=raw)
    entity = verify_signature(inner)
    assert is_7bit_safe(raw) and is_7bit_safe(inner) and parse_mail(entity).get_content() == BINARY_PAYLOAD
    assert parse_mail(raw)["Disposition-Notification-To"] == partner_fixture.host_address

    report = ("Content-Type: multipart/report; report-type=disposition-notification; boundary=b\r\n\r\n"
              "--b\r\n\r\nThanks\r\n--b\r\nContent-Type: message/disposition-notification\r\n\r\n"
              f"Original-Message-ID: {parse_mail(raw)['Message-ID']}\r\n"
              "Disposition: automatic-action/MDN-sent-automatically; processed\r\n"
              f"Received-Content-MIC: {compute_mic(entity)}, sha256\r\n\r\n--b--\r\n").encode()
    dovecot.deliver(partner_fixture.host_address, add_mail_headers(partner_fixture, report),
                    add_mail_headers(partner_fixture, sign_as("mallory", report)))
    wait_until(lambda: dovecot.count(partner_fixture.host_address, "Set-aside") == 2,
               "the forged receipts to be set aside")
    assert partner_fixture.gateway.get_conversation(sent)["state"] == "awaiting-receipt"
    dovecot.deliver(partner_fixture.host_address, add_mail_headers(partner_fixture, sign_as("globex", report)))
    assert "the MIC matches" in partner_fixture.list_event_details(
        partner_fixture.gateway.wait_for_state(sent, "completed"), "receipt")[0]


def test_inbound_openssl_as1_is_delivered_and_gets_signed_mdn(partner_fixture, smtp, dovecot):
    partner_fixture.apply_agreement(smtp.make_send_config(),
                                    [dovecot.make_poll_config(partner_fixture.host_address, "imaps")], operations=ASYNC)
    entity = (b"Content-Type: application/xml\r\nContent-Transfer-Encoding: base64\r\n\r\n"
              + base64.encodebytes(BINARY_PAYLOAD).replace(b"\n", b"\r\n"))
    encrypted = run_openssl_cms("-encrypt", "-aes256", get_identity("acme").certificate,
                                input=sign_as("globex", entity))
    mail = add_mail_headers(partner_fixture, encrypted, 'Subject: Fwd: operationID="Orders/1.0/Note"',
                            "Disposition-Notification-To: somebody@else.example",
                            "Disposition-Notification-Options: signed-receipt-protocol=optional, pkcs7-signature;",
                            " signed-receipt-micalg=optional, sha256")
    dovecot.deliver(partner_fixture.host_address, mail)
    [request] = partner_fixture.wait_for_messages(1)
    assert (request.payload, request.fields["operationID"]) == (BINARY_PAYLOAD, "Orders/1.0/Note")
    [receipt] = wait_until(lambda: smtp.list_mails_to(partner_fixture.partner_address), "the receipt")
    assert is_7bit_safe(receipt) and f"{compute_mic(entity)}, sha256".encode() in verify_signature(receipt)

    dovecot.deliver(partner_fixture.host_address, mail)
    wait_until(lambda: partner_fixture.list_event_details(request, "repeated"), "the repeat")
    assert len(partner_fixture.wait_for_messages()) == 1 and smtp.list_mails_to("somebody@else.example") == []


def test_two_gateways_exchange_mail_in_every_packaging(gateway, smtp, dovecot):
    addresses = {name: f"{new_id(name)}@example.test" for name in ("acme", "globex")}

    def apply_agreement(local, remote, scheme, **send):
        entry = make_agreement(
            local.name, remote.name, smtp.make_send_config(receipt="async", **send), operations=ASYNC,
            receive=[dovecot.make_poll_config(addresses[local.name], scheme, require=[], after="delete")])
        local.apply(make_config(entry, hosts={local.name: make_host(local.name, email=addresses[local.name])},
                                partners={remote.name: make_partner(remote.name, email=addresses[remote.name])}))

    with Gateway("globex") as globex:
        inbox, outcomes = globex.inbox, gateway.inbox
        apply_agreement(globex, gateway, "pop3s")
        for settings in [PLAIN, {"sign": "none"}, {"encrypt": "none", "compress": True},
                         {"compress": "after-signing", "encrypt": "aes128-gcm"}, {}]:
            apply_agreement(gateway, globex, "imap", **settings)
            body, name = BINARY_PAYLOAD + os.urandom(300_000), new_id("ü")
            sent = gateway.send(body, "globex", contentType="text/plain")
            gateway.cli("send", gateway.write(name, BINARY_PAYLOAD), gateway.write("b.txt", "b\n"), "--together",
                        "--to", "globex", "--wait")
            assert outcomes.wait("INITIATOR.RESPONSE", sent["transactionID"]).fields["statusCode"] == "200"
            assert inbox.wait("RESPONDER.REQUEST", sent["transactionID"]).payload == body
            first = inbox.wait("RESPONDER.REQUEST", fileName=name)
            assert (first.payload, first.fields["attachments"]) == (BINARY_PAYLOAD, "2")

        sent = gateway.send(b"order", "globex", operationID="Orders/1.0/Order")
        request = inbox.wait("RESPONDER.REQUEST", sent["transactionID"])
        globex.publish(globex.make_subject("RESPONDER.RESPONSE"), b"yes", closure=request.fields["closure"]).expect(202)
        assert outcomes.wait("INITIATOR.RESPONSE", sent["transactionID"]).payload == b"yes"
        assert inbox.wait("RESPONDER.ACK", sent["transactionID"]).fields["statusCode"] == "200"
        wait_until(lambda: not any(map(dovecot.count, addresses.values())), "the mail to be deleted")
        assert all(is_7bit_safe(raw) for address in addresses.values() for raw in smtp.list_mails_to(address))
        assert inbox.all("ERROR") == []


def test_mail_reply_completes_async_request(partner_fixture, smtp, dovecot):
    partner_fixture.apply_agreement(smtp.make_send_config(**PLAIN), [dovecot.make_poll_config(
        partner_fixture.host_address, require=[], after="move", move_to="Done 100%")], operations=ASYNC)
    sent = partner_fixture.send(b"order", operationID="Orders/1.0/Order")
    request = parse_mail(wait_until(lambda: smtp.list_mails_to(partner_fixture.partner_address), "the mail")[0])
    dovecot.deliver(partner_fixture.host_address, partner_fixture.make_mail(
        {"yes.xml": b"<yes/>"}, In_Reply_To=request["Message-ID"], Subject="Re: " + request["Subject"]))
    assert partner_fixture.wait_for_outcome(sent).payload == b"<yes/>"
    wait_until(lambda: dovecot.count(partner_fixture.host_address, '"Done 100%"'), "the mail to be moved")


@pytest.mark.parametrize("scheme", ["imap", "pop3"])
def test_invalid_mail_is_set_aside_without_response(partner_fixture, smtp, dovecot, scheme):
    mdn_request_headers = {"Disposition_Notification_To": partner_fixture.partner_address}
    entity = b"Content-Type: application/xml\r\n\r\n<po/>\r\n"
    dovecot.deliver(partner_fixture.host_address,
                    partner_fixture.make_mail({"a": b"a"}, From="stranger@else.example", **mdn_request_headers),
                    partner_fixture.make_mail({"b": b"b"}, **mdn_request_headers),
                    add_mail_headers(partner_fixture, sign_as("mallory", entity)),
                    add_mail_headers(partner_fixture, sign_as("globex", entity), "Auto-Submitted: auto-replied"),
                    add_mail_headers(partner_fixture, sign_as("globex", b"Content-Type: text/plain\r\n\r\nHello\r\n")),
                    add_mail_headers(partner_fixture, sign_as("globex", entity)))
    partner_fixture.apply_agreement(smtp.make_send_config(),
                                    [dovecot.make_poll_config(partner_fixture.host_address, scheme, after="delete")])
    for expected_error in ["is not a partner", "not signed", "automatic reply", "no attachment"]:
        partner_fixture.wait_for_error(expected_error)
    wait_until(lambda: [e for e in partner_fixture.list_errors() if e["statusCode"] == "634"],
               "the forgery to be audited")
    assert partner_fixture.wait_for_files(1) == [("", b"<po/>\r\n")]
    expected_counts = (0, 5) if scheme == "imap" else (5, 0)
    wait_until(lambda: (dovecot.count(partner_fixture.host_address),
                        dovecot.count(partner_fixture.host_address, "Set-aside")) == expected_counts, "the sorting")
    assert smtp.list_mails_to(partner_fixture.partner_address) == [] \
        and len(partner_fixture.list_errors("not signed")) == 1


def make_delivery_report(raw, action):
    return (b"From: MAILER-DAEMON@relay.example\r\nSubject: Report\r\n"
            b"Content-Type: multipart/report; report-type=delivery-status; boundary=b\r\n\r\n--b\r\n\r\nSorry\r\n"
            b"--b\r\nContent-Type: message/delivery-status\r\n\r\nReporting-MTA: dns; relay.example\r\n\r\n"
            b"Action: %s\r\nStatus: 5.1.1\r\nDiagnostic-Code: smtp; 550 no\r\n such user\r\n\r\n"
            b"--b\r\nContent-Type: message/rfc822\r\n\r\n%s\r\n--b--\r\n" % (action, raw))


@pytest.mark.parametrize("receipt, state", [("async", "awaiting-receipt"), ("none", "completed")])
def test_a_bounce_fails_its_conversation(partner_fixture, smtp, dovecot, receipt, state):
    partner_fixture.apply_agreement(smtp.make_send_config(receipt=receipt),
                                    [dovecot.make_poll_config(partner_fixture.host_address)])
    sent = partner_fixture.send(b"order")
    partner_fixture.gateway.wait_for_state(sent, state)
    [raw] = smtp.list_mails_to(partner_fixture.partner_address)
    dovecot.deliver(partner_fixture.host_address, make_delivery_report(raw, b"delayed"))
    wait_until(lambda: partner_fixture.list_event_details(sent, "delivery-report"), "the warning")
    assert partner_fixture.gateway.get_conversation(sent)["state"] == state
    dovecot.deliver(partner_fixture.host_address, make_delivery_report(raw, b"failed"))
    error = partner_fixture.inbox.wait("ERROR", sent["transactionID"]).fields
    assert error["statusCode"] == "722" and "5.1.1 smtp; 550 no such user" in error["statusMsg"]
    assert partner_fixture.gateway.get_conversation(sent)["state"] == "failed"
    assert len(partner_fixture.inbox.all("INITIATOR.RESPONSE", sent["transactionID"])) == 1 \
        and partner_fixture.wait_for_messages() == []


def test_mail_is_delivered_once_regardless_of_flags_and_uids(partner_fixture, dovecot):
    mails = [partner_fixture.make_mail({f"{i}.xml": b"%d" % i}, Message_ID="<reused@globex.example>")
             for i in range(150)]
    dovecot.deliver(partner_fixture.host_address, *mails)
    with dovecot.session(partner_fixture.host_address) as imap:
        imap.select()
        imap.store("1:10", "+FLAGS", r"\Seen")
    partner_fixture.apply_agreement(receive=[dovecot.make_poll_config(partner_fixture.host_address, require=[])])
    partner_fixture.wait_for_messages(1)
    partner_fixture.gateway.kill()
    partner_fixture.gateway.start()
    wait_until(lambda: dovecot.count(partner_fixture.host_address, criterion="SEEN") == 150, "all to be marked as read")

    # A restored mailbox has a new UIDVALIDITY, and gives old UIDs to other mail.
    dovecot.kill()
    (dovecot.home / "mail" / partner_fixture.host_address).rename(dovecot.home / "mail" / new_id())
    (dovecot.home / "run/master.pid").unlink()
    dovecot.start().deliver(partner_fixture.host_address, partner_fixture.make_mail({"150.xml": b"150"}), mails[0])
    wait_until(lambda: dovecot.count(partner_fixture.host_address, criterion="SEEN") == 2,
               "the restored mailbox to be read")
    assert sorted(int(body) for _, body in partner_fixture.wait_for_files()) == list(range(151))


def test_large_mailbox_is_read_completely(partner_fixture, dovecot):
    dovecot.deliver(partner_fixture.host_address, partner_fixture.make_mail({"first": b"first"}))
    stored, mail = dovecot.home / "mail" / partner_fixture.host_address / "Maildir/cur", bytes(
        partner_fixture.make_mail({"NAME": b"x"}))
    for i in range(9000):
        # All but every thirtieth is marked as deleted.
        flags = "T" if i % 30 else ""
        (stored / f"{i}.test:2,{flags}").write_bytes(mail.replace(b"Message-ID: <", b"Message-ID: <%d" % i))
    earlier_errors = partner_fixture.list_errors()
    partner_fixture.apply_agreement(
        receive=[dovecot.make_poll_config(partner_fixture.host_address, require=[], after="move", move_to="Done")])
    wait_until(lambda: dovecot.count(partner_fixture.host_address, "Done") == 301, "all to be moved")
    assert len(partner_fixture.wait_for_messages()) == 301 and partner_fixture.list_errors() == earlier_errors
    partner_fixture.apply_agreement()


def test_nothing_is_flagged_or_deleted_before_its_commit(dovecot):
    with Gateway() as gateway:
        partner_fixture = MailPartnerFixture(gateway)
        payloads = gateway.directory / "data/payloads"
        payloads.rename(gateway.directory / "away")
        payloads.touch()
        big = os.urandom(400_000)
        dovecot.deliver(partner_fixture.host_address, partner_fixture.make_mail({"big": big}))
        partner_fixture.apply_agreement(
            receive=[dovecot.make_poll_config(partner_fixture.host_address, require=[], after="delete")])
        assert partner_fixture.wait_for_error("polling")["statusCode"] == "708"
        assert dovecot.count(partner_fixture.host_address, criterion="UNSEEN UNDELETED") == 1
        payloads.unlink()
        (gateway.directory / "away").rename(payloads)
        assert partner_fixture.wait_for_files(1) == [("big", big)]
