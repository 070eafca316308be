"""The NATS bridge, with nats-server and npm's client."""

import contextlib
import shutil
import signal
import subprocess
import time

import pytest
from support import Gateway, get_binary_path, get_identity, new_id, reserve_port, wait_until
from support.bridge_contract import BridgedGateway, BrokerContract, acme  # noqa: F401
from support.brokers import SUFFIXES, Nats, parse_received_message


@pytest.fixture(scope="module")
def bus():
    with Nats() as instance:
        yield instance


def get_state(gateway, transaction):
    return gateway.list_conversations(transactionID=transaction)[0]["state"]


def count_stored_messages(bus):
    return bus.api("STREAM.INFO")["state"]["messages"]


def drain(gateway, bus):
    wait_until(lambda: [bus.all(suffix) for suffix in SUFFIXES]
               and gateway.get_backlog() + count_stored_messages(bus) == 0)


class TestNats(BrokerContract):
    def test_a_plain_publish_is_confirmed_after_the_commit(self, acme, bus):  # noqa: F811
        def publish_with_confirmation(**fields):
            return parse_received_message(bus.driver("confirmed",
                                                     **bus.make_message("INITIATOR.REQUEST", b"po", fields))).fields

        order = new_id()
        first = publish_with_confirmation(closure="", toTp="globex", transactionID=order)
        assert (first["statusCode"], first["duplicate"]) == ("200", "false")
        assert acme.get_conversation(first)["transactionID"] == order
        assert publish_with_confirmation(toTp="globex", transactionID=order) == {**first, "duplicate": "true"}
        assert publish_with_confirmation(toTp="nobody")["statusCode"] == "701"
        bus.send("INITIATOR.REQUEST", b"po", toTp="globex", closure=order, confirmTo="orders.new")
        assert "_INBOX" in bus.wait("ERROR", closure=order).fields["statusMsg"]

    def test_a_message_is_confirmed_once_all_its_durable_consumers_have_it(self, acme, bus):  # noqa: F811
        drain(acme, bus)
        order = new_id()
        bus.subscribe("archive", "RESPONDER.REQUEST")
        acme.post_as_partner(b"po", order)
        bus.wait("RESPONDER.REQUEST", transactionID=order)
        # Confirmation of a later message shows that the bridge has polled the consumer state.
        bus.wait("INITIATOR.RESPONSE", transactionID=acme.send(b"po", "globex")["transactionID"])
        wait_until(lambda: count_stored_messages(bus) == 1)
        assert get_state(acme, order) == "awaiting-confirmation"
        bus.wait("archive", transactionID=order)
        wait_until(lambda: get_state(acme, order) == "completed" and count_stored_messages(bus) == 0)
        bus.unsubscribe("archive")

    def test_a_consumer_of_new_messages_does_not_confirm_older_ones(self, acme, bus):  # noqa: F811
        drain(acme, bus)
        old, new = new_id(), new_id()
        bus.unsubscribe("RESPONDER.REQUEST")
        acme.post_as_partner(b"old", old)
        wait_until(lambda: count_stored_messages(bus) == 1)
        bus.subscribe("late", "RESPONDER.REQUEST", only_new=True)
        acme.post_as_partner(b"new", new)
        bus.wait("late", transactionID=new)
        wait_until(lambda: get_state(acme, new) == "completed")
        assert get_state(acme, old) == "awaiting-confirmation"
        bus.unsubscribe("late")
        bus.subscribe("RESPONDER.REQUEST", "RESPONDER.REQUEST")
        bus.wait("RESPONDER.REQUEST", transactionID=old)

    def test_unconsumed_messages_are_republished_after_stream_deletion(self, acme, bus):  # noqa: F811
        consumed, waiting = new_id(), new_id()
        acme.post_as_partner(b"first", consumed)
        bus.wait("RESPONDER.REQUEST", transactionID=consumed)
        drain(acme, bus)
        acme.post_as_partner(b"second", waiting)
        wait_until(lambda: count_stored_messages(bus) == 1)
        bus.kill()
        acme.wait_for_bridge("down")
        shutil.rmtree(bus.directory / "jetstream")
        bus.start()
        acme.wait_for_bridge("up")
        bus.connect()
        assert bus.wait("RESPONDER.REQUEST", transactionID=waiting).body == b"second"
        drain(acme, bus)
        assert [len(bus.all("RESPONDER.REQUEST", transactionID=order)) for order in (consumed, waiting)] == [1, 1]

    def test_truncated_stream_loses_no_message(self, acme, bus):  # noqa: F811
        messages = bus.directory / "jetstream/$G/streams" / bus.stream / "msgs"
        drain(acme, bus)
        shutil.copytree(messages, bus.directory / "earlier")
        for _ in range(3):
            acme.post_as_partner(b"consumed", new_id())
        drain(acme, bus)
        lost = new_id()
        acme.post_as_partner(b"lost", lost)
        wait_until(lambda: count_stored_messages(bus) == 1)
        bus.server.kill(signal.SIGTERM)
        acme.wait_for_bridge("down")
        shutil.rmtree(messages)
        (bus.directory / "earlier").rename(messages)
        bus.start()
        acme.wait_for_bridge("up")
        bus.connect()
        assert bus.wait("RESPONDER.REQUEST", transactionID=lost).body == b"lost"


def can_create_three_replicas(server):
    server.connect(suffixes=())
    for _ in range(30):
        with contextlib.suppress(ConnectionError):
            if "error" not in server.driver("api", subject="$JS.API.STREAM.CREATE.PROBE", timeout=1000,
                                            body={"name": "PROBE", "num_replicas": 3}):
                return True
        time.sleep(0.5)
    return False


def start_cluster(stack):
    """Returns False if no cluster formed: nats-server 2.10 can miss a server that joins during its first election."""
    routes = [f"nats://127.0.0.1:{reserve_port()}" for _ in range(3)]
    servers = [stack.enter_context(Nats("--name", f"n{n}", "--cluster_name", "bus", "--cluster", route,
                                        "--routes", ",".join(routes))) for n, route in enumerate(routes)]
    return can_create_three_replicas(servers[0]) and servers


def test_a_cluster_replicates_the_streams_and_survives_a_server():
    with contextlib.ExitStack() as stack:
        first, *others = wait_until(lambda: start_cluster(stack), "a cluster to form", timeout=180)
        gateway = stack.enter_context(BridgedGateway(first, failover=[other.get_settings()["url"] for other in others]))
        bus, order = others[0], new_id()
        bus.connect()
        assert bus.api("STREAM.INFO")["config"]["num_replicas"] == 3
        first.kill()

        def poll_response():
            # Calls fail while the others elect leaders.
            with contextlib.suppress(ConnectionError):
                bus.send("INITIATOR.REQUEST", b"po", toTp="globex", transactionID=order)
                return bus.all("INITIATOR.RESPONSE", transactionID=order)
        wait_until(poll_response, timeout=300)
        assert gateway.list_sent_bodies(order) == [b"po"]


def test_client_certificates_credentials_files_and_host_names():
    client, wrong_host_identity = get_identity("erp"), get_identity("stranger")
    with Nats() as bus, Nats() as wrong_host_server:
        for server in (bus, wrong_host_server):
            server.kill()
        credentials = bus.start_with_accounts("--tlsverify", "--tlscacert", client.certificate)
        wrong_host_server.tls = wrong_host_identity
        wrong_host_server.start()
        secure = {"kind": "nats", "url": bus.get_settings()["url"], "trust": bus.get_settings()["trust"]}
        with Gateway(bridges=[{**secure, "name": "all",
                               "credentials": str(credentials), "client_certificate": client.to_key_config()},
                              {**secure, "name": "no-certificate", "credentials": str(credentials)},
                              {**secure, "name": "no-credentials", "client_certificate": client.to_key_config()},
                              {**wrong_host_server.get_settings(), "name": "other-host"}]) as gateway:
            def get_settled_bridges():
                bridges = gateway.get("/v1/node")["bridges"]
                return all(bridge.get("cause") != "connecting" for bridge in bridges) and bridges
            assert [bridge["status"]
                    for bridge in wait_until(get_settled_bridges)] == ["up", "down", "down", "down"], gateway.log


def test_demo_runs_with_nats(bus):
    result = subprocess.run([get_binary_path(), "demo", "--nats", "--exit"], capture_output=True, text=True,
                            timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "INITIATOR.RESPONSE came on NATS" in result.stdout and "bridge-nats" in result.stdout
