"""Users, sessions, tokens and the admin log."""

import json

import pytest

from support import Gateway, fetch, new_id, wait_until
from support.api import Api

PASSWORD = "a long passphrase"


def create_token_client(gateway, *options):
    name = new_id("token")
    api = Api(gateway.url, gateway.cli("token", "create", name, *options).stdout.strip(), gateway.installation)
    return api, name


def sign_in(gateway, **body):
    return fetch("POST", gateway.url + "/v1/session", json.dumps(body).encode(), {"Waybill-Console": "1"})


class Session:
    def __init__(self, gateway, **credentials):
        self.url, self.set_cookie = gateway.url, sign_in(gateway, **credentials).expect(200).headers["Set-Cookie"]

    def request(self, method, path, body=None, headers={"Waybill-Console": "1"}):
        body = body and json.dumps(body).encode()
        return fetch(method, self.url + path, body, {"Cookie": self.set_cookie.split(";")[0], **headers})


def add_user(gateway, role):
    name = new_id(role)
    gateway.cli("user", "add", name, "--role", role, input=PASSWORD + "\r\n")
    return name


def get_admin_log(gateway, actor):
    events = json.loads(gateway.cli("user", "log", "--json").stdout)["events"]
    return [(event["action"], event["status"]) for event in reversed(events) if event["actor"] == actor]


@pytest.fixture(scope="module")
def conversation(gateway):
    gateway.register("desk", "desk.>")
    return gateway.publish("desk.new", b"an order").expect(202).json()["conversation"]


def test_role_permissions_are_enforced_and_logged(gateway, conversation):
    calls = [("GET", f"/v1/conversations/{conversation}"), ("GET", f"/v1/conversations/{conversation}/request/payload"),
             ("POST", "/v1/listeners/desk/replay"), ("GET", "/v1/users")]
    for role, expected in [("viewer", [200, 403, 403, 403]), ("operator", [200, 200, 200, 403]), ("admin", [200] * 4)]:
        api, name = create_token_client(gateway, "--role", role)
        assert [api.request(*call).status for call in calls] == expected
        denied_reads = [("list-users", 403)] * (role != "admin")
        assert get_admin_log(gateway, f"token:{name}") == [
            ("view-payload", expected[1]), ("replay", expected[2]), *denied_reads]


def test_token_is_limited_to_its_subjects(gateway, conversation):
    api, _ = create_token_client(gateway, "--subject", "shop.*.new", "--subject", "stock.>")
    for subject, status in [("shop.eu.new", 201), ("shop.*.new", 201), ("stock.*.>", 201), ("shop.>", 403),
                            ("shop.*.*", 403), ("stock", 403), (">", 403), ("*.eu.new", 403), ("shop.eu.new.x", 403)]:
        api.request("PUT", f"/v1/listeners/{new_id('l')}", {"subject": subject}).expect(status)
    own = api.create_listener("stock.low")
    sent = api.publish("stock.low", b"x" * 300_000).expect(202).json()
    assert own.wait().payload == b"x" * 300_000 and api.get_conversation(sent)["subject"] == "stock.low"
    assert "desk" not in [listener["name"] for listener in api.get("/v1/listeners")["listeners"]]

    foreign_message = gateway.pull("desk")[0]
    assert "shop.*.new" in api.publish("desk.new").expect(403).json()["detail"]
    api.publish("stock.low", advisorySubject="desk.forged").expect(403)
    api.request("PUT", "/v1/listeners/desk", {"subject": "stock.low"}).expect(403)
    api.request("POST", "/v1/listeners/desk/confirm", {"deliveries": [foreign_message.delivery]}).expect(403)
    for call in [("POST", "/v1/listeners/desk/pull"), ("DELETE", "/v1/listeners/desk"), ("GET", "/v1/conversations"),
                 ("GET", f"/v1/messages/{foreign_message['id']}/payload"),
                 ("GET", f"/v1/conversations/{conversation}?wait=1s"),
                 ("GET", f"/v1/conversations/{conversation}/request/payload"), ("GET", "/v1/trading")]:
        api.request(*call).expect(403)
    sign_in(gateway, token=api.token).expect(403)


def test_token_revocation_applies_on_every_node(postgres):
    with Gateway(database=postgres.new_database()) as first_node, \
            Gateway(**first_node.get_cluster_settings()) as second_node:
        api, name = create_token_client(first_node, "--role", "viewer")
        second_node_api, session = Api(second_node.url, api.token, ""), Session(first_node, token=api.token)
        second_node_api.get("/v1/node")
        first_node.cli("token", "revoke", name)
        api.request("GET", "/v1/node").expect(401)
        session.request("GET", "/v1/node").expect(401)
        wait_until(lambda: second_node_api.request("GET", "/v1/node").status == 401, "the other node to refuse it")
        create_token_client(first_node, "--role", "admin", "--lifetime",
                            "1ms")[0].request("GET", "/v1/node").expect(401)


def test_session_rejects_cross_origin_requests_and_tracks_user_changes(gateway):
    name = add_user(gateway, "admin")
    session = Session(gateway, user=name, password=PASSWORD)
    assert "HttpOnly" in session.set_cookie and "SameSite=Strict" in session.set_cookie
    session.request("POST", "/v1/tokens", {"name": "forged", "role": "admin"}, headers={}).expect(403)
    session.request("GET", "/v1/users", headers={"Sec-Fetch-Site": "same-site"}).expect(403)
    session.request("POST", "/v1/listeners/desk/pull").expect(403)
    secret = session.set_cookie.split(";")[0].split("=")[1]
    Api(gateway.url, secret, "").request("GET", "/v1/node").expect(401)

    gateway.cli("user", "role", name, "viewer")
    session.request("GET", "/v1/users").expect(403)
    session.request("PUT", "/v1/session/password", {"current": "a guess", "password": PASSWORD * 2}).expect(403)
    session.request("PUT", "/v1/session/password", {"current": PASSWORD, "password": PASSWORD * 2}).expect(204)
    session.request("GET", "/v1/session").expect(401)
    session = Session(gateway, user=name, password=PASSWORD * 2)
    session.request("DELETE", "/v1/session").expect(204)
    session.request("GET", "/v1/session").expect(401)
    assert get_admin_log(gateway, name) == [
        ("sign-in", 200), ("pull", 403), ("list-users", 403), ("change-password", 403), ("change-password", 204),
        ("sign-in", 200), ("sign-out", 204)]
    assert PASSWORD not in gateway.cli("user", "log").stdout + gateway.log


def test_session_is_invalidated_when_admin_token_changes():
    with Gateway() as gateway:
        session = Session(gateway, token=gateway.token)
        assert session.request("GET", "/v1/users").json() == {"users": []}
        gateway.configure(private={"admin_token": "another-" + gateway.token})
        gateway.restart()
        session.request("GET", "/v1/users").expect(401)


def test_wrong_passwords_are_throttled_for_known_and_unknown_users(gateway):
    for name in (add_user(gateway, "viewer"), "nobody"):
        assert [sign_in(gateway, user=name, password="a guess").status for _ in range(5)] == [401] * 5
        assert "5m" in sign_in(gateway, user=name, password=PASSWORD).expect(429).json()["detail"]
    assert get_admin_log(gateway, "")[-12:] == ([("sign-in", 401)] * 5 + [("sign-in", 429)]) * 2


@pytest.mark.parametrize("arguments, expected_error", [
    (("user", "add", "a", "--role", "boss"), "viewer, operator, admin"), (("user", "add", "a"), "12"),
    (("user", "add", "a b"), "letters"), (("user", "remove", "absent"), "absent"), (("token", "create", "a"), "either"),
    (("token", "create", "a", "--subject", "a.>.b"), ">"), (("token", "revoke", "absent"), "absent")])
def test_invalid_arguments_report_specific_error(gateway, arguments, expected_error):
    result = gateway.cli(*arguments, input="short\n", check=False)
    assert result.returncode == 1 and expected_error in result.stderr
