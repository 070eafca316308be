"""A copy of an S/MIME envelope is a duplicate, regardless of its Message-ID, transport and node."""

import concurrent.futures

import pytest

from support import make_agreement, make_config, mime, new_id, wait_until
from support.as2 import post
from support.mail import MailPartnerFixture, add_mail_headers, encrypt_to, sign_as
from support.mail_servers import Dovecot
from support.nodes import Nodes


def make_signed_entity(body):
    return sign_as("globex", mime.make_document(body))


def test_an_envelope_is_delivered_once_across_nodes_and_restarts(postgres):
    with Nodes(postgres) as nodes:
        first, second = nodes.start()
        first.apply(make_config(make_agreement("acme", "globex")))
        probe = encrypt_to("acme", make_signed_entity(b"probe"))
        wait_until(lambda: post(second, probe).status == 200, "the second node to load the revision")
        signed = make_signed_entity(b"order")
        envelope = encrypt_to("acme", signed)
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            replies = list(pool.map(lambda node: post(node, envelope), [first, second] * 3))
        assert all("; processed\r\n" in reply.text for reply in replies)
        second.restart()
        post(second, envelope).expect(200)

        def count_orders():
            return [message.payload for message in first.inbox.all("RESPONDER.REQUEST")].count(b"order")

        assert count_orders() == 1
        # The same signature under a new content-encryption key is the partner's second document.
        post(second, encrypt_to("acme", signed)).expect(200)
        assert count_orders() == 2


@pytest.mark.parametrize("first_transport", ["email", "as2"])
def test_envelope_replayed_by_mail_is_duplicate(gateway, first_transport):
    with Dovecot() as dovecot:
        partner_fixture = MailPartnerFixture(gateway)
        partner_fixture.apply_agreement(receive=[dovecot.make_poll_config(partner_fixture.host_address),
                                                 {"transport": "as2"}])
        envelope = encrypt_to("acme", make_signed_entity(new_id().encode()))
        if first_transport == "as2":
            post(gateway, envelope, {"AS2-From": partner_fixture.partner.upper()}).expect(200)
        else:
            dovecot.deliver(partner_fixture.host_address, add_mail_headers(partner_fixture, envelope))
        [message] = partner_fixture.wait_for_messages(1)
        dovecot.deliver(partner_fixture.host_address, add_mail_headers(partner_fixture, envelope))
        wait_until(lambda: dovecot.count(partner_fixture.host_address, criterion="UNSEEN") == 0, "the copy to be read")
        assert len(partner_fixture.wait_for_messages()) == 1 \
            and len(partner_fixture.list_event_details(message, "repeated")) == 1
        partner_fixture.apply_agreement()
