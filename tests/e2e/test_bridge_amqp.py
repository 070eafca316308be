"""The JMS bridge over AMQP 1.0, with RabbitMQ and Qpid Proton's Python client."""

import pytest
from support import new_id, wait_until
from support.bridge_contract import JmsContract, acme  # noqa: F401
from support.brokers import RabbitMq


@pytest.fixture(scope="module")
def bus():
    with RabbitMq() as instance:
        yield instance


class TestAmqp(JmsContract):
    def test_identical_messages_without_id_are_both_sent(self, acme, bus):  # noqa: F811
        closure = new_id()
        duplicate = bus.make_message("INITIATOR.REQUEST", closure.encode(), {"toTp": "globex", "closure": closure},
                                     id=None)
        bus.send_all([duplicate, duplicate])
        wait_until(lambda: len(bus.all("INITIATOR.RESPONSE", closure=closure, statusCode="200")) == 2)
        assert [request.body for request in acme.partner.requests].count(closure.encode()) == 2

    def test_multi_section_body_is_rejected_not_truncated(self, acme, bus):  # noqa: F811
        from proton import Message
        order = new_id()
        first = Message(b"one", inferred=True, properties={"toTp": "globex", "transactionID": order}).encode()
        link = bus.connection.create_sender(f"/queues/{bus.root}.INITIATOR.REQUEST", name=order).link
        link.delivery(order)
        link.stream(first + b"\x00\x53\x75\xa0\x03two")
        link.advance()
        assert "several data sections" in bus.wait("INITIATOR.RESPONSE", transactionID=order).fields["statusMsg"]
        assert acme.list_sent_bodies(order) == []
