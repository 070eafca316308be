"""A restored gateway neither sends nor polls until `waybill resume`, and reuses no control number."""

import contextlib
import time

from support import Gateway, make_agreement, make_https_send, wait_until
from support.edi import make_order, publish
from support.file_servers import Vsftpd
from support.nodes import Nodes
from support.party_changes import X12Partner


def test_restored_cluster_is_suspended_until_resumed(postgres, start_server):
    party, ezcomm_server = X12Partner(start_server()), start_server()
    with Vsftpd(tls="off") as ftp, Nodes(postgres) as nodes, Gateway(database=postgres.new_database()) as original:
        directory = ftp.create_directory()
        config = party.build_config()
        config["agreements"].append(make_agreement(party.original_host, party.original_name, make_https_send(
            ezcomm_server.url, tls="off"), receive=[ftp.make_poll_config(directory)]))
        original.apply(config)
        original.inbox.pull()
        _, first_number, _ = party.send_order(original)
        original.cli("backup", "backup.tar")
        party.send_order(original)
        assert original.get("/v1/node").get("suspended") is not True
        original.stop()
        (directory / "order.xml").write_bytes(b"<order/>")
        login_count = ftp.login_count

        first, second = nodes.new(), nodes.new()
        first.cli("restore", original.directory / "backup.tar")
        first.start()
        second.start()
        pending = first.send(b"<pending/>", party.original_name)
        enveloped = publish(second, make_order("PO-RESTORED"), party.original_name)
        first.restart()
        time.sleep(1)
        assert (ezcomm_server.requests, len(party.server.requests), ftp.login_count) == ([], 2, login_count)
        for node in (first, second):
            assert node.get("/v1/node")["suspended"] and "waybill resume" in node.log

        assert "Resumed" in first.cli("resume").stdout
        wait_until(lambda: not second.get("/v1/node")["suspended"], "the other node to resume")
        first.stop()
        second.wait_for_state(pending, "completed")
        second.wait_for_state(enveloped, "awaiting-acknowledgment")
        second.inbox.wait("RESPONDER.REQUEST", fileName="order.xml")
        interchange_number, group_number = party.get_control_numbers("PO-RESTORED")
        assert min(interchange_number, group_number) > first_number + 100_000
        assert party.send_order(second)[1:] == (interchange_number + 1, group_number + 1)
        assert "not suspended" in first.start().cli("resume").stdout


def test_counter_unused_before_the_backup_skips_further_with_each_restore(postgres, start_server):
    party = X12Partner(start_server())
    with Gateway(database=postgres.new_database()) as original:
        config = party.build_config()
        config["agreements"][0]["edi"] = {"first_control_number": 700_000}
        original.apply(config)
        original.cli("backup", "backup.tar")
        numbers = [party.send_order(original)[1]]
        for _ in range(2):
            time.sleep(1)
            with contextlib.closing(Gateway(database=postgres.new_database())) as restored:
                restored.cli("restore", original.directory / "backup.tar")
                restored.start().cli("resume", check=False)
                numbers.append(party.send_order(restored)[1])
    assert numbers[0] == 700_000 and numbers[1] > 800_000 and numbers[2] > numbers[1]
