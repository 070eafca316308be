"""Filters, search, the overview, exports, actions on a whole filter, and revisions."""

import csv
import io
import random

import pytest

from support import Gateway, Reply, Server, make_agreement, make_as2_send, make_config, make_https_send, wait_until

OPERATIONS = ["BC/1.0/Notify", "Orders/1.0/New"]


@pytest.fixture(scope="module")
def populated_gateway():
    """Partner `takes` completes every conversation, `refuses` fails every one, and `waits` leaves them open."""
    with Server() as accepting, Server(default=Reply(400)) as rejecting, Server(default=Reply(503)) as unavailable, \
            Gateway() as gateway:
        servers = {"takes": accepting, "refuses": rejecting, "waits": unavailable}
        gateway.apply(make_config(*[
            make_agreement("acme", name, make_https_send(server.url, tls="off", retry={"first": "5m"}),
                           operations={OPERATIONS[1]: {}}) for name, server in servers.items()]))
        gateway.register("desk", "desk")
        rng = random.Random(4130)
        for n in range(40):
            gateway.send(b"%d" % n, rng.choice(list(servers)), transactionID=f"PO-{4700 + n}",
                         operationID=rng.choice(OPERATIONS), fileName=rng.choice(["order.xml", '@a,"b".csv']))
        gateway.publish("desk", b"x").expect(202)
        wait_until(lambda: {row["partner"] for row in gateway.list_conversations(state="open")} == {"waits", ""},
                   "the rest")
        yield gateway


def list_all_pages(gateway, **query):
    page = gateway.get("/v1/conversations", limit=3, **query)
    return page["conversations"] + (list_all_pages(gateway, **{**query, "after": page["next"]}) if page["next"] else [])


def test_filter_combinations_match_linear_scan(populated_gateway):
    all_rows, rng = populated_gateway.list_conversations(), random.Random(4130)
    assert len(all_rows) == 41
    choices = {"partner": ["takes", "refuses", "waits", "nobody"], "role": ["initiator", "private"],
               "standard": ["EZComm", "EDI-X12"], "operationID": OPERATIONS,
               "state": ["completed", "failed", "pending"],
               "q": ["po 471", "4712", "ORDER.xml", "@a"], "until": [all_rows[20]["createdAt"]]}

    def matches_filter(row, name, value):
        if name == "q":
            return {"po 471": row["transactionID"].startswith("PO-471"), "4712": row["transactionID"] == "PO-4712"}.get(
                value, row["request"].get("fileName", "").startswith(value.lower()))
        return row["createdAt"] < value if name == "until" else row.get(name) == value

    for _ in range(80):
        query = {name: rng.choice(choices[name]) for name in rng.sample(list(choices), rng.randint(1, 3))}
        assert list_all_pages(populated_gateway, **query) == [
            row for row in all_rows if all(matches_filter(row, *q) for q in query.items())], query


def test_the_overview_and_the_export_agree_with_the_list(populated_gateway):
    failed, overview = populated_gateway.list_conversations(state="failed"), populated_gateway.get(
        "/v1/overview", period="1h")
    totals = [sum(bar[key] for bar in overview["traffic"]) for key in ("initiator", "private", "failed")]
    assert totals == [40, 1, len(failed)] and len(overview["traffic"]) == 12
    assert [overview[key] for key in ("failed", "open", "overdue")] == [
        len(failed), len(list_all_pages(populated_gateway, state="open")), 0]
    text = populated_gateway.request("GET", "/v1/conversations.csv",
                                     state="failed").expect(200).body.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["id"] for row in rows] == [row["id"] for row in failed]
    assert {row["fileName"] for row in rows} == {"order.xml", '\'@a,"b".csv'}


def test_bulk_resend_and_cancel_apply_once_per_filter(populated_gateway):
    def post_action(verb, **query):
        return populated_gateway.request("POST", f"/v1/conversations/{verb}", **query).expect(200).json()

    assert "state" in populated_gateway.request("POST", "/v1/conversations/cancel").expect(400).json()["detail"]
    waiting = [row["id"] for row in populated_gateway.list_conversations(partner="waits")]
    rejected = post_action("resend", state="open", partner="waits")
    assert rejected["done"] == [] and "cancel it first" in rejected["skipped"][0]["detail"]
    first = post_action("cancel", state="open", partner="waits", limit=2)
    assert first["done"] + post_action("cancel", state="open", partner="waits", after=first["next"])["done"] == waiting
    assert post_action("resend",
                       state="cancelled")["done"] == waiting and post_action("resend", state="cancelled")["done"] == []
    assert len(populated_gateway.list_conversations(partner="waits", resent="false")) == len(waiting)


def test_prefix_with_too_many_matches_is_marked_partial(postgres):
    database = postgres.new_database()
    with Gateway(database=database) as gateway:
        postgres.sql("INSERT INTO waybill.search_terms SELECT 'po' || n, gen_random_uuid() "
                     "FROM generate_series(1, 2001) n", database)
        assert gateway.get("/v1/conversations", q="PO")["partial"]
        assert "partial" not in gateway.get("/v1/conversations", q="PO-1")
        assert "2000" in gateway.request("GET", "/v1/conversations.csv", q="PO").expect(400).json()["detail"]


def test_common_search_term_finds_old_conversation(postgres):
    database = postgres.new_database()
    with Gateway(database=database) as gateway:
        gateway.register("desk", "desk")
        sent = gateway.publish("desk", fileName="order.xml").expect(202).json()["conversation"]
        postgres.sql("INSERT INTO waybill.search_terms SELECT 'order.xml', ('f' || substr(md5(n::text), 2))::uuid "
                     "FROM generate_series(1, 5001) n", database)
        for query in ({}, {"state": "open"}, {"role": "private"}):
            assert [row["id"] for row in gateway.list_conversations(q="order.xml", **query)] == [sent]


def test_a_revision_is_restored_with_its_secrets_and_a_stale_change_is_refused(gateway):
    gateway.apply(make_config(make_agreement("acme", "globex", make_as2_send("http://127.0.0.1/as2"))))
    first = gateway.get("/v1/revisions/latest")
    gateway.request("PUT", "/v1/trading", {}, revision=1).expect(200)
    assert "revision 2" in gateway.request("PUT", "/v1/trading", {}, revision=1).expect(409).json()["detail"]
    gateway.request("PUT", "/v1/trading", first["trading"]).expect(422)
    assert gateway.request("POST", "/v1/revisions/1/restore").expect(200).json()["revision"] == 3
    assert gateway.get("/v1/revisions/latest")["trading"] == first["trading"]
    newest = gateway.get("/v1/revisions", limit=2)
    assert [row["changes"][0][0] for row in newest["revisions"]] == ["+", "-"] and newest["next"] == 2
    gateway.request("POST", "/v1/revisions/4/restore").expect(404)
