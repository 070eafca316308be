"""Two active nodes: work that starts on one can continue on the other."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (Gateway, Reply, Server, edi, fetch, make_agreement, make_as2_send, make_config, make_https_send,
                     new_id, wait_until)
from support.nodes import Nodes, get_node_states

QUOTE = "Orders/1.0/Quote"
OPERATIONS = {QUOTE: {"type": "sync", "timeout": "2m"}}


@pytest.fixture(scope="module")
def nodes(postgres):
    with Nodes(postgres) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def node_pair(nodes):
    return nodes.start()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as threads:
        yield threads


def test_config_change_is_active_on_all_nodes_when_apply_returns(node_pair, server):
    for applying_node, sending_node in (node_pair, node_pair[::-1]) * 3:
        config = make_config(make_agreement("acme", name := new_id("partner"),
                                            make_https_send(server.url, tls="off"), receive=None),
                             hosts={"acme": {"as2_id": "ACME"}}, partners={name: {"as2_id": name}})
        applying_node.request("PUT", "/v1/trading", config).expect(200)
        applying_node.wait_for_state(sending_node.send(b"order", name), "completed")
    # The other tests apply files, which must not overwrite changes made through the API.
    node_pair[0].apply(config, "--force")


def test_a_receipt_may_arrive_at_the_other_node(node_pair, nodes):
    first_node, second_node = node_pair
    with Gateway("globex", database=nodes.postgres.new_database()) as globex:
        globex.apply(make_config(make_agreement("globex", "acme", make_as2_send(second_node.as2_url))))
        # As behind a load balancer that happens to pick another node.
        sender = nodes.new(public={"url": second_node.public_url}).start()
        sender.apply(make_config(make_agreement("acme", "globex", make_as2_send(globex.as2_url, receipt="async"))))

        def is_sent_by_third_node():
            sent = first_node.wait_for_state(sender.send(b"x" * 300_000, "globex"), "completed")
            return wait_until(lambda: [node
                                       for node in (sender, *node_pair) if f"{sent['id']} to=" in node.log]) == [sender]
        wait_until(is_sent_by_third_node)
        sender.close()


def test_response_may_be_published_on_another_node(node_pair, pool):
    first_node, second_node = node_pair
    first_node.apply(make_config(make_agreement("acme", "globex", operations=OPERATIONS)))
    for body in (b"small", b"x" * 300_000):
        pending_request = pool.submit(edi.post_for_reply, first_node, body, transID=(order := new_id()),
                                      operationID=QUOTE)
        request = second_node.inbox.wait("RESPONDER.REQUEST", order)
        assert request.payload == body
        second_node.publish(second_node.make_subject("RESPONDER.RESPONSE"), body * 2,
                            closure=request.fields["closure"]).expect(202)
        assert pending_request.result().body == body * 2
        assert second_node.inbox.wait("RESPONDER.ACK", order).fields["statusCode"] == "200"


def capture_notifications(postgres, database, action):
    """Returns the notifications sent on the cluster channel while `action` runs."""
    with ThreadPoolExecutor(1) as pool:
        listen_future = pool.submit(postgres.sql, "LISTEN waybill; COMMIT; SELECT pg_sleep(2)", database)
        while not listen_future.done():
            action()
        return listen_future.result()


def test_commit_notifications_are_sent_only_with_peer_nodes(postgres):
    with Nodes(postgres) as cluster:
        [first_node] = cluster.start(1)
        first_node.create_listener("news")

        def publish():
            first_node.publish("news").expect(202)
        assert "notification" not in capture_notifications(postgres, cluster.database, publish)
        cluster.start(1)
        assert " l" in capture_notifications(postgres, cluster.database, publish).partition("payload")[2]


def test_notification_connection_is_reestablished(node_pair, nodes, pool):
    first_node, second_node = node_pair
    listener = second_node.create_listener(subject := new_id("news"))
    terminate_sql = "SELECT count(pg_terminate_backend(backend)) FROM waybill.nodes"
    assert nodes.postgres.sql(terminate_sql, nodes.database) == "2"
    waiting = pool.submit(listener.pull, "50s")
    first_node.publish(subject, b"still").expect(202)
    assert [m.payload for m in waiting.result()] == [b"still"]
    wait_until(lambda: list(get_node_states(first_node).values()) == ["active"] * 2)


@pytest.mark.parametrize("by", ["apply", "api"])
def test_removing_a_listener_ends_the_pulls_at_every_node(node_pair, pool, by):
    first_node, name = node_pair[0], new_id("listener")
    first_node.apply({"listeners": {name: {"subject": name}}}) if by == "apply" else first_node.register(name, name)
    pulls = [pool.submit(node.request, "POST", f"/v1/listeners/{name}/pull", wait="5m") for node in node_pair]
    time.sleep(0.5)
    first_node.apply({}) if by == "apply" else first_node.request("DELETE", f"/v1/listeners/{name}").expect(204)
    assert all(pull.result(30).status in (200, 404) for pull in pulls)


def test_workers_and_reliable_listeners_may_change_nodes_with_each_call(node_pair):
    first_node, second_node = node_pair
    queue = first_node.create_listener(subject := new_id("work")).name
    reliable = first_node.request("POST", "/v1/listeners", {"subject": subject}).expect(201).json()["name"]
    for number in range(3):
        node_pair[number % 2].publish(subject, b"%d" % number).expect(202)
    leased = first_node.pull(queue, worker="w", tasks=2)
    assert len(leased) == 2 and second_node.pull(queue, worker="w", tasks=2) == []
    assert second_node.request("POST", f"/v1/listeners/{queue}/heartbeat", worker="w").json() == {"tasks": 2}
    assert second_node.confirm(queue, leased)["confirmed"] == 2
    assert [m.payload for m in second_node.pull(queue, worker="w", tasks=2)] == [b"2"]
    assert [m.payload for node in (second_node, first_node, second_node)
            for m in node.pull(reliable, max=1)] == [b"0", b"1", b"2"]


def test_sessions_and_the_count_of_wrong_passwords_are_shared(node_pair):
    first_node, second_node = node_pair
    user = {"name": new_id("user"), "password": "a long passphrase"}
    first_node.request("POST", "/v1/users", user).expect(201)

    def sign_in(node, password):
        body = json.dumps({"user": user["name"], "password": password}).encode()
        return fetch("POST", node.url + "/v1/session", body, {"Waybill-Console": "1"})
    cookie = sign_in(first_node, user["password"]).expect(200).headers["Set-Cookie"].split(";")[0]
    fetch("GET", second_node.url + "/v1/nodes", None, {"Cookie": cookie, "Waybill-Console": "1"}).expect(200)
    assert [sign_in(node_pair[n % 2], "a guess").status for n in range(6)] == [401] * 5 + [429]


@pytest.mark.parametrize("connections", [1, 3])
def test_partner_connection_limit_is_cluster_wide(node_pair, connections):
    lock, concurrency_samples = threading.Lock(), [0]

    def respond_slowly(_):
        for change, pause in ((1, 0.05), (-1, 0)):
            with lock:
                concurrency_samples.append(concurrency_samples[-1] + change)
            time.sleep(pause)
        return Reply()
    with Server(default=respond_slowly) as partner:
        config = make_config(make_agreement("acme", "globex",
                                            make_https_send(partner.url, tls="off", connections=connections)))
        config["partners"]["globex"]["paused"] = True
        node_pair[0].apply(config)
        sent = [node_pair[number % 2].send(b"%d" % number, "globex") for number in range(40)]
        config["partners"]["globex"]["paused"] = False
        node_pair[0].apply(config)
        for request in sent:
            node_pair[0].wait_for_state(request, "completed")
    numbers = [int(request.body) for request in partner.requests]
    assert max(concurrency_samples) == connections and sorted(numbers) == list(range(40))
    assert connections > 1 or numbers == list(range(40))


def test_requests_from_both_nodes_fill_the_same_edi_batches(node_pair, start_server, pool):
    partner = start_server()
    settings = {"batch": {"count": 10, "every": "3650d"}}
    node_pair[0].apply(make_config(make_agreement("acme", "globex", make_https_send(
        partner.url, tls="off"), standard=edi.X12, edi=settings), **edi.make_parties("acme", "globex")))
    for sent in list(pool.map(lambda number: edi.publish(node_pair[number % 2], edi.make_order(f"PO{number}")),
                              range(40))):
        node_pair[0].wait_for_state(sent, "awaiting-acknowledgment")
    assert [request.body.count(b"ST*850") for request in partner.requests] == [10] * 4
    assert len({request.body.split(b"*")[13] for request in partner.requests}) == 4
    node_pair[1].cli("audit", "verify")
