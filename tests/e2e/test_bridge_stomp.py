"""The JMS bridge over STOMP, with ActiveMQ and a javax.jms program."""

import pytest
from support import new_id, wait_until
from support.bridge_contract import JmsContract, acme  # noqa: F401
from support.brokers import ActiveMq


@pytest.fixture(scope="module")
def bus():
    with ActiveMq() as instance:
        yield instance


class TestStomp(JmsContract):
    def test_durable_subscriber_receives_errors_published_while_offline(self, acme, bus):  # noqa: F811
        order = new_id()
        acme.stop()
        bus.send("INITIATOR.REQUEST", b"order", toTp="nobody", transactionID=order)
        bus.driver("close")
        acme.start()
        wait_until(lambda: acme.list_conversations(transactionID=order) and acme.get_backlog() == 0)
        bus.connect()
        assert bus.wait("ERROR", transactionID=order).fields["statusCode"] == "701"
