"""Identical AMQP messages without any id are each sent once."""

import time

import pytest
from support import Reply, wait_until
from support.amqp_broker import AmqpBroker
from support.bridge_contract import BridgedGateway
from support.brokers import RabbitMq


@pytest.fixture
def broker():
    with AmqpBroker() as instance:
        yield instance


def count_requests(gateway):
    return len(gateway.list_conversations(role="initiator", limit=1000))


def test_identical_messages_are_each_sent_batched_or_separately(broker):
    with BridgedGateway(broker) as gateway:
        for expected_count, batch_size in [(3, 3), (4, 1)]:
            for _ in range(batch_size):
                broker.enqueue_request(b"<order/>", toTp="globex")
            wait_until(lambda: broker.acknowledgment_count == expected_count)
            assert count_requests(gateway) == expected_count
            gateway.restart()
        wait_until(lambda: len({request.query["transID"] for request in gateway.partner.requests}) == 4)


def test_a_redelivery_after_lost_acknowledgments_is_not_sent_again(broker):
    with BridgedGateway(broker) as gateway:
        for body in (b"same", b"same", b"other"):
            broker.enqueue_request(body, toTp="globex")
        wait_until(lambda: broker.acknowledgment_count == 3)
        broker.crash()
        wait_until(lambda: broker.acknowledgment_count == 6)
        assert count_requests(gateway) == 3


def test_each_is_sent_when_rabbitmq_marks_all_as_redelivered():
    with RabbitMq() as bus:
        gateway = BridgedGateway(bus)
        gateway.configure(messaging={"high_watermark": 2, "low_watermark": 1})
        with gateway:
            bus.connect()
            gateway.partner.default = Reply(503)
            bus.send_all([bus.make_message("INITIATOR.REQUEST", b"same", {"toTp": "globex"}, id=None)])
            wait_until(lambda: gateway.publish(gateway.make_subject("INITIATOR.REQUEST"), toTp="globex").status == 429)
            earlier_count = count_requests(gateway)
            bus.send_all([bus.make_message("INITIATOR.REQUEST", b"same", {"toTp": "globex"}, id=None)] * 3)
            # The gateway has to hold them unacknowledged when it dies.
            time.sleep(1)
            gateway.kill()
            gateway.partner.default = Reply(200)
            gateway.start()
            wait_until(lambda: count_requests(gateway) == earlier_count + 3, timeout=20)
