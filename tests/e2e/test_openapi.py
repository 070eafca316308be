"""/v1/openapi.json against the route table, and against the gateway's responses."""

import re

import jsonschema
import pytest

from support import ROOT, fetch
from support.api import Api

ROUTE = re.compile(r'\{"([A-Z]+)",\s*"(/[^"]*)",\s*\w+(?:,\s*needs::(\w+))?')
ROLES = ["viewer", "operator", "admin"]


@pytest.fixture(scope="module")
def description(pair):
    return fetch("GET", pair.acme.url + "/v1/openapi.json").expect(200).json()


def list_operations(description):
    return [(method.upper(), path, operation) for path, item in description["paths"].items()
            for method, operation in item.items()]


def test_openapi_document_matches_route_table(description):
    def format_required_rights(operation):
        role = operation.get("x-role", "anonymous").replace("operator", "operator_role")
        return role + "_or_subjects" * ("x-subjects" in operation)

    table = [(method, path.replace("...", ""), rights) for source in (ROOT / "gateway/api").rglob("*.cpp")
             for method, path, rights in ROUTE.findall(source.read_text())]
    assert sorted(table) == sorted((method, path, format_required_rights(operation))
                                   for method, path, operation in list_operations(description))


def test_each_call_is_refused_below_its_role(pair, description):
    def create_client(name, **rights):
        created = pair.acme.request("POST", "/v1/tokens", {"name": name, **rights}).expect(201).json()
        return Api(pair.acme.url, created["token"], "")

    ranked, process = [create_client(role, role=role) for role in ROLES], create_client("process", subjects=["own"])
    for method, path, operation in list_operations(description):
        if "x-role" in operation:
            target = re.sub(r"\{\w+\}", "x", path)
            fetch(method, pair.acme.url + target).expect(401)
            for caller in ranked[:ROLES.index(operation["x-role"])] + [process] * ("x-subjects" not in operation):
                caller.request(method, target).expect(403)


def test_get_responses_match_schemas(pair, description):
    acme = pair.acme
    sent = acme.wait_for_state(acme.send(b"an order", "globex", fileName="po.xml"), "completed")
    acme.register("globex", "own")
    acme.request("POST", "/v1/users", {"name": "someone", "password": "a long passphrase"}).expect(201)
    checked = 0
    for method, path, operation in list_operations(description):
        content = operation["responses"].get("200", {}).get("content", {})
        if method == "GET" and "application/json" in content:
            response = acme.get(path.format(id=sent["id"], name="globex", number=1))
            schema = {**content["application/json"]["schema"], "components": description["components"]}
            jsonschema.validate(response, schema)
            checked += 1
    assert checked > 15
