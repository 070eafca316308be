"""Failover of a node's work when it is killed, frozen or stopped."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Reply, edi, fetch, make_agreement, make_config, make_https_send, new_id, reserve_port, wait_until
from support.brokers import DirectoryBus, Nats
from support.environment import DEFAULT_TIMEOUT_SECONDS
from support.file_servers import Vsftpd
from support.nodes import Nodes, get_node_states

QUOTE = "Orders/1.0/Quote"
# Upper bound on the remaining lease of a dead node, which leaves time to detect the expiry.
MAX_LEASE_SECONDS = 8


@pytest.fixture
def nodes(postgres):
    with Nodes(postgres) as cluster:
        yield cluster


@pytest.fixture
def gate():
    """A partner response that blocks until the event is set."""
    class Gate(threading.Event):
        def __call__(self, _):
            self.wait(2 * DEFAULT_TIMEOUT_SECONDS)
            return Reply()
    yield (event := Gate())
    event.set()


def get_remaining_seconds(nodes, column, table):
    return float(nodes.postgres.sql(f"SELECT extract(epoch FROM max({column}) - now()) FROM waybill.{table}",
                                    nodes.database))


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_transfers_polls_and_checkpoints_fail_over(nodes, start_server, gate, signal_number):
    partner = start_server(gate)
    with Vsftpd() as ftp:
        directory, [first] = ftp.create_directory(), nodes.start(1)
        first.apply(make_config(make_agreement("acme", "globex", make_https_send(partner.url, tls="off"),
                                               receive=[ftp.make_poll_config(directory)])))
        sent = first.send(b"x" * 300_000, "globex")
        partner.wait()
        wait_until(lambda: "polledAt" in str(first.get("/v1/polls")), "the first round")
        [second] = nodes.start(1)
        inbox = second.inbox
        (directory / ".new").write_bytes(b"invoice")
        assert len(partner.requests) == 1

        first.process.send_signal(signal_number)
        assert 0 < get_remaining_seconds(nodes, "due_at", "jobs") <= MAX_LEASE_SECONDS
        assert 0 < get_remaining_seconds(nodes, "held_until", "polls") <= MAX_LEASE_SECONDS - 1
        (directory / ".new").rename(directory / "invoice")
        assert inbox.wait("RESPONDER.REQUEST", fileName="invoice").payload == b"invoice"
        second.wait_for_state(sent, "completed")
        wait_until(lambda: nodes.postgres.sql("SELECT count(*) FROM waybill.unsealed", nodes.database) == "0")

        gate.set()
        first.process.send_signal(signal.SIGCONT)
        first.kill() if signal_number == signal.SIGKILL else first.stop()
        assert [(r.query["transID"], len(r.body)) for r in partner.requests] == [(sent["transactionID"], 300_000)] * 2
        assert len(inbox.all("INITIATOR.RESPONSE")) == len(inbox.all("RESPONDER.REQUEST")) == 1
        second.cli("audit", "verify")


def test_a_half_split_edi_file_is_finished_by_the_other_node(nodes):
    sets = 5000  # Over 256 KiB, so that the split happens after the response.
    [first] = nodes.start(1)
    first.apply(make_config(make_agreement("acme", "globex", standard=edi.X12, edi={"acknowledge": "none"}),
                            **edi.make_parties("acme", "globex")))
    first.register("erp", first.make_subject("RESPONDER.REQUEST", edi.X12))

    def get_backlog():
        return int(nodes.postgres.sql("SELECT backlog FROM waybill.listeners WHERE name = 'erp'", nodes.database))

    # The second commit of sets waits for a lock, so the node dies halfway however fast it is.
    with nodes.postgres.session(nodes.database) as sql:
        sql("""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
                   AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
               CREATE TRIGGER stall BEFORE UPDATE OF backlog ON waybill.listeners
                   FOR EACH ROW WHEN (OLD.backlog > 0) EXECUTE FUNCTION stall();
               SELECT pg_advisory_lock(1)""")
        edi.post(first, edi.make_x12(*(edi.make_order(f"PO{number}", number + 1) for number in range(sets))))
        nodes.postgres.wait_for_blocked(nodes.database)
        first.kill()
        assert 0 < get_backlog() < sets
    nodes.start(1)
    wait_until(lambda: not nodes.postgres.sql("SELECT 1 FROM waybill.jobs", nodes.database), "the splitting to end")
    assert get_backlog() == sets


@pytest.mark.parametrize("bus_type", [DirectoryBus, Nats])
def test_shared_bridge_fails_over_to_surviving_node(postgres, start_server, bus_type):
    with bus_type() as bus, Nodes(postgres, bridges=[bus.get_settings()]) as nodes:
        [first], [second], partner = nodes.start(1), nodes.start(1), start_server()
        first.apply(make_config(make_agreement("acme", "globex", make_https_send(partner.url, tls="off"))))
        wait_until(lambda: all(node.get("/v1/node")["bridges"][0]["status"] == "up" for node in (first, second)))
        bus.connect()

        def exchange_documents(active_nodes):
            inbound_ids = [edi.post(active_nodes[n % len(active_nodes)], new_id().encode()) for n in range(20)]
            outbound_ids = [new_id() for _ in range(10)]
            for order in outbound_ids:
                bus.send("INITIATOR.REQUEST", order.encode(), toTp="globex", transactionID=order)
            for suffix, orders in (("RESPONDER.REQUEST", inbound_ids), ("INITIATOR.RESPONSE", outbound_ids)):
                for order in orders:
                    bus.wait(suffix, transactionID=order)
            return inbound_ids
        expected = exchange_documents([first, second])
        first.kill()
        expected += exchange_documents([second])
        received_ids = [received.fields["transactionID"] for received in bus.all("RESPONDER.REQUEST")]
        assert sorted(received_ids) == sorted(expected) and (bus_type is DirectoryBus or received_ids == expected)
        assert len(partner.requests) == len(bus.all("INITIATOR.RESPONSE")) == 20


def test_node_without_broker_connection_yields_to_peer(postgres):
    with Nats() as bus, Nodes(postgres) as nodes:
        disconnected_node = nodes.new(
            bridges=[{**bus.get_settings(), "url": f"tls://127.0.0.1:{reserve_port()}"}]).start()
        connected = nodes.new(bridges=[bus.get_settings()]).start()
        disconnected_node.apply(make_config(make_agreement("acme", "globex")))
        wait_until(lambda: connected.get("/v1/node")["bridges"][0]["status"] == "up")
        bus.connect()
        assert bus.wait("RESPONDER.REQUEST", transactionID=edi.post(disconnected_node, b"order")).body == b"order"


def test_active_download_finishes_before_shutdown(nodes):
    with Vsftpd(anon_max_rate=200_000) as ftp:
        directory, node = ftp.create_directory(), nodes.new(drain="1m").start()
        (directory / "large").write_bytes(b"x" * 1_000_000)
        node.apply(make_config(make_agreement("acme", "globex", receive=[ftp.make_poll_config(directory)])))
        wait_until(lambda: ftp.count_commands("RETR"), "the download to begin")
        node.stop()
        assert "received by ftp: 1000000 bytes" in node.log.partition("stopping")[2]


def test_draining_node_finishes_active_work_and_rejects_new_work(nodes, start_server, gate):
    partner, [first] = start_server(gate, gate), nodes.start(1)
    first.configure(drain="2m")
    first.restart().apply(make_config(make_agreement("acme", "globex", make_https_send(
        partner.url, tls="off", connections=3), operations={QUOTE: {"type": "sync", "timeout": "2m"}})))
    inbox = first.inbox
    sent = [first.send(b"%d" % number, "globex") for number in range(6)]
    partner.wait(2)
    with ThreadPoolExecutor(1) as pool:
        pending_request = pool.submit(edi.post_for_reply, first, b"how much?", transID="Q-1", operationID=QUOTE)
        request = inbox.wait("RESPONDER.REQUEST", "Q-1")
        first.process.terminate()
        wait_until(lambda: not first.is_ready(), "it to be unready")
        assert "stopping" in fetch("GET", first.url + "/readyz").expect(503).text
        fetch("GET", first.url + "/healthz").expect(200)
        first.publish(first.make_subject("INITIATOR.REQUEST"), b"late", toTp="globex").expect(503)
        with pytest.raises(OSError):
            wait_until(lambda: not edi.post(first, b"late"), "the public port to close")

        # Claimed jobs that have not started are released immediately, with no attempt counted.
        wait_until(lambda: nodes.postgres.sql("SELECT sum(attempt) FROM waybill.jobs", nodes.database) == "2")
        [second] = nodes.start(1)
        assert get_node_states(second) == {first.private_port: "draining", second.private_port: "active"}
        partner.wait(6)
        first.publish(first.make_subject("RESPONDER.RESPONSE"), b"ten", closure=request.fields["closure"]).expect(202)
        assert pending_request.result().body == b"ten"
    assert first.process.poll() is None
    gate.set()
    first.stop()
    for item in sent:
        second.wait_for_state(item, "completed")
    assert len(partner.requests) == 6 and get_node_states(second) == {second.private_port: "active"}


def test_work_exceeding_drain_timeout_is_aborted_and_released(nodes, start_server, gate):
    partner, first = start_server(gate), nodes.new(drain="1s").start()
    with Vsftpd() as ftp, ThreadPoolExecutor(1) as pool:
        first.apply(make_config(make_agreement("acme", "globex", make_https_send(partner.url, tls="off"), receive=[{
            "transport": "https"}, ftp.make_poll_config(ftp.create_directory())],
                                               operations={QUOTE: {"type": "sync", "timeout": "2m"}})))
        inbox, sent = first.inbox, first.send(b"order", "globex")
        pending_request = pool.submit(edi.post_for_reply, first, b"how much?", status=503, transID="Q-1",
                                      operationID=QUOTE)
        inbox.wait("RESPONDER.REQUEST", "Q-1")
        partner.wait()
        wait_until(lambda: "polledAt" in str(first.get("/v1/polls")), "the first round")
        started_at = time.monotonic()
        first.stop()
        assert time.monotonic() - started_at >= 1 and "send the same request again" in pending_request.result().text
        assert nodes.postgres.sql("SELECT leased FROM waybill.jobs", nodes.database) == "f"
        assert nodes.postgres.sql("SELECT held_until < now() FROM waybill.polls", nodes.database) == "t"
        nodes.start(1)[0].wait_for_state(sent, "completed")
