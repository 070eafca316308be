"""Which servers a bridge trusts, and how long it waits for one."""

import contextlib
import json
import socket
import threading

import pytest
from support import Gateway, get_identity, get_tls_identity, wait_until
from support.brokers import ActiveMq, Nats


def wait_for_health(gateway, timeout=30):
    def get_settled_bridges():
        bridges = gateway.get("/v1/node")["bridges"]
        return all(bridge.get("cause") != "connecting" for bridge in bridges) and bridges
    return {bridge["name"]: bridge for bridge in wait_until(get_settled_bridges, timeout=timeout)}


@pytest.mark.parametrize("bus_type", [Nats, ActiveMq])
def test_trust_replaces_the_system_roots(bus_type, postgres):
    with bus_type() as bus:
        system_roots = {key: value for key, value in bus.get_settings().items() if key != "trust"}
        bridges = [{**system_roots, "name": "system"},
                   {**system_roots, "name": "pinned", "trust": str(get_identity("stranger").certificate)}]
        with Gateway(database=postgres.new_database(), bridges=bridges,
                     env={"SSL_CERT_FILE": str(get_tls_identity().certificate)}) as gateway:
            health = wait_for_health(gateway)
            assert (health["system"]["status"], health["pinned"]["status"]) == ("up", "down")
            assert "certificate" in health["pinned"]["cause"]


@pytest.mark.parametrize("info, expected_cause", [({"tls_required": True}, "no answer within 5s"),
                                                  ({}, "does not offer TLS")])
def test_a_nats_server_that_does_not_complete_the_tls_handshake_gets_no_password(postgres, info, expected_cause):
    connections = []

    def greet_clients(listener):
        # One connection for each direction of the bridge.
        with contextlib.suppress(OSError):
            for _ in range(2):
                connections.append(listener.accept()[0])
                connections[-1].sendall(f"INFO {json.dumps(info)}\r\n".encode())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet_clients, args=(listener,), daemon=True).start()
        bridge = {"kind": "nats", "url": f"tls://127.0.0.1:{listener.getsockname()[1]}", "user": "erp",
                  "password": "bus-secret"}
        with Gateway(database=postgres.new_database(), bridges=[bridge]) as gateway:
            try:
                wait_until(lambda: expected_cause in gateway.log, timeout=10)
                assert all(b"bus-secret" not in connection.recv(1 << 16) for connection in connections)
            finally:
                for connection in connections:
                    connection.close()
                listener.shutdown(socket.SHUT_RDWR)
