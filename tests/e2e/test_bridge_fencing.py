"""A node that has lost its lease causes no side effect, and a stalled node does not stop the others."""

import contextlib
import signal
import time
from urllib.parse import urlsplit

import pytest
from support import Reply, edi, make_agreement, make_config, make_https_send, new_id, wait_until
from support.brokers import ActiveMq, DirectoryBus, RabbitMq
from support.nodes import Nodes
from support.stalling_proxy import StallingProxy


class StallableCluster(Nodes):
    """`stalling` reaches the database through `proxy`, and is the longest-serving node."""

    def __init__(self, postgres, server, **settings):
        super().__init__(postgres, **settings)
        port = urlsplit(self.database).port
        self.proxy = self.enter_context(StallingProxy(port))
        self.stalling = self.new(database=self.database.replace(f":{port}", f":{self.proxy.port}")).start()
        server.default = Reply()
        self.stalling.apply(make_config(make_agreement("acme", "globex", make_https_send(server.url, tls="off"))))
        self.healthy = self.new().start()
        self.callback(self.proxy.resume)

    @contextlib.contextmanager
    def freeze_node(self):
        self.stalling.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.stalling.process.send_signal(signal.SIGCONT)

    def post_order(self, transaction_id):
        edi.post_for_reply(self.healthy, b"<order/>", transID=transaction_id, fileName=transaction_id)

    def wait_for_recovery(self):
        """Returns once `stalling` has had time to act on its stale claim."""
        self.proxy.resume()
        self.stalling.wait_until_ready()
        time.sleep(2)


@pytest.mark.parametrize("bus_type", [DirectoryBus, ActiveMq, RabbitMq])
def test_a_claim_that_arrives_after_its_lease_is_not_sent(postgres, server, bus_type):
    with bus_type() as bus, StallableCluster(postgres, server, bridges=[bus.get_settings()]) as cluster:
        wait_until(lambda: cluster.stalling.get("/v1/node")["bridges"][0]["status"] == "up")
        bus.connect()
        # Only the result of a claim holds this subject.
        cluster.proxy.stall_after(b"EZComm.RESPONDER.REQUEST")
        cluster.post_order(order := new_id())
        assert cluster.proxy.stalled.wait(10)
        bus.wait("RESPONDER.REQUEST", transactionID=order)
        cluster.wait_for_recovery()
        assert len(bus.all("RESPONDER.REQUEST", transactionID=order)) == 1


def test_a_node_frozen_while_it_writes_files_duplicates_none_and_blocks_nothing(postgres, server):
    with DirectoryBus() as bus, StallableCluster(postgres, server, bridges=[bus.get_settings()]) as cluster:
        def has_staged_files():
            return any(bus.path.glob(".staging/**/*.payload"))

        orders = []
        with contextlib.ExitStack() as frozen:
            while not try_freeze_with_batch(cluster, frozen, has_staged_files, orders):
                assert len(orders) < 200, "the node was never frozen with a staged file"
            bus.send("INITIATOR.REQUEST", b"<invoice/>", toTp="globex", transactionID=(invoice := new_id()))
            bus.wait("INITIATOR.RESPONSE", transactionID=invoice)
            wait_until(lambda: len(bus.all("RESPONDER.REQUEST")) == len(orders))
        cluster.wait_for_recovery()
        assert sorted(path.name for path in bus.path.glob("inbox/*/*/*")) == sorted(orders)
        assert len(bus.all("RESPONDER.REQUEST")) == len(orders)
        assert len(cluster.healthy.list_conversations(transactionID=invoice)) == 1


def try_freeze_with_batch(cluster, frozen, has_staged_files, orders):
    """Posts one more order, and leaves the node frozen in `frozen` if that caught it with a staged file."""
    orders.append(new_id())
    cluster.post_order(orders[-1])
    deadline = time.monotonic() + 0.3
    while time.monotonic() < deadline:
        if has_staged_files():
            frozen.enter_context(cluster.freeze_node())
            if has_staged_files():
                return True
            frozen.close()
    return False


def test_an_alert_whose_lease_passed_to_another_node_is_not_sent(postgres, server, start_server):
    webhook = start_server(default=Reply())
    alerts = {"webhook": {"url": webhook.url, "tls": "off"}, "every": "200ms"}
    with StallableCluster(postgres, server, alerts=alerts) as cluster:
        def count_alerts():
            return sum(b"orders" in request.body for request in webhook.requests)

        cluster.healthy.stop()
        cluster.stalling.register("erp", "orders")
        cluster.proxy.stall_after(b"not confirmed within its time limit by erp\",\"details")
        cluster.stalling.publish("orders", b"", timeLimit="1ms").expect(202)
        assert cluster.proxy.stalled.wait(10)
        # Simulates the expiry of the two-minute lease.
        postgres.sql("UPDATE waybill.deliveries SET available_at = now() WHERE worker = 'alerts'", cluster.database)
        cluster.healthy.start()
        wait_until(count_alerts)
        cluster.wait_for_recovery()
        assert count_alerts() == 1
