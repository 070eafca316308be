"""Search finds the numbers inside values and ranks its matches. Bulk actions and counts follow the list."""

import json
import random

import pytest

from support import ROOT, Gateway, Reply, Server, make_agreement, make_config, make_https_send, wait_until
from support.edi import X12, make_order, make_parties, publish
from support.schemas import get_migration_digests


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.new_database()


@pytest.fixture(scope="module")
def acme(database):
    with Server(default=Reply(400)) as rejecting, Gateway(database=database) as gateway:
        send = make_https_send(rejecting.url, tls="off")
        gateway.apply(make_config(make_agreement("acme", "globex", send), make_agreement(
            "acme", "globex", send, standard=X12), **make_parties("acme", "globex")))
        gateway.register("notes", "notes")
        yield gateway


def publish_note(gateway, **fields):
    return gateway.publish("notes", b"x", **fields).expect(202).json()["conversation"]


def search_ids(gateway, text, **query):
    page = gateway.get("/v1/conversations", q=text, **query)
    rest = search_ids(gateway, text, **{**query, "after": page["next"]}) if page["next"] else []
    return [row["id"] for row in page["conversations"]] + rest


@pytest.mark.parametrize("field, value, text", [
    ("fileName", "PO-4711", "4711"), ("fileName", "PO-4712.xml", "4712"), ("fileName", "a_PO-4713_2027.xml", "po 4713"),
    ("fileName", "20270102_4714.edi", "4714"), ("transactionID", "DE/PO-4715-B", "4715"),
    ("transactionID", "PO4716", "4716")])
def test_number_search_matches_containing_value(acme, field, value, text):
    expected = publish_note(acme, **{field: value})
    assert search_ids(acme, text) == [expected]


def test_a_number_finds_a_business_key_from_the_command_line(acme):
    sent = publish(acme, make_order("PO-5811"))
    acme.wait_for_state(sent, "failed")
    rows = json.loads(acme.cli("audit", "list", "--search", "5811", "--json").stdout)["conversations"]
    assert [row["id"] for row in rows] == [sent["conversation"]]


def test_better_matches_come_first_on_every_page_size(acme):
    ranks = {"6900": 0, "PO-6900": 1, "PO-6900.xml": 1, "6900.xml": 1, "69001": 2, "PO-69002.xml": 2}
    generator = random.Random(4130)
    rows = [(ranks[name], publish_note(acme, fileName=name)) for name in generator.choices(list(ranks), k=20)]
    expected = [conversation for rank in range(3) for other, conversation in reversed(rows) if other == rank]
    for limit in (1, 3, 100):
        for query in ({}, {"state": "open"}, {"role": "private"}):
            assert search_ids(acme, "6900", limit=limit, **query) == expected


def test_a_search_for_separators_matches_nothing(acme):
    publish_note(acme)
    assert search_ids(acme, "-") == []


def test_a_bulk_resend_sends_no_row_that_its_filter_does_not_list(acme):
    resent, other = [acme.wait_for_state(acme.send(b"x", "globex", fileName="bulk"), "failed")["id"] for _ in range(2)]
    acme.wait_for_state(acme.request("POST", f"/v1/conversations/{resent}/resend").expect(202).json(), "failed")
    query = {"q": "bulk", "state": "failed", "resent": "true"}
    assert [row["id"] for row in acme.list_conversations(**query)] == [resent]
    result = acme.request("POST", "/v1/conversations/resend", **query).expect(200).json()
    assert result["done"] == [] and [row["id"] for row in result["skipped"]] == [resent]
    assert len(acme.list_conversations(q="bulk")) == 3 and other in search_ids(acme, "bulk", resent="false")


def test_counts_follow_conversations_that_recover_or_are_removed(acme, postgres, database):
    recovered, removed = [acme.wait_for_state(acme.send(b"x", "globex", fileName="PO-7311.xml"), "failed")["id"]
                          for _ in range(2)]
    wait_until(lambda: not acme.list_conversations(state="pending"))
    postgres.sql(f"SET search_path = waybill; UPDATE conversations SET state = 'completed' WHERE id = '{recovered}'; "
                 f"DELETE FROM conversations WHERE id = '{removed}'", database)
    bars = acme.get("/v1/overview")["traffic"]
    assert sum(bar["failed"] for bar in bars) == len(acme.list_conversations(state="failed"))
    assert sum(bar["initiator"] for bar in bars) == len(acme.list_conversations(role="initiator"))
    assert postgres.sql(f"SELECT count(*) FROM waybill.search_terms WHERE conversation = '{removed}'", database) == "0"


def test_conversations_stored_under_schema_6_are_found_and_counted(postgres):
    database, conversation = postgres.new_database(), "01a30000-0000-7000-8000-000000000001"
    with postgres.session(database) as run_sql:
        run_sql("CREATE SCHEMA waybill; SET search_path = waybill; "
                "CREATE TABLE migrations (number integer PRIMARY KEY, applied_at timestamptz); "
                "INSERT INTO migrations SELECT generate_series(1, 6)")
        for name in list(get_migration_digests())[:6]:
            run_sql((ROOT / "db/migrations" / name).read_text())
        detail = json.dumps({"request": {"document": {"fileName": "PO-4711.xml"}}})
        run_sql("INSERT INTO conversations (id, role, state, standard, host, partner, operation, transaction_id, "
                f"created_at, updated_at, detail) VALUES ('{conversation}', 'initiator', 'failed', 'EDI-X12', 'acme', "
                f"'globex', '', 'T', now() - interval '25h', now(), '{detail}'); "
                f"INSERT INTO business_keys VALUES ('INV-815', 'invoice', '{conversation}')")
    with Gateway(database=database) as gateway:
        assert search_ids(gateway, "4711") == search_ids(gateway, "815") == [conversation]
        assert gateway.get("/v1/overview")["failed"] == 1
