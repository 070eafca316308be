"""A bridge takes only what the gateway can handle, and one partner's problem does not stop the others."""

import os
import time

import pytest
from support import Gateway, Reply, edi, make_agreement, make_config, make_https_send, new_id, wait_until
from support.brokers import ActiveMq, DirectoryBus, Nats, RabbitMq


@pytest.fixture(params=[DirectoryBus, Nats, ActiveMq, RabbitMq])
def bus(request):
    with request.param() as instance:
        yield instance


def apply_two_partners(gateway, globex, initech):
    gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(globex.url, tls="off")),
                              make_agreement("acme", "initech", make_https_send(initech.url, tls="off"))))


def get_health(gateway):
    return gateway.get("/v1/node")["bridges"][0]


def get_bodies(server):
    return [request.body for request in server.requests]


def test_messages_wait_at_the_bus_until_there_is_an_agreement(bus, start_server, postgres):
    partner = start_server(default=Reply())
    with Gateway(database=postgres.new_database(), bridges=[bus.get_settings()]) as gateway:
        wait_until(lambda: get_health(gateway)["status"] == "up")
        bus.connect()
        bus.send("INITIATOR.REQUEST", b"early", toTp="globex", transactionID=(order := new_id()))
        gateway.apply(make_config(hosts=make_config(make_agreement("acme", "globex"))["hosts"]))
        time.sleep(1)
        assert gateway.list_conversations() == []
        apply_two_partners(gateway, partner, partner)
        assert bus.wait("INITIATOR.RESPONSE", transactionID=order).fields["statusCode"] == "200"
        assert get_bodies(partner) == [b"early"]


def test_a_partner_over_its_watermark_does_not_block_another(bus, start_server, postgres):
    globex, initech = start_server(default=Reply()), start_server(default=Reply())
    bodies = [str(index).encode() for index in range(300)]
    with Gateway(database=postgres.new_database(), bridges=[bus.get_settings()],
                 messaging={"high_watermark": 100, "low_watermark": 99}) as gateway:
        configuration = make_config(make_agreement("acme", "globex", make_https_send(globex.url, tls="off")),
                                    make_agreement("acme", "initech", make_https_send(initech.url, tls="off")))
        configuration["partners"]["globex"]["paused"] = True
        gateway.apply(configuration)
        wait_until(lambda: get_health(gateway)["status"] == "up")
        bus.connect()
        wait_until(lambda: any(gateway.publish(gateway.make_subject("INITIATOR.REQUEST"), b"filler",
                                               toTp="globex").status == 429 for _ in range(101)))
        bus.send_all([bus.make_message("INITIATOR.REQUEST", body, {"toTp": "globex"}) for body in bodies])
        bus.send("INITIATOR.REQUEST", b"urgent", toTp="initech")
        wait_until(lambda: get_bodies(initech) == [b"urgent"], timeout=20)
        apply_two_partners(gateway, globex, initech)
        wait_until(lambda: len(globex.requests) >= 100 + len(bodies), timeout=120)
        assert sorted(body for body in get_bodies(globex) if body != b"filler") == sorted(bodies)


def test_inaccessible_directories_are_reported_and_block_no_other_partner(start_server, postgres):
    # Root is subject to permissions once it lacks these capabilities.
    launcher = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    partner = start_server(default=Reply())
    with DirectoryBus() as bus:
        gateway = Gateway(database=postgres.new_database(), bridges=[bus.get_settings()])
        bus.send("INITIATOR.REQUEST", b"delayed", toTp="globex")
        bus.send("INITIATOR.REQUEST", b"misplaced", toTp="read-only")
        (bus.path / "inbox/EZComm/globex").mkdir(parents=True)
        modes = {"outbox/EZComm/globex": 0, "outbox/EZComm/read-only": 0o555, "inbox/EZComm/globex": 0o555}
        for directory, mode in modes.items():
            (bus.path / directory).chmod(mode)
        try:
            gateway.start(launcher=launcher)
            apply_two_partners(gateway, partner, partner)
            edi.post_for_reply(gateway, b"inbound", transID=(inbound := new_id()))
            bus.send("INITIATOR.REQUEST", b"prompt", toTp="initech", transactionID=(order := new_id()))
            bus.wait("INITIATOR.RESPONSE", transactionID=order)
            assert get_bodies(partner) == [b"prompt"]
            assert get_health(gateway)["status"] == "up"
            assert "inbox/EZComm/globex: Permission denied" in gateway.log and "outbox/EZComm/" in gateway.log
            for directory in modes:
                (bus.path / directory).chmod(0o755)
            assert bus.wait("RESPONDER.REQUEST", transactionID=inbound).body == b"inbound"
            wait_until(lambda: get_bodies(partner) == [b"prompt", b"delayed"])
        finally:
            gateway.close()
