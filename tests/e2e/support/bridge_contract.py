"""Contract tests for all bridges. Each bridge's test file runs them with its own `bus` fixture."""

import collections
import json
import os
import threading

import pytest

from . import edi
from .brokers import LOGIN
from .environment import new_id, reserve_port, wait_until
from .gateway import Gateway
from .http import Reply, Server, fetch
from .keys import get_tls_identity
from .trading import make_agreement, make_config, make_https_send

QUOTE = "Orders/1.0/Quote"


class BridgedGateway(Gateway):
    """BC-ACME with a bridge to `bus`. Its partner globex is a Server that records all requests."""

    def __init__(self, bus, **bridge):
        super().__init__(bridges=[{**bus.get_settings(), "input_folders": ["input"], **bridge}])
        (self.directory / "input").mkdir()
        self.partner = Server(default=Reply(200, b"<quote/>"))

    def __enter__(self):
        super().__enter__()
        send = make_https_send(self.partner.url, tls="off")
        self.apply(
            make_config(make_agreement("acme", "globex", send, operations={QUOTE: {"type": "sync", "timeout": "2m"}}),
                        make_agreement("acme", "globex", send, standard=edi.X12), **edi.make_parties("acme", "globex")))
        self.wait_for_bridge("up")
        return self

    def close(self):
        self.partner.close()
        super().close()

    def get_health(self):
        return fetch("GET", f"{self.url}/readyz").expect(200).json()["bridges"][0]

    def wait_for_bridge(self, status, error_text=""):
        def poll_health():
            health = self.get_health()
            return health["status"] == status and error_text in health.get("cause", "") and health
        return wait_until(poll_health, f"the bridge to be {status} {error_text}")

    def get_backlog(self):
        return self.get(f"/v1/listeners/bridge-{self.get_health()['name']}")["backlog"]

    def list_sent_bodies(self, transaction):
        return [request.body for request in self.partner.requests if request.query["transID"] == transaction]

    def post_as_partner(self, body, transaction, **query):
        return edi.post_for_reply(self, body, transID=transaction, **query)


@pytest.fixture(scope="module")
def acme(bus):
    with BridgedGateway(bus) as gateway:
        bus.connect()
        yield gateway


class BridgeContract:
    def test_outbound_request_gets_reply(self, acme, bus):
        order, body = new_id(), bytes(range(256))
        bus.send("INITIATOR.REQUEST", body, toTp="globex", TRANSACTIONID=order, operationID=QUOTE,
                 closure="a:b\\c é")
        response = bus.wait("INITIATOR.RESPONSE", transactionID=order)
        assert response.body == b"<quote/>"
        assert {"statusCode": "200", "closure": "a:b\\c é", "standardID": "EZComm"}.items() <= response.fields.items()
        assert acme.list_sent_bodies(order) == [body]

    def test_inbound_request_gets_response(self, acme, bus):
        order, body, replies = new_id(), bytes(range(256)), []
        request_thread = threading.Thread(
            target=lambda: replies.append(acme.post_as_partner(body, order, operationID=QUOTE)))
        request_thread.start()
        request = bus.wait("RESPONDER.REQUEST", transactionID=order)
        assert (request.body, request.fields["fromTp"]) == (body, "globex")
        bus.send("RESPONDER.RESPONSE", b"<price/>", closure=request.fields["closure"])
        request_thread.join()
        assert replies[0].body == b"<price/>"
        assert bus.wait("RESPONDER.ACK", transactionID=order).fields["statusCode"] == "200"

    def test_edi_gets_its_functional_acknowledgment(self, acme, bus):
        order = new_id()
        interchange = edi.make_x12(edi.make_order("A"), sender="ACME", receiver="GLOBEX", control=77)
        bus.send("INITIATOR.REQUEST", interchange, toTp="globex", transactionID=order, standardID=edi.X12)
        assert bus.wait("INITIATOR.RESPONSE", transactionID=order).fields["standardID"] == edi.X12
        edi.post(acme, edi.make_x12(edi.make_x12_set("997", 1, "AK1*PO*77", "AK9*A*1*1*1"), code="FA"))
        ack = bus.wait("INITIATOR.ACK", transactionID=order)
        assert ack.fields["verdict"] == "accepted" and "sets" in json.loads(ack.body)

    def test_rejected_message_is_audited_and_does_not_block_queue(self, acme, bus):
        bad, good, unknown_closure = new_id(), new_id(), new_id()
        bus.send("INITIATOR.REQUEST", b"lost\0order", toTp="nobody", transactionID=bad, closure="mine")
        bus.send("RESPONDER.RESPONSE", b"stray", closure=unknown_closure)
        bus.send("INITIATOR.REQUEST", b"fine", toTp="globex", transactionID=good)
        assert bus.wait("INITIATOR.RESPONSE", transactionID=good).fields["statusCode"] == "200"
        response = bus.wait("INITIATOR.RESPONSE", transactionID=bad)
        assert (response.fields["statusCode"], response.fields["closure"]) == ("701", "mine")
        assert "nobody" in bus.wait("ERROR", transactionID=bad).fields["statusMsg"]
        [record] = acme.list_conversations(transactionID=bad)
        assert record["state"] == "failed"
        acme.request("POST", f"/v1/conversations/{record['id']}/resend").expect(409)
        assert acme.request("GET", record["request"]["payloadUrl"]).body == b"lost\0order"
        assert bus.wait("RESPONDER.ACK", closure=unknown_closure).fields["statusCode"] == "704"
        record = acme.get_conversation(bus.wait("ERROR", closure=unknown_closure).fields)
        assert acme.request("GET", record["response"]["payloadUrl"]).body == b"stray"

    def test_payload_can_reference_upload_or_input_file(self, acme, bus):
        big, uploaded, filed = os.urandom(5_000_000), new_id(), new_id()
        url = acme.request("POST", "/v1/uploads", big).expect(201).json()["payloadUrl"]
        (acme.directory / "input/big.bin").write_bytes(big)
        bus.send("INITIATOR.REQUEST", b"", toTp="globex", transactionID=uploaded, payloadUrl=url)
        bus.send("INITIATOR.REQUEST", b"", toTp="globex", transactionID=filed, inputFile="big.bin")
        for order in (uploaded, filed):
            assert bus.wait("INITIATOR.RESPONSE", transactionID=order).fields["statusCode"] == "200"
            assert acme.list_sent_bodies(order) == [big]

    def test_broker_and_gateway_kills_cause_no_loss_or_duplicates(self, acme, bus):
        run, count = new_id(), 400
        bodies = [f"{run} {n}".encode() for n in range(count)]
        # No transactionID, so that only the broker's message id identifies a redelivery.
        orders = [bus.make_message("INITIATOR.REQUEST", body, {"toTp": "globex", "closure": body.decode()})
                  for body in bodies]

        def get_sent_requests():
            return {(request.body, request.query["transID"]) for request in acme.partner.requests
                    if request.body.startswith(run.encode())}

        acme.stop()
        bus.send_all(orders[:count // 2])
        acme.start()
        wait_until(get_sent_requests, "the first order")
        acme.kill()
        bus.send_all(orders[count // 2:])
        acme.start()
        before = len(get_sent_requests())
        wait_until(lambda: len(get_sent_requests()) > before or before == count, "more orders")
        bus.kill()
        acme.wait_for_bridge("down")
        acme.post_as_partner(b"meanwhile", run)
        bus.start()
        acme.wait_for_bridge("up")
        bus.connect()

        def get_outcomes():
            return {(received.fields["closure"].encode(), received.fields["statusCode"], received.fields["messageID"])
                    for received in bus.all("INITIATOR.RESPONSE") if received.fields.get("closure", "").startswith(run)}

        wait_until(lambda: len(get_outcomes()) >= count, "all outcomes", timeout=300)
        assert sorted(outcome[:2] for outcome in get_outcomes()) == sorted((body, "200") for body in bodies)
        # A transfer interrupted by the kill is retried with the same transID, so the partner can deduplicate it.
        assert collections.Counter(body for body, _ in get_sent_requests()) == collections.Counter(bodies)
        assert bus.wait("RESPONDER.REQUEST", transactionID=run).body == b"meanwhile"
        wait_until(lambda: [bus.all(suffix) for suffix in bus.seen] and acme.get_backlog() == 0, "an empty backlog")
        assert LOGIN["password"] not in acme.log


class BrokerContract(BridgeContract):
    def test_payload_over_broker_limit_is_sent_by_reference(self, acme, bus):
        order, big = new_id(), os.urandom(5_000_000)
        acme.post_as_partner(big, order)
        request = bus.wait("RESPONDER.REQUEST", transactionID=order)
        assert (request.body, request.fields["payloadSize"]) == (b"", "5000000")
        assert acme.request("GET", request.fields["payloadUrl"]).body == big

    def test_a_wrong_password_or_certificate_shows_in_the_health_report(self, acme, bus):
        wrong = [{**bus.get_settings(), "name": "password", "password": "not-the-password"},
                 {**bus.get_settings(), "name": "certificate", "trust": str(get_tls_identity("other").certificate)}]
        with Gateway("initech", bridges=wrong) as gateway:
            def get_bridge_errors():
                found = [bridge["cause"] for bridge in gateway.get("/v1/node")["bridges"]]
                return "connecting" not in found and [error_text.lower() for error_text in found]
            password, certificate = wait_until(get_bridge_errors)
            assert "auth" in password or "password" in password, password
            assert "certificate" in certificate, certificate
            assert "not-the-password" not in gateway.log + password


class JmsContract(BrokerContract):
    def test_text_correlation_expiry_and_persistence(self, acme, bus):
        request = {"toTp": "globex"}
        plain, both = bus.send_all([
            bus.make_message("INITIATOR.REQUEST", "Grüße 📦".encode(), request, kind="text"),
            bus.make_message("INITIATOR.REQUEST", b"2", {**request, "closure": "mine"}, correlation="c-2")])
        response = bus.wait("INITIATOR.RESPONSE", transactionID=plain)
        assert acme.list_sent_bodies(plain) == ["Grüße 📦".encode()]
        assert response.properties == {"correlation": plain, "persistent": True, "expires": False, "kind": "bytes"}
        response = bus.wait("INITIATOR.RESPONSE", transactionID=both)
        assert (response.properties["correlation"], response.fields["closure"]) == ("c-2", "mine")

        acme.partner.default, original_reply = Reply(503), acme.partner.default
        try:
            [short_lived] = bus.send_all([bus.make_message("INITIATOR.REQUEST", b"3", request, ttl=5000)])
            assert bus.wait("INITIATOR.RESPONSE", transactionID=short_lived).fields["statusCode"] == "711"
        finally:
            acme.partner.default = original_reply

    def test_unenveloped_set_without_standard_is_enveloped(self, acme, bus):
        order = new_id()
        bus.send("INITIATOR.REQUEST", edi.make_order("A").encode(), toTp="globex", transactionID=order)
        assert bus.wait("INITIATOR.RESPONSE", transactionID=order).fields["standardID"] == edi.X12
        assert acme.list_sent_bodies(order)[0].startswith(b"ISA*")

    def test_unusual_messages_are_rejected_or_sent_intact(self, acme, bus):
        request = {"toTp": "globex"}
        mapped, oversized, with_nul = bus.send_all([
            bus.make_message("INITIATOR.REQUEST", b"", request, kind="map"),
            bus.make_message("INITIATOR.REQUEST", b"x", {**request, "note": "n" * 100_000}),
            bus.make_message("INITIATOR.REQUEST", b"a\0b", request, kind="text")])
        assert "text or bytes" in bus.wait("ERROR", transactionID=mapped).fields["statusMsg"]
        assert bus.wait("ERROR", transactionID=oversized).fields["statusCode"] == "706"
        bus.wait("INITIATOR.RESPONSE", transactionID=with_nul)
        assert acme.list_sent_bodies(with_nul) == [b"a\0b"]

    def test_failover_custom_destinations_and_map_format(self, acme, bus):
        original = acme.settings["bridges"]
        unreachable_url = f"{bus.get_plain_url().rsplit(':', 1)[0]}:{reserve_port()}"
        own = [{"standard": "EZComm", "suffix": suffix, "queue": f"{bus.root}.OWN.{suffix}"}
               for suffix in ("INITIATOR.REQUEST", "ERROR")]
        acme.configure(bridges=[{"kind": "jms", "url": unreachable_url, "failover": [bus.get_plain_url()], **LOGIN,
                                 "format": "map", "time_to_live": "1h", "destinations": own}])
        try:
            acme.restart().wait_for_bridge("up")
            bus.subscribe("OWN.ERROR")
            order = new_id()
            document = {"toTp": "globex", "transactionID": order, "operationID": QUOTE, "DATA": "<po/>"}
            bus.send("OWN.INITIATOR.REQUEST", json.dumps(document).encode())
            bus.send("INITIATOR.REQUEST", b"not JSON", closure=order)
            response = bus.wait("INITIATOR.RESPONSE", transactionID=order)
            assert acme.list_sent_bodies(order) == [b"<po/>"]
            assert {"DATA": "<quote/>", "statusCode": "200"}.items() <= json.loads(response.body).items()
            assert (response.properties["kind"], response.properties["expires"]) == ("text", True)
            acme.post_as_partner("📦".encode(), transaction_id := new_id())
            assert json.loads(bus.wait("RESPONDER.REQUEST", transactionID=transaction_id).body)["DATA"] == "📦"
            assert bus.wait("OWN.ERROR", closure=order).fields["statusCode"] == "700"
        finally:
            acme.configure(bridges=original)
            acme.restart().wait_for_bridge("up")
