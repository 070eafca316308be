"""Accepted messages are neither lost nor duplicated when the gateway or its database fails."""

import http.client
import random
import time
from concurrent.futures import ThreadPoolExecutor

from support import Gateway, GatewayPair, fetch, wait_until


def test_database_outage_is_reported_and_recovered(postgres):
    with GatewayPair() as pair:
        acme, globex = pair.acme, pair.globex
        globex.configure(data_dir="on-server", database=postgres.new_database())
        globex.restart()
        pair.apply()
        globex.register("erp", "orders")
        globex.publish("orders", b"before").expect(202)

        postgres.stop("immediate")
        rejected = globex.publish("orders", b"during").expect(503)
        assert "database" in rejected.json()["detail"] and rejected.headers["Retry-After"]
        fetch("GET", f"{globex.url}/readyz").expect(503)
        fetch("GET", f"{globex.url}/healthz").expect(200)
        sent = acme.send(b"order", "globex")
        wait_until(lambda: "answered 503" in str(acme.get_conversation(sent)))

        postgres.start()
        acme.wait_for_state(sent, "completed")
        assert [m.payload for m in globex.inbox.all("RESPONDER.REQUEST")] == [b"order"]
        assert [m.payload for m in globex.pull("erp")] == [b"before"]
        assert postgres.password not in globex.log + rejected.text


def test_serve_refuses_a_database_that_it_cannot_use(postgres):
    url = postgres.new_database()
    with Gateway(database=url) as gateway:
        gateway.stop()
        postgres.sql("INSERT INTO waybill.migrations (number) VALUES (999)", url)
        assert "newer Waybill" in gateway.cli("serve", check=False).stderr
        gateway.configure(database=url.replace(postgres.password, "mistyped"))
        rejection = gateway.cli("serve", check=False)
        assert rejection.returncode != 0 and "authentication failed" in rejection.stderr
        assert "mistyped" not in rejection.stderr


def test_one_bad_message_does_not_fail_its_batch(postgres):
    url = postgres.new_database()
    with Gateway(database=url) as gateway, ThreadPoolExecutor(16) as pool:
        gateway.register("erp", "orders")
        postgres.sql("ALTER TABLE waybill.conversations ADD CHECK (transaction_id NOT LIKE '%7')", url)
        replies = list(pool.map(lambda n: gateway.publish("orders", b"x", transactionID=n), range(200)))
        assert [reply.status for reply in replies] == [500 if n % 10 == 7 else 202 for n in range(200)]
        assert [m["sequence"] for m in gateway.pull("erp", max=1000)] == list(range(1, 181))
        assert int(postgres.sql("SELECT count(DISTINCT xmin::text) FROM waybill.conversations", url)) < 180


def test_kills_under_traffic_cause_no_loss_or_duplicates():
    transactions = [f"PO-{n}" for n in range(120)]
    rng = random.Random(4130)
    with GatewayPair() as pair, ThreadPoolExecutor(4) as pool:
        acme, globex = pair.apply().acme, pair.globex

        def try_publish(transaction):
            try:
                return acme.publish(acme.make_subject("INITIATOR.REQUEST"), transaction.encode(), toTp="globex",
                                    transactionID=transaction).status in (200, 202)
            except (OSError, http.client.HTTPException):
                return False

        for batch, victim in enumerate([acme, globex, acme, globex]):
            publishing = [pool.submit(wait_until, lambda t=t: try_publish(t)) for t in transactions[batch::4]]
            publishing[rng.randrange(10, 25)].result()
            time.sleep(rng.random() / 20)
            victim.kill()
            victim.start()
            for future in publishing:
                future.result()
        wait_until(lambda: len(acme.list_conversations(state="completed", limit=1000)) == len(transactions))
        assert sorted(m.payload.decode() for m in globex.inbox.all("RESPONDER.REQUEST")) == sorted(transactions)
        assert sorted(m.fields["transactionID"] for m in acme.inbox.all()) == sorted(transactions)
