"""The private API's errors and its audit calls."""

import pytest

from support import fetch, new_id


@pytest.mark.parametrize("headers, expected_error", [({}, "required"), ({"Authorization": "Bearer wrong"}, "wrong")])
def test_every_call_but_the_health_checks_needs_the_token(pair, headers, expected_error):
    for path in ("/v1/conversations", "/v1/trading", "/v1/no-such-call"):
        reply = fetch("GET", pair.acme.url + path, headers=headers).expect(401)
        assert reply.headers["Content-Type"] == "application/problem+json" and expected_error in reply.json()["detail"]
    for path in ("/healthz", "/readyz"):
        fetch("GET", pair.acme.url + path, headers=headers).expect(200)


def test_public_port_does_not_serve_private_api(pair):
    for path in ("/v1/conversations", "/healthz", "/metrics", "/"):
        fetch("GET", pair.acme.public_url + path, headers={"Authorization": f"Bearer {pair.acme.token}"}).expect(404)


@pytest.mark.parametrize("fields, status, expected_error", [
    ({}, 400, "toTp"), ({"toTp": "initech"}, 422, "initech"), ({"toTp": "globex", "fromTp": "x"}, 422, "host"),
    ({"toTp": "globex", "operationID": "A/1/B"}, 422, "BC/1.0/Notify"),
    ({"toTp": "globex", "timeLimit": "soon"}, 400, "timeLimit"),
    ({"toTp": "globex", "fileName": "a\r\nX: y"}, 400, "fileName"),
    ({"toTp": "globex", "transactionID": b"\xff"}, 400, "UTF-8"),
    ({"toTp": "globex", "transactionID": "x" * 999}, 413, "998")])
def test_invalid_publish_reports_specific_error(pair, fields, status, expected_error):
    reply = pair.acme.publish(pair.acme.make_subject("INITIATOR.REQUEST"), b"x", **fields)
    assert expected_error in reply.expect(status).json()["detail"]


@pytest.mark.parametrize("method, path, body, status, expected_error", [
    ("PUT", "/v1/listeners/a", b"{", 400, "JSON"), ("PUT", "/v1/listeners/a", {"subjet": "a"}, 400, "subjet"),
    ("PUT", "/v1/listeners/a%20b", {"subject": "a"}, 400, "letters"),
    ("POST", "/v1/listeners/absent/pull", None, 404, "absent"),
    ("POST", "/v1/listeners/inbox/pull?max=0", None, 400, "max"),
    ("POST", "/v1/listeners/inbox/pull?wait=1h", None, 400, "5m"),
    ("POST", "/v1/listeners/inbox/confirm", {"deliveries": ["x"]}, 400, "item 1"),
    ("GET", "/v1/conversations?state=done", None, 400, "completed"),
    ("GET", "/v1/conversations/17", None, 404, "17"), ("DELETE", "/v1/conversations", None, 405, "GET")])
def test_invalid_api_call_reports_specific_error(pair, method, path, body, status, expected_error):
    pair.acme.inbox.all()
    assert expected_error in pair.acme.request(method, path, body).expect(status).json()["detail"]


def test_conversations_are_filtered_and_paged(pair):
    acme, stem = pair.acme, new_id("PO'%")
    sent = [acme.send(b"%d" % n, "globex", transactionID=f"{stem}-{n}", fileName=f"Order{n}.xml") for n in range(5)]
    ids = [acme.wait_for_state(item, "completed")["id"] for item in sent]

    def search_ids(**query):
        return [conversation["id"] for conversation in acme.list_conversations(**query)]

    pages, after = [], {}
    while after is not None:
        page = acme.get("/v1/conversations", partner="globex", state="completed", since="1h", limit=2, **after)
        pages.append([conversation["id"] for conversation in page["conversations"]])
        after = page["next"] and {"after": page["next"]}
    assert pages == [ids[:2:-1], ids[2:0:-1], ids[:1]]
    assert search_ids(q=stem.lower()) == ids[::-1]
    assert search_ids(transactionID=f"{stem}-1",
                      partner="globex") == search_ids(q="order1.XML") == search_ids(q=ids[1]) == [ids[1]]
    assert search_ids(partner="initech") == search_ids(state="failed") == search_ids(since="2100-01-01") == search_ids(
        q="%_%") == []
