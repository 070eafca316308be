"""The console's counts, lists and actions, in Chromium."""

import pytest

from support import Gateway, Reply, Server, make_agreement, make_config, make_https_send, new_id, wait_until
from support.console import run_test_case
from support.edi import X12, make_order, make_parties, make_x12, post, publish


@pytest.fixture(scope="module")
def acme():
    with Server() as accepting, Server(default=Reply(503)) as unavailable, \
            Gateway(messaging={"max_attempts": 1}) as gateway:
        gateway.apply(make_config(
            make_agreement("acme", "x12", make_https_send(accepting.url, tls="off"), standard=X12), make_agreement(
                "acme", "batched", make_https_send(unavailable.url, tls="off", retry={"first": "5m"}), standard=X12,
                edi={"batch": {"count": 3, "every": "3650d"}}), **make_parties("acme", "x12", "batched")))
        gateway.register("notes", "notes")
        yield gateway


def publish_note(gateway, body=b"x", **fields):
    return gateway.publish("notes", body, **fields).expect(202).json()["conversation"]


def create_listener_with_parked_messages(gateway):
    name = new_id("listener")
    gateway.register(name, name)
    for _ in range(3):
        gateway.publish(name, b"x").expect(202)
        gateway.settle(name, "reject", gateway.pull(name), reason="invalid")
    assert gateway.get(f"/v1/listeners/{name}")["parked"] == 3
    return name


def receive_order(gateway):
    post(gateway, make_x12(make_order("PO-1"), sender="X12"), sender="x12")
    wait_until(lambda: gateway.list_conversations(partner="x12", operationID="00401/004010/997", state="completed"))


def test_every_count_opens_a_list_of_as_many_rows(postgres, start_server):
    database, partner_server = postgres.new_database(), start_server(default=Reply(503))
    with Gateway(database=database) as gateway:
        gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(partner_server.url, tls="off")),
                                  make_agreement("acme", "x12", make_https_send(start_server().url, tls="off"),
                                                 standard=X12), **make_parties("acme", "globex", "x12")))
        sent = [gateway.send(b"%d" % number, "globex") for number in range(3)]
        # As if they had been retried for a day.
        postgres.sql("UPDATE waybill.conversations SET created_at = created_at - interval '25h'; "
                     "UPDATE waybill.traffic SET at = at - interval '25h'", database)
        partner_server.default = Reply(400)
        for conversation in sent:
            gateway.wait_for_state(conversation, "failed")
        receive_order(gateway)
        wait_until(lambda: len(gateway.list_conversations(state="open")) == 1)
        run_test_case(gateway, "operations", "compareCountsWithLists", "Asia/Kolkata", failedCount=3,
                      tiles={"Failed": 3, "Outbound": 1, "Inbound": 2, "Open now": 1})


def test_generated_acknowledgment_is_shown_as_outbound(acme):
    receive_order(acme)
    run_test_case(acme, "operations", "showAcknowledgmentAsOutbound")


def test_search_lists_the_exact_match_first(acme):
    publish_note(acme, transactionID="exact", fileName="PO-4711.xml")
    publish_note(acme, transactionID="longer", fileName="47110.xml")
    run_test_case(acme, "operations", "searchByNumber", expected=["exact", "longer"])


def test_payloads_are_shown_in_their_encoding(acme):
    declared = '<?xml version="1.0" encoding="ISO-8859-15"?>'
    cases = [("Müller".encode("latin-1"), {}, "Müller"), ("Müller €".encode("utf-16"), {}, "Müller €"),
             ("Müller".encode("utf-16-be"), {}, "Müller"),
             ("Łódź".encode("iso-8859-2"), {"contentType": "text/plain; charset=ISO-8859-2"}, "Łódź"),
             (f"{declared}<a>€</a>".encode("iso-8859-15"), {}, f"{declared}\n<a>€</a>"),
             (b"[urgent] ship 2, not 3", {}, "[urgent] ship 2, not 3")]
    run_test_case(acme, "operations", "showPayloads",
                  payloads=[(publish_note(acme, body, **fields), text) for body, fields, text in cases])


def test_a_double_click_replays_one_message(acme):
    name = create_listener_with_parked_messages(acme)
    run_test_case(acme, "operations", "doubleClickReplay", listener=name)
    assert acme.get(f"/v1/listeners/{name}")["parked"] == 2


def test_discarding_backlog_keeps_parked_messages(acme):
    name = create_listener_with_parked_messages(acme)
    acme.publish(name, b"x").expect(202)
    run_test_case(acme, "operations", "giveUpBacklog", listener=name)
    assert acme.get(f"/v1/listeners/{name}")["parked"] == 0


def test_a_double_click_resends_once(acme):
    conversation = publish_note(acme, transactionID="resent-once")
    acme.request("POST", f"/v1/conversations/{conversation}/cancel").expect(200)
    run_test_case(acme, "operations", "doubleClickResend", conversation=conversation)
    assert len(acme.list_conversations(transactionID="resent-once")) == 2


def open_batch(gateway):
    requests = [publish(gateway, make_order(new_id()), "batched") for _ in range(3)]
    wait_until(lambda: all("parent" in gateway.get_conversation(request) for request in requests))
    return [row["id"] for row in gateway.list_conversations(partner="batched", state="open")]


def test_cancel_all_counts_a_batch_and_its_requests(acme):
    open_batch(acme)
    run_test_case(acme, "operations", "cancelBatch")
    assert acme.list_conversations(partner="batched", state="open") == []


def test_cancel_all_reports_each_request_of_a_batch_once_across_pages(acme):
    expected, cancelled_ids, cursor = open_batch(acme), [], ""
    while cursor is not None:
        page = acme.request("POST", "/v1/conversations/cancel", partner="batched", state="open", limit=2,
                            after=cursor).expect(200).json()
        assert page["skipped"] == []
        cancelled_ids, cursor = cancelled_ids + page["done"], page["next"]
    assert sorted(cancelled_ids) == sorted(expected) and len(cancelled_ids) == 4


def test_a_rollback_from_the_second_page_checks_for_conflicts(gateway):
    for count in range(1, 23):
        gateway.request("PUT", "/v1/trading", {"partners": {f"p{n}": {} for n in range(count)}}).expect(200)
    run_test_case(gateway, "operations", "rollBackFromSecondPage")


def test_a_restored_gateway_is_resumed_from_its_banner(gateway, tmp_path):
    gateway.cli("backup", tmp_path / "backup.tar")
    restored = Gateway()
    restored.cli("restore", tmp_path / "backup.tar")
    with restored:
        run_test_case(restored, "operations", "resumeRestoredGateway")
        assert restored.get("/v1/node")["suspended"] is False
