"""The directory bridge, and bridge-independent behavior that needs testing only once."""

import json
import os

import pytest
from support import Gateway, Reply, new_id, wait_until
from support.bridge_contract import BridgeContract, BridgedGateway, acme  # noqa: F401
from support.brokers import DirectoryBus


@pytest.fixture(scope="module")
def bus():
    with DirectoryBus() as instance:
        yield instance


def make_outbox(bus):
    directory = bus.path / "outbox/EZComm/globex"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


class TestDirectory(BridgeContract):
    def test_partially_written_files_are_ignored(self, acme, bus):  # noqa: F811
        directory = make_outbox(bus)
        (directory / "later.xml.part").write_bytes(b"later")
        with (directory / "slow.xml").open("wb", buffering=0) as slow:
            slow.write(b"first half, ")
            (directory / "whole é.xml").write_bytes(b"whole")
            bus.wait("INITIATOR.RESPONSE", closure="whole é.xml")
            assert sorted(path.name for path in directory.iterdir()) == ["later.xml.part", "slow.xml"]
            slow.write(b"second half")
        (directory / "later.xml.part").rename(directory / "later.xml")
        for name, body in {"slow.xml": b"first half, second half", "later.xml": b"later"}.items():
            assert acme.list_sent_bodies(bus.wait("INITIATOR.RESPONSE", closure=name).fields["transactionID"]) == [body]
        assert (bus.path / "outcomes/EZComm/globex/slow.xml.INITIATOR.RESPONSE.json").exists()

    def test_a_name_can_be_used_again_and_nothing_is_overwritten(self, acme, bus):  # noqa: F811
        for count in (1, 2):
            (make_outbox(bus) / "daily.csv").write_bytes(b"the same")
            wait_until(lambda: len(bus.all("INITIATOR.RESPONSE", closure="daily.csv", statusCode="200")) == count)
        files = {}
        for n, name in enumerate(["po.xml", "po.xml", "../../po.xml", ".profile", "x.tmp", "n" * 250]):
            acme.post_as_partner(str(n).encode(), order := new_id(), fileName=name)
            files[bus.path / bus.wait("RESPONDER.REQUEST", transactionID=order).fields["file"]] = str(n)
        assert len(files) == 6 and {path: path.read_text() for path in files} == files
        assert {path.parent for path in files} == {bus.path / "inbox/EZComm/globex"}
        assert {"po.xml", "_.profile", "x.tmp_"} <= {path.name for path in files}

    def test_symlinks_and_invalid_files_are_rejected(self, acme, bus):  # noqa: F811
        (make_outbox(bus) / "link").symlink_to(acme.directory / "waybill.yaml")
        os.mkfifo(make_outbox(bus) / "pipe")
        (bus.path / "outbox/stray").write_bytes(b"stray")
        (make_outbox(bus) / "odd.fields.json").write_bytes(b"{")
        (make_outbox(bus) / "odd").write_bytes(b"odd")
        for name, expected_error in {"link": "link", "pipe": "regular", "stray": "belongs", "odd": "JSON"}.items():
            assert expected_error in bus.wait("ERROR", closure=name).fields["statusMsg"]
        wait_until((bus.path / "refused/outbox/stray").exists)

    def test_payload_references_are_limited_to_uploads_and_input_directories(self, acme, bus):  # noqa: F811
        (acme.directory / "input/link").symlink_to(acme.directory / "waybill.yaml")
        (acme.directory / "input2").write_text("beside the directory")
        other = acme.get_conversation(acme.send(b"for another", "globex"))["request"]["payloadUrl"]
        names = ("../waybill.yaml", "link", str(acme.directory / "input2"), "missing", ".")
        cases = {new_id(): ({"inputFile": name}, "726") for name in names}
        cases[new_id()] = {"payloadUrl": other}, "704"
        for order, (reference, _) in cases.items():
            bus.send("INITIATOR.REQUEST", b"", toTp="globex", transactionID=order, **reference)
        for order, (_, code) in cases.items():
            assert bus.wait("INITIATOR.RESPONSE", transactionID=order).fields["statusCode"] == code
            assert acme.list_sent_bodies(order) == []


def test_full_backlog_defers_messages_without_rejecting():
    with DirectoryBus() as bus:
        gateway = BridgedGateway(bus, format="xml")
        gateway.configure(messaging={"high_watermark": 2, "low_watermark": 1})
        with gateway:
            gateway.partner.default = Reply(503)
            wait_until(lambda: gateway.publish(gateway.make_subject("INITIATOR.REQUEST"), toTp="globex").status == 429)
            (make_outbox(bus) / "held.xml").write_bytes(b"<order><DATA>held</DATA></order>")
            (bus.path / "outbox/later").touch()
            bus.wait("ERROR", closure="later")
            assert [path.name for path in bus.path.glob(".taken/**/*.xml")] == ["held.xml"]
            gateway.restart().partner.default = Reply(200)
            response = bus.wait("INITIATOR.RESPONSE", closure="held.xml")
            assert gateway.list_sent_bodies(response.fields["transactionID"]) == [b"held"]


def test_all_settings_errors_are_reported():
    gateway = Gateway(bridges=[
        {"kind": "nats", "url": "nats://erp:hunter2@127.0.0.1"},
        {"kind": "nats", "url": "nats://bus.example", "payload_field": "BODY"},
        {"kind": "jms", "url": "amqp://localhost/vhost",
         "destinations": [{"suffix": "INITIATOR.REQUEST", "topic": "ORDERS"}]},
        {"kind": "directory", "url": "exchange"}])
    problems = gateway.cli("check", "waybill.yaml", check=False).stderr
    gateway.close()
    for expected_error in ("holds credentials", "another bridge", "in the clear to", "raw format", "no path",
                           "a topic would lose", "outbox and inbox", json.dumps("url")):
        assert expected_error in problems
    assert "hunter2" not in problems
