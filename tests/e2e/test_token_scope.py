"""A token grants no access after expiry or revocation, or outside its subjects."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Reply, edi, make_agreement, make_config, make_https_send, new_id
from support.api import Api
from support.nodes import Nodes


@pytest.fixture(scope="module")
def nodes(postgres):
    with Nodes(postgres) as cluster:
        yield cluster.start()


def create_token(node, subjects, **extra):
    """Returns its name, and an Api that uses it."""
    name = new_id("token")
    created = node.request("POST", "/v1/tokens", {"name": name, "subjects": subjects, **extra}).expect(201).json()
    return name, Api(node.url, created["token"], node.installation)


@pytest.mark.parametrize("ending", ["revoked on the same node", "revoked on another node", "expired"])
def test_a_waiting_pull_gets_no_message_after_its_token_has_ended(nodes, ending):
    subject = new_id("orders")
    nodes[0].register(subject, subject)
    name, process = create_token(nodes[0], [subject], **({"lifetime": "1s"} if ending == "expired" else {}))
    with ThreadPoolExecutor(1) as pool:
        pull = pool.submit(process.request, "POST", f"/v1/listeners/{subject}/pull", wait="10s")
        time.sleep(1.2 if ending == "expired" else 0.3)
        assert not pull.done()
        if ending != "expired":
            nodes["another" in ending].request("DELETE", f"/v1/tokens/{name}").expect(204)
        nodes[1].publish(subject, b"secret").expect(202)
        assert pull.result().status == 401
    assert [message["attempt"] for message in nodes[0].pull(subject)] == [1]


def test_a_waiting_call_for_a_conversation_gets_nothing_after_revocation(nodes):
    subject = new_id("orders")
    listener = nodes[0].create_listener(subject)
    name, process = create_token(nodes[0], [subject])
    conversation = process.publish(subject, b"").expect(202).json()["conversation"]
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(process.request, "GET", f"/v1/conversations/{conversation}", wait="10s")
        time.sleep(0.3)
        nodes[1].request("DELETE", f"/v1/tokens/{name}").expect(204)
        listener.wait()
        assert waiting.result().status == 401


def test_narrowed_listener_delivers_nothing_outside_token_subjects(nodes):
    prefix = new_id("scope")
    nodes[0].register(prefix, f"{prefix}.>")
    nodes[0].publish(f"{prefix}.payroll", b"secret").expect(202)
    nodes[0].register(prefix, f"{prefix}.orders")
    _, process = create_token(nodes[0], [f"{prefix}.orders"])
    process.request("POST", f"/v1/listeners/{prefix}/pull").expect(403)
    assert [message.payload for message in nodes[0].pull(prefix, wait="5s")] == [b"secret"]


def test_a_token_for_one_standard_cannot_answer_a_request_of_another(nodes, start_server):
    node, operation = nodes[0], "Orders/1.0/Quote"
    node.apply(make_config(make_agreement("acme", "globex", make_https_send(
        start_server(default=Reply()).url, tls="off"), operations={operation: {"type": "async"}})))
    edi.post_for_reply(node, b"<order/>", transID=(order := new_id()), operationID=operation)
    closure = node.inbox.wait("RESPONDER.REQUEST", order).fields["closure"]
    for standard, expected_status in [(edi.X12, 403), ("EZComm", 202)]:
        _, process = create_token(node, [node.make_subject(">", standard)])
        subject = node.make_subject("RESPONDER.RESPONSE", standard)
        process.publish(subject, b"<quote/>", closure=closure).expect(expected_status)
