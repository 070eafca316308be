"""No route ignores a part of its query."""

import re

import pytest

from support import ROOT, Reply, Server, make_agreement, make_config, make_https_send
from support.openapi import list_routes


@pytest.fixture(scope="module")
def failed_conversation(gateway):
    with Server(default=Reply(400)) as server:
        gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(server.url, tls="off"))))
        yield gateway.wait_for_state(gateway.send(b"an order", "globex"), "failed")


def test_every_route_but_publish_rejects_an_unknown_parameter(gateway):
    routes = [route for route in list_routes(gateway) if route.operation["operationId"] != "publish"]
    assert len(routes) > 50
    for route in routes:
        detail = gateway.request(route.method, route.example_path, statusCode=403).expect(400).json()["detail"]
        assert "statusCode" in detail and all(name in detail for name in route.query_parameters), route.path


def test_every_route_rejects_a_repeated_parameter(gateway):
    for route in list_routes(gateway):
        for name in set(route.query_parameters) - {"fields"}:
            reply = gateway.request(route.method, f"{route.example_path}?{name}=1&{name.upper()}=2")
            assert f"{name} is repeated" in reply.expect(400).json()["detail"], route.path


def test_every_parameter_that_a_handler_reads_is_declared(gateway):
    pattern = re.compile(r'call\.get_(?:int_|duration_|bool_)?parameter\("(\w+)"')
    read_names = {name for source in (ROOT / "gateway/api").rglob("*.cpp")
                  for name in pattern.findall(source.read_text())}
    assert "partner" in read_names
    assert read_names <= {name for route in list_routes(gateway) for name in route.query_parameters}


@pytest.mark.parametrize("query, body, name", [
    ("statusCode=403", None, "statusCode"), ("partner=", None, "partner"), ("q=+", None, "q"),
    ("transactionID", None, "transactionID"), ("since=", None, "since"), ("state=cancelled", None, "state"),
    ("", {"partner": "initech"}, "partner")])
def test_a_bulk_resend_with_an_ignored_filter_sends_nothing(gateway, failed_conversation, query, body, name):
    reply = gateway.request("POST", f"/v1/conversations/resend?state=failed&{query}", body)
    assert name in reply.expect(400).json()["detail"]
    assert [row["id"] for row in gateway.list_conversations(partner="globex")] == [failed_conversation["id"]]


def test_an_empty_revision_does_not_skip_the_conflict_check(gateway):
    assert "revision" in gateway.request("PUT", "/v1/trading", {}, revision="").expect(400).json()["detail"]


def test_message_fields_and_an_empty_cursor_are_accepted(gateway):
    listener = gateway.create_listener("orders.new")
    gateway.publish("orders.new", b"x", costCenter="7", note="").expect(202)
    assert listener.wait().fields["costCenter"] == "7"
    gateway.request("POST", "/v1/conversations/cancel", state="open", partner="nobody", after="").expect(200)
