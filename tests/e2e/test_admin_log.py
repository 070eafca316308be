"""The admin log holds what docs/access.md promises, for every route."""

import json

import pytest

from support import fetch, new_id
from support.api import Api
from support.openapi import list_routes

# These change nothing, or carry the traffic of private processes.
UNLOGGED_POSTS = {"publish", "upload", "pull", "confirm", "reject", "extend", "heartbeat", "release", "joinWorkers",
                  "verifyAudit"}
EXPORTS = {"exportTrading", "showRevision", "exportConversations", "downloadEvidence", "conversationPayload",
           "messagePayload"}
ROLES = ["viewer", "operator", "admin"]


def create_client(gateway, **rights):
    name = new_id("token")
    token = gateway.request("POST", "/v1/tokens", {"name": name, **rights}).expect(201).json()["token"]
    return Api(gateway.url, token, gateway.installation), f"token:{name}"


def capture_entries(gateway, send_request):
    """Returns the reply, and the entries that the request added."""
    last_number = max([entry["number"] for entry in gateway.get("/v1/admin-events", limit=1)["events"]], default=0)
    reply = send_request()
    return reply, [entry for entry in gateway.get("/v1/admin-events", limit=5)["events"]
                   if entry["number"] > last_number]


def assert_logged(gateway, client, actor, method, path, body=None, status=None):
    reply, entries = capture_entries(gateway, lambda: client.request(method, path, body))
    assert [(entry["actor"], entry["status"]) for entry in entries] == [(actor, status or reply.status)], (method, path)
    assert entries[0]["action"] and entries[0]["address"] == "127.0.0.1"


def test_every_change_and_export_is_logged_and_nothing_else(gateway):
    client, actor = create_client(gateway, role="admin")
    for route in list_routes(gateway):
        name = route.operation["operationId"]
        if name in EXPORTS or (route.method != "GET" and name not in UNLOGGED_POSTS | {"signIn"}):
            assert_logged(gateway, client, actor, route.method, route.example_path)
        elif name != "signIn":
            assert capture_entries(gateway, lambda: client.request(route.method, route.example_path))[1] == [], name


def test_every_denied_call_is_logged(gateway):
    clients = [create_client(gateway, role=role) for role in ROLES]
    process = create_client(gateway, subjects=["own"])
    for route in list_routes(gateway):
        if "x-role" not in route.operation:
            continue
        assert_logged(gateway, Api(gateway.url, "wb_wrong", ""), "", route.method, route.example_path, status=401)
        denied = clients[:ROLES.index(route.operation["x-role"])] + [process] * ("x-subjects" not in route.operation)
        for client, actor in denied:
            assert_logged(gateway, client, actor, route.method, route.example_path, status=403)


def test_a_process_is_logged_when_it_changes_a_listener_or_exceeds_its_subjects(gateway):
    gateway.register("invoices", "invoices")
    foreign_id = gateway.publish("invoices", b"x").expect(202).json()["conversation"]
    client, actor = create_client(gateway, subjects=["orders"])
    for method, path, body, status in [
            ("PUT", "/v1/listeners/orders", {"subject": "orders"}, 201),
            ("PUT", "/v1/listeners/everything", {"subject": ">"}, 403),
            ("DELETE", "/v1/listeners/orders?discard=true", None, 403),
            ("POST", "/v1/subjects/invoices", None, 403), ("POST", "/v1/listeners/invoices/pull", None, 403),
            ("GET", f"/v1/conversations/{foreign_id}/request/payload", None, 403)]:
        assert_logged(gateway, client, actor, method, path, body, status)
    own_id = client.publish("orders", b"x").expect(202).json()["conversation"]
    reply, entries = capture_entries(gateway, lambda: client.request(
        "GET", f"/v1/conversations/{own_id}/request/payload"))
    assert (reply.status, entries) == (200, [])


@pytest.mark.parametrize("credentials, headers, status", [
    ({"token": "top-secret"}, {"Waybill-Console": "1"}, 401),
    ({"user": "top-secret", "password": "top-secret"}, {"Waybill-Console": "1"}, 401),
    ({"token": "top-secret"}, {}, 403)])
def test_failed_sign_in_is_logged_without_credentials(gateway, credentials, headers, status):
    _, entries = capture_entries(gateway, lambda: fetch(
        "POST", gateway.url + "/v1/session", json.dumps(credentials).encode(), headers))
    assert [(entry["action"], entry["status"]) for entry in entries] == [("sign-in", status)]
    assert "top-secret" not in json.dumps(entries)


def test_a_token_in_the_query_is_not_logged(gateway):
    _, entries = capture_entries(gateway, lambda: gateway.request("GET", "/v1/conversations.csv", token="top-secret"))
    assert len(entries) == 1 and "top-secret" not in json.dumps(entries)


def test_unauthenticated_entries_are_rate_limited(gateway):
    for _ in range(150):
        fetch("DELETE", gateway.url + "/v1/users/rate-limited").expect(401)
    entries = gateway.get("/v1/admin-events", limit=200)["events"]
    assert 90 <= sum(entry["target"] == "rate-limited" for entry in entries) < 120


def test_control_characters_in_a_call_leave_the_audit_intact(gateway):
    gateway.request("DELETE", "/v1/users/a%00%FFb").expect(404)
    gateway.request("GET", "/v1/conversations.csv?q=%01%FF").expect(200)
    assert gateway.request("POST", "/v1/audit/verify").expect(200).json()["findings"] == []
