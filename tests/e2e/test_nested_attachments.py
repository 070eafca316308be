"""Every attachment of a mail or of a multipart message is delivered unwrapped, or the message is rejected."""

import email
import email.policy
import re
from pathlib import Path

import pytest

from support import make_agreement, make_config, mime
from support.as2 import NO_SECURITY_REQUIRED, list_deliveries, post, wait_for_rejection
from support.mail import MailPartnerFixture, add_mail_headers, encrypt_to
from support.mail_servers import Dovecot

INPUTS = Path(__file__).parent / "inputs"
ORDER = ("po-1.pdf", b"%PDF-1.4 order")
TEXT = mime.make_entity(b"See the attachment.", {"Content-Type": "text/plain"})
HTML = mime.make_entity(b'<img src="cid:logo">', {"Content-Type": "text/html"})
LOGO = mime.make_entity(b"PNG", {"Content-Type": "image/png; name=logo.png", "Content-ID": "<logo>"})


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
def partner_fixture(gateway, dovecot):
    partner_fixture = MailPartnerFixture(gateway)
    partner_fixture.apply_agreement(receive=[dovecot.make_poll_config(partner_fixture.host_address, require=[])])
    return partner_fixture


def read_entity(name):
    """The sample mail without its address headers."""
    mail = re.sub(rb"\r?\n", b"\r\n", (INPUTS / f"attachment-in-{name}.eml").read_bytes())
    return mail[mail.index(b"MIME-Version"):]


def make_forwarded_part(entity):
    return mime.make_entity(b"From: buyer@globex.example\r\n" + entity, {"Content-Type": "message/rfc822"})


@pytest.mark.parametrize("is_forwarded", [False, True], ids=["direct", "forwarded"])
@pytest.mark.parametrize("name", ["alternative", "related", "tnef"])
def test_a_nested_attachment_is_delivered(partner_fixture, dovecot, name, is_forwarded):
    entity = read_entity(name)
    if is_forwarded:
        entity = mime.make_multipart("multipart/mixed", [TEXT, make_forwarded_part(entity)])
    dovecot.deliver(partner_fixture.host_address, add_mail_headers(partner_fixture, entity))
    assert partner_fixture.wait_for_files(1) == [ORDER]


def test_the_audit_lists_the_parts_that_are_not_documents(partner_fixture, dovecot):
    related = mime.make_multipart("multipart/related", [HTML, LOGO, mime.make_document(b"<a/>", "a.xml")], "related")
    body = mime.make_multipart("multipart/alternative", [TEXT, related], "alternative")
    dovecot.deliver(partner_fixture.host_address, add_mail_headers(
        partner_fixture, mime.make_multipart("multipart/mixed", [body, mime.make_document(b"B", "b.edi")])))
    assert partner_fixture.wait_for_files(1) == [("a.xml", b"<a/>"), ("b.edi", b"B")]
    [detail] = partner_fixture.list_event_details(partner_fixture.wait_for_messages()[0], "parts-omitted")
    assert all(part in detail for part in ["text/plain, 19 bytes", "text/html", "logo.png, image/png, 3 bytes"])


@pytest.mark.parametrize("expected_error", ["truncated", "nested S/MIME"])
def test_a_container_that_cannot_be_opened_rejects_the_mail(partner_fixture, dovecot, expected_error):
    [tnef] = email.message_from_bytes(read_entity("tnef"), policy=email.policy.SMTP).iter_attachments()
    container = {"truncated": mime.encode_base64(mime.make_document(tnef.get_content()[:-20], "winmail.dat")),
                 "nested S/MIME": make_forwarded_part(encrypt_to("acme", mime.make_document()))}[expected_error]
    dovecot.deliver(partner_fixture.host_address, add_mail_headers(
        partner_fixture, mime.make_multipart("multipart/mixed", [mime.make_document(b"A"), container])))
    partner_fixture.wait_for_error(expected_error)
    assert partner_fixture.wait_for_messages() == []


def test_each_leaf_of_a_nested_as2_multipart_is_delivered(gateway):
    gateway.apply(make_config(make_agreement("acme", "globex", receive=NO_SECURITY_REQUIRED)))
    inner = mime.make_multipart("multipart/alternative", [mime.make_document(b"B"), mime.make_document(b"C")], "inner")
    reply = post(gateway, mime.make_multipart("multipart/related", [mime.make_document(b"A"), inner]))
    assert [message.payload for message in list_deliveries(gateway, reply.message_id)] == [b"A", b"B", b"C"]


def test_a_part_after_the_closing_boundary_rejects_the_message(gateway):
    gateway.apply(make_config(make_agreement("acme", "globex", receive=NO_SECURITY_REQUIRED)))
    first, second = (mime.make_multipart("multipart/related", [mime.make_document(body)]) for body in (b"A", b"B"))
    reply = post(gateway, first + mime.split_entity(second)[1])
    assert wait_for_rejection(gateway, reply.message_id)["statusCode"] == 630
