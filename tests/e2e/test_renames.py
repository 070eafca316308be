"""`renamed_from` carries the state of a partner or host over to its new name."""

import json

import pytest

from support import (Reply, fetch, make_agreement, make_as2_send, make_config, make_https_send, make_partner, new_id,
                     wait_until)
from support.edi import make_order, make_x12, make_x12_set, post, publish
from support.file_servers import Vsftpd
from support.nodes import Nodes
from support.party_changes import X12Partner, reset_configuration


@pytest.fixture
def globex(gateway, start_server):
    """Configured under its original name, in place of what earlier tests left."""
    party = X12Partner(start_server())
    reset_configuration(gateway)
    gateway.apply(party.build_config())
    gateway.inbox.pull()
    return party


def get_rejection(gateway, config, *options):
    revision = gateway.get("/v1/node")["revision"]
    result = gateway.apply(config, *options, check=False)
    assert result.returncode != 0 and gateway.get("/v1/node")["revision"] == revision
    return result.stderr


@pytest.mark.parametrize("side", ["partner", "host"])
def test_rename_keeps_queue_counters_references_and_history(gateway, globex, side):
    old_name, old_host = globex.original_name, globex.original_host
    name, host_name = (new_id("renamed"), old_host) if side == "partner" else (old_name, new_id("renamed"))
    parties = {"sender": globex.x12_id, "receiver": globex.host_x12_id}
    first, interchange_number, group_number = globex.send_order(gateway, transactionID="PO-FIRST-" + old_name)
    inbound = make_x12(make_order("PO-IN"), **parties)
    transfer_id = post(gateway, inbound, old_name)
    gateway.inbox.wait("RESPONDER.REQUEST", fromTp=old_name)
    wait_until(lambda: len(globex.server.requests) == 2, "our 997")
    gateway.apply(globex.build_config(paused=True))
    queued = publish(gateway, make_order("PO-QUEUED"), old_name)

    assert "renamed_from" in get_rejection(gateway, globex.build_config(name, host_name))
    assert "renamed_from" in get_rejection(gateway, globex.build_config(name, host_name), "--force", "--discard")
    key = {"renamed_from": old_name} if side == "partner" else {"host_settings": {"renamed_from": old_host}}
    gateway.apply(globex.build_config(name, host_name, **key))
    gateway.apply(globex.build_config(name, host_name))

    response = gateway.inbox.wait("INITIATOR.RESPONSE", conversation=queued["conversation"]).fields
    assert (response["statusCode"], response["toTp"], response["fromTp"]) == ("200", name, host_name)
    assert old_name == name or old_name not in response["statusMsg"]
    assert globex.get_control_numbers("PO-QUEUED")[0] == interchange_number + 2
    assert globex.send_order(gateway, name)[1] == interchange_number + 3

    acknowledgment = make_x12_set("997", 1, f"AK1*PO*{group_number}", "AK9*A*1*1*1")
    post(gateway, make_x12(acknowledgment, code="FA", **parties), old_name)
    completed = gateway.wait_for_state(first, "completed")
    assert (completed["partner"], completed["host"]) == (name, host_name)

    assert publish(gateway, make_order("PO-QUEUED"), name, status=200,
                   transactionID=queued["transactionID"])["duplicate"]
    post(gateway, inbound, old_name, transID=transfer_id)
    assert len(gateway.list_conversations(transactionID=transfer_id, partner=name)) == len(
        gateway.list_conversations(transactionID=transfer_id))
    repeated_id = post(gateway, inbound, old_name)
    wait_until(lambda: gateway.list_conversations(transactionID=repeated_id)[0]["state"] != "pending")
    received = [m.fields for m in gateway.inbox.all("RESPONDER.REQUEST") if m.fields["fromTp"] in (name, old_name)]
    assert [fields["duplicate"] for fields in received].count("false") == 1

    history = gateway.list_conversations(partner=name)
    assert first["conversation"] in [row["id"] for row in history] and {row["partner"] for row in history} == {name}
    gateway.cli("audit", "verify")


def test_rename_does_not_redeliver_polled_files(gateway, globex):
    with Vsftpd(tls="off") as ftp:
        directory = ftp.create_directory()

        def build_config(name, **settings):
            entry = make_agreement("acme", name, receive=[ftp.make_poll_config(directory)])
            return make_config(entry, partners={name: settings or {"paused": False}})

        gateway.apply({}, "--discard")
        gateway.apply(build_config("polled"))
        (directory / "first.xml").write_bytes(b"<first/>")
        gateway.inbox.wait("RESPONDER.REQUEST", fileName="first.xml")
        assert "renamed_from: polled" in get_rejection(gateway, build_config("polled-corp"))
        gateway.apply(build_config("polled-corp", renamed_from="polled"))
        (directory / "second.xml").write_bytes(b"<second/>")
        gateway.inbox.wait("RESPONDER.REQUEST", fileName="second.xml", fromTp="polled-corp")
        assert len(gateway.inbox.all("RESPONDER.REQUEST", fileName="first.xml")) == 1
        gateway.apply({}, "--discard")


def test_state_survives_chain_restart_name_reuse_and_rollback(gateway, globex, start_server):
    first_name, second_name, third_name = globex.original_name, new_id("second"), new_id("third")
    original_revision = gateway.get("/v1/node")["revision"]
    assert globex.send_order(gateway)[1] == 1
    gateway.apply(globex.build_config(second_name, renamed_from=first_name))
    assert globex.send_order(gateway, second_name)[1] == 2
    assert "renamed_from: " + second_name in get_rejection(gateway, globex.build_config())

    other = X12Partner(start_server())
    other.original_host, other.host_x12_id = globex.original_host, globex.host_x12_id
    config, other_config = globex.build_config(third_name, renamed_from=second_name), other.build_config(first_name)
    config["partners"].update(other_config["partners"])
    config["agreements"] += other_config["agreements"]
    gateway.apply(config)
    gateway.restart()
    assert globex.send_order(gateway, third_name)[1] == 3
    other_request, other_number, _ = other.send_order(gateway, first_name)
    assert other_number == 1
    assert [row["id"] for row in gateway.list_conversations(partner=first_name)] == [other_request["conversation"]]
    assert len(gateway.list_conversations(partner=third_name)) == 3

    rollback = f"/v1/revisions/{original_revision}/restore"
    assert gateway.request("POST", rollback).json()["statusCode"] == 720
    gateway.request("POST", rollback, discard="true").expect(200)
    assert gateway.get_conversation(other_request)["state"] == "failed"
    assert globex.send_order(gateway)[1] == 4
    assert len(gateway.list_conversations(partner=first_name, state="awaiting-acknowledgment")) == 4
    gateway.cli("audit", "verify")


def test_asynchronous_reply_reaches_request_sent_under_old_name(gateway, globex):
    operation = "Orders/1.0/Quote"

    def build_config(name, **settings):
        entry = make_agreement("acme", name, make_https_send(globex.server.url, tls="off"),
                               operations={operation: {"type": "async", "timeout": "1h"}})
        return make_config(entry, partners={name: make_partner("quoting", **settings)})

    gateway.apply({}, "--discard")
    gateway.apply(build_config("quoting"))
    request = gateway.send(b"<quote/>", "quoting", operationID=operation)
    gateway.wait_for_state(request, "awaiting-response")
    gateway.apply(build_config("quoting-corp", renamed_from="quoting"))
    post(gateway, b"<price/>", "quoting", fromTp="quoting", operationID=operation, inReplyTo=request["transactionID"])
    response = gateway.inbox.wait("INITIATOR.RESPONSE", request["transactionID"], toTp="quoting-corp")
    assert response.payload == b"<price/>"


def test_awaited_mdn_content_window_and_evidence_follow_a_rename(pair, start_server):
    acme, relay = pair.acme, start_server()
    acme.inbox.pull()
    config = make_config(make_agreement("acme", "globex", make_as2_send(relay.url, tls="off", receipt="async")))
    acme.apply(config)
    request = acme.send(b"<order/>", "globex")
    acme.wait_for_state(request, "awaiting-receipt")
    pair.globex.wait_for_state(pair.globex.send(b"<invoice/>", "acme"), "completed")

    config["partners"] = {"globex-corp": {**config["partners"]["globex"], "renamed_from": "globex"}}
    config["agreements"][0]["partner"] = "globex-corp"
    acme.apply(config)
    fetch("POST", pair.globex.as2_url, relay.requests[0].body, dict(relay.requests[0].headers)).expect(200)
    acme.wait_for_state(request, "completed")
    pair.globex.send(b"<invoice/>", "acme")
    assert acme.inbox.wait("RESPONDER.REQUEST", fromTp="globex-corp").fields["duplicate"] == "true"
    acme.cli("evidence", "export", request["conversation"], "-o", "evidence.tar")
    assert "globex-corp" in acme.cli("evidence", "verify", "evidence.tar").stdout


def test_every_node_uses_the_new_name(postgres, start_server):
    party = X12Partner(start_server())
    with Nodes(postgres) as nodes:
        first, second = nodes.start()
        first.apply(party.build_config())
        assert party.send_order(second)[1] == 1
        first.apply(party.build_config("renamed", renamed_from=party.original_name))
        assert party.send_order(second, "renamed")[1] == 2
        assert len(second.list_conversations(partner="renamed")) == 2


@pytest.mark.parametrize("state", ["pending", "awaiting-acknowledgment"])
@pytest.mark.parametrize("removed", ["agreements", "partners", "hosts"])
def test_removal_with_open_work_needs_discard_and_reports_outcome(gateway, globex, state, removed):
    if state == "pending":
        globex.server.default = Reply(503)
    request = publish(gateway, make_order("PO-OPEN"), globex.original_name)
    globex.server.wait()
    gateway.wait_for_state(request, state)
    config = {**globex.build_config(), "agreements": [], removed: None}

    assert "1 unfinished conversation" in get_rejection(gateway, config)
    dry_run = json.loads(gateway.apply(config, "--dry-run", "--json").stdout)
    assert "--discard" in dry_run["warnings"][0]
    assert gateway.get_conversation(request)["state"] == state

    gateway.apply(config, "--discard")
    suffix, status = ("INITIATOR.RESPONSE", "716") if state == "pending" else ("ERROR", "660")
    assert gateway.inbox.wait(suffix, conversation=request["conversation"]).fields["statusCode"] == status
    assert len(gateway.inbox.all("INITIATOR.RESPONSE", conversation=request["conversation"])) == 1
    assert f'partner="{globex.original_name}"' not in gateway.request("GET", "/metrics").text


def test_removal_keeps_inbound_documents_in_the_backlog(gateway, globex):
    gateway.apply({}, "--discard")
    gateway.apply(make_config(make_agreement("acme", "leaving")))
    transfer_id = post(gateway, b"<invoice/>", "leaving")
    gateway.apply({}, "--discard")
    assert gateway.inbox.wait("RESPONDER.REQUEST", transfer_id).payload == b"<invoice/>"
