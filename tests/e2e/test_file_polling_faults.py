"""A poll delivers each complete file once, regardless of the server's metadata support and side effects."""

import json
import os
import time

import pytest

from support import file_fixtures, wait_until
from support.faulty_servers import make_listing_override
from support.file_fixtures import NOT_IMPLEMENTED, read_files, wait_for_polls, write_atomically
from support.file_servers import Vsftpd

partner, ftp, sshd, sftp = file_fixtures.partner, file_fixtures.ftp, file_fixtures.sshd, file_fixtures.sftp

NO_STAT = {"SIZE": NOT_IMPLEMENTED, "MDTM": NOT_IMPLEMENTED}
NO_FILES = "550 No files found."
X12 = (b"ISA*00*          *00*          *ZZ*GLOBEX         *ZZ*ACME           *270102*1200*U*00401*000000001*0*P*>~"
       b"GS*PO*GLOBEX*ACME*20270102*1200*1*X*004010~ST*850*0001~BEG*00*SA*PO-1**20270102~SE*3*0001~GE*1*1~"
       b"IEA*1*000000001~")
EDIFACT = b"UNB+UNOC:3+GLOBEX+ACME+270102:1200+1'UNH+1+ORDERS:D:96A:UN'BGM+220+PO-1'UNT+3+1'UNZ+1+1'"
XML = b'<?xml version="1.0"?>\n<order><line number="1">bolts</line></order>\n'


def append_bytes(path, content):
    with path.open("ab") as file:
        file.write(content)


def run_partner_test(partner):
    return json.loads(partner.gateway.cli("partner", "test", partner.partner, "--json", check=False).stdout)


@pytest.mark.parametrize("after", ["leave", "delete"])
@pytest.mark.parametrize("overrides", [{}, NO_STAT], ids=["stat", "no-stat"])
def test_ftp_file_deleted_on_read_is_delivered(partner, ftp, overrides, after):
    ftp.overrides.update(overrides)
    ftp.after_read = os.unlink
    directory = ftp.create_directory()
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, after=after)])
    for count in (1, 2):
        write_atomically(directory / "po.txt", b"order", time.time() - 600 * count)
        assert partner.wait_for_files(count) == [("po.txt", b"order")] * count
    assert partner.list_errors() == []


def test_sftp_file_deleted_on_close_is_delivered(partner, sftp):
    sftp.set_faults(delete_on_close=True)
    directory = sftp.create_directory()
    write_atomically(directory / "po.txt", b"order")
    partner.apply_agreement(receive=[sftp.make_poll_config(directory, after="delete", steady_for="1s")])
    assert partner.wait_for_files(1) == [("po.txt", b"order")] and partner.list_errors() == []


def test_queued_files_of_one_name_are_all_delivered(partner, ftp):
    queue = [b"second order"]
    ftp.after_read = lambda path: write_atomically(path, queue.pop()) if queue else path.unlink()
    directory = ftp.create_directory()
    write_atomically(directory / "po.txt", b"first")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory)])
    assert partner.wait_for_files(2) == [("po.txt", b"first"), ("po.txt", b"second order")]


def test_incomplete_file_deleted_on_read_is_stored_with_error(partner, ftp):
    ftp.after_read = os.unlink
    directory = ftp.create_directory()
    write_atomically(directory / "po.xml", XML[:40])
    partner.apply_agreement(receive=[ftp.make_poll_config(directory)])
    error = partner.wait_for_error("is stored here")
    assert error["statusCode"] == "719" and partner.wait_for_files() == []
    assert partner.gateway.get_conversation(error["conversation"])["request"]["size"] == 40


@pytest.mark.parametrize("overrides", [{"MDTM": NOT_IMPLEMENTED}, NO_STAT], ids=["no-mdtm", "no-stat"])
def test_later_identical_file_is_delivered_without_mdtm(partner, ftp, overrides):
    ftp.overrides.update(overrides)
    directory = ftp.create_directory()
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, after="delete")])
    for count in (1, 2, 3):
        write_atomically(directory / "po.txt", b"order")
        assert partner.wait_for_files(count) == [("po.txt", b"order")] * count
        wait_until(lambda: not read_files(directory), "the delete")
        wait_for_polls(ftp, 2)


def test_undeletable_file_is_delivered_once_without_mdtm(partner, ftp):
    ftp.overrides.update(MDTM=NOT_IMPLEMENTED, DELE="550 Permission denied.")
    directory = ftp.create_directory()
    write_atomically(directory / "po.txt", b"order")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, after="delete")])
    partner.wait_for_error("deleting")
    partner.gateway.restart()
    wait_for_polls(ftp)
    assert partner.wait_for_files(1) == [("po.txt", b"order")]


def test_file_rewritten_after_its_download_is_not_deleted_without_mdtm(partner, ftp):
    rewrites = [b"two"]
    ftp.overrides["MDTM"] = NOT_IMPLEMENTED
    ftp.after_read = lambda path: rewrites and path.write_bytes(rewrites.pop())
    directory = ftp.create_directory()
    write_atomically(directory / "po.txt", b"one")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, after="delete")])
    assert partner.wait_for_files(2) == [("po.txt", b"one"), ("po.txt", b"two")]


@pytest.mark.parametrize("overrides", [{}, {"MDTM": NOT_IMPLEMENTED}, NO_STAT], ids=["stat", "no-mdtm", "no-stat"])
@pytest.mark.parametrize("prefix", ["", "data file ", "-rw-r--r-- 1 ftp ftp 0 Jan 01 00:00 "],
                         ids=["names", "custom", "constant"])
def test_rewrite_in_place_is_noticed_in_any_listing_format(partner, ftp, overrides, prefix):
    ftp.overrides.update(overrides, LIST=make_listing_override(lambda path: prefix + path.name))
    directory, contents = ftp.create_directory(), [b"one", b"two", b"one"]
    partner.apply_agreement(receive=[ftp.make_poll_config(directory)])
    for count, content in enumerate(contents, 1):
        write_atomically(directory / "po.txt", content, time.time() - (10 - count) * 86400)
        assert [message.payload for message in partner.wait_for_messages(count)] == contents[:count]
        wait_for_polls(ftp, 2)


@pytest.mark.parametrize("overrides", [
    {"NLST": make_listing_override(lambda path: f"/{path.parent.name}/{path.name}")},
    {"NLST": make_listing_override(lambda path: f"\\{path.parent.name}\\{path.name}")},
    {"NLST": NO_FILES}, {"NLST": "450 No files found."}, {"NLST": NOT_IMPLEMENTED}, {"LIST": NOT_IMPLEMENTED},
    {"NLST": NO_FILES, "LIST": make_listing_override(lambda path: f"01-08-27  12:00PM   5 {path.name}")},
    {"NLST": NO_FILES, "LIST": make_listing_override(lambda path: f"{path.name} is a file")},
    {"SIZE": "550 SIZE not allowed."},
], ids=["paths", "backslashes", "550", "450", "no-nlst", "no-list", "dos", "mlsd", "size-denied"])
def test_listed_file_is_seen_by_poll_and_partner_test(partner, ftp, overrides):
    ftp.overrides.update(overrides)
    directory = ftp.create_directory()
    write_atomically(directory / "my po.txt", b"order")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory)])
    assert '1 of 1 files, such as "my po.txt"' in run_partner_test(partner)["steps"][-1]["detail"]
    assert partner.wait_for_files(1) == [("my po.txt", b"order")]


@pytest.mark.parametrize("overrides", [
    {"LIST": "450 Directory busy.", "NLST": "450 Directory busy."},
    {"LIST": make_listing_override(lambda path: f"{path.name} is a file"), "NLST": NO_FILES, "MLSD": NOT_IMPLEMENTED},
], ids=["rejected", "unparsed"])
def test_unknown_listing_fails_poll_and_partner_test(partner, ftp, overrides):
    ftp.overrides.update(overrides)
    directory = ftp.create_directory()
    write_atomically(directory / "po.txt", b"order")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory)])
    assert not run_partner_test(partner)["ok"]
    assert partner.wait_for_error("listing the directory refused")["statusCode"] == "601"


def test_archived_file_is_not_overwritten_without_stat(partner):
    with Vsftpd("off", cmds_denied="SIZE,MDTM") as server:
        directory = server.create_directory()
        partner.apply_agreement(receive=[server.make_poll_config(directory, after="move", move_to="done")])
        for content in (b"one", b"two"):
            write_atomically(directory / "po.txt", content)
            wait_until(lambda: not read_files(directory), "the move")
        archived = read_files(directory / "done")
        assert archived["po.txt"] == b"one" and sorted(archived.values()) == [b"one", b"two"]


def test_default_steady_time_outlasts_a_stall(partner, ftp):
    directory = ftp.create_directory()
    (directory / "po.txt").write_bytes(b"half")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, steady_for=None, every="1s")])
    wait_for_polls(ftp, 8)
    assert ftp.command_counts["RETR"] == 0


@pytest.mark.parametrize("server_fixture", ["ftp", "sftp"])
def test_visibly_incomplete_files_are_awaited(partner, request, server_fixture):
    server = request.getfixturevalue(server_fixture)
    files = {"a.x12": (X12, 150), "b.x12": (X12, 40), "c.edi": (EDIFACT, 60), "d.xml": (XML, 50), "e.xml": (XML, 0)}
    directory = server.create_directory()
    for name, (content, length) in files.items():
        (directory / name).write_bytes(content[:length])
    (directory / "z.txt").write_bytes(b"last")
    partner.apply_agreement(
        receive=[server.make_poll_config(directory, steady_for="1s", after="delete", connections=1)])
    assert partner.wait_for_files(1) == [("z.txt", b"last")]
    for name, (content, length) in files.items():
        append_bytes(directory / name, content[length:])
    assert partner.wait_for_files(6)[:5] == [(name, content) for name, (content, _) in files.items()]
    assert partner.list_errors() == []


def test_file_that_stays_incomplete_is_rejected_and_left(partner, ftp):
    directory = ftp.create_directory()
    (directory / "po.xml").write_bytes(XML[:50])
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, after="delete")])
    error = partner.wait_for_error("incomplete at 50 bytes")
    assert partner.gateway.cli("resend", error["conversation"], check=False).returncode != 0
    append_bytes(directory / "po.xml", XML[50:])
    assert partner.wait_for_files(1) == [("po.xml", XML)] and len(partner.list_errors()) == 1


@pytest.mark.parametrize("after", ["leave", "move", "delete"])
def test_growth_of_delivered_file_names_first_conversation(partner, ftp, after):
    directory = ftp.create_directory()
    (directory / "po.csv").write_bytes(b"1,bolts\n")
    partner.apply_agreement(
        receive=[ftp.make_poll_config(directory, after=after, move_to="done" if after == "move" else None)])
    conversation = partner.wait_for_messages(1)[0].fields["conversation"]
    wait_for_polls(ftp, 2)
    if after == "leave":
        partner.gateway.restart()
    write_atomically(directory / ("done/po.csv" if after == "move" else "po.csv"), b"1,bolts\n2,nuts\n")
    assert conversation in partner.wait_for_error("grew from 8 to 15 bytes")["statusMsg"]


def test_unreadable_files_do_not_block_others(partner, ftp):
    ftp.overrides["RETR"] = lambda handler, name: "450 File unavailable." if name.startswith("a") else None
    directory = ftp.create_directory()
    for name in [*(f"a{index}" for index in range(12)), "z"]:
        write_atomically(directory / name, b"order")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, connections=1)])
    assert partner.wait_for_files(1) == [("z", b"order")]
    ftp.overrides.clear()
    partner.wait_for_messages(13)


def test_poll_adapts_to_connection_limit(partner, ftp):
    ftp.overrides["PASS"] = lambda *_: "530 Too many connections." if ftp.session_count >= 1 else None
    directory = ftp.create_directory()
    for index in range(12):
        write_atomically(directory / f"po-{index}", b"order")
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, after="delete")])
    wait_until(lambda: not read_files(directory), "the deletes")
    assert len(partner.wait_for_files(12)) == 12 and partner.list_errors() == []


def test_dripping_sftp_download_times_out(partner, sftp):
    sftp.set_faults(drip_seconds=0.3)
    directory = sftp.create_directory()
    write_atomically(directory / "po.txt", b"x" * 10_000)
    partner.apply_agreement(receive=[sftp.make_poll_config(directory, timeout="2s")])
    partner.wait_for_error('download of "po.txt"')
    sftp.set_faults()
    assert partner.wait_for_files(1) == [("po.txt", b"x" * 10_000)]


def test_dripping_ftp_reply_times_out(partner, ftp):
    def drip_reply(handler, argument):
        handler.push("150-")
        handler.ioloop.call_every(0.2, lambda: handler.connected and handler.push("x"))
        return True

    ftp.overrides["LIST"] = drip_reply
    partner.apply_agreement(receive=[ftp.make_poll_config(ftp.create_directory(), timeout="2s")])
    assert partner.wait_for_error("listing the directory")["statusCode"] == "601"


def test_sftp_poll_works_without_stat(partner, sftp):
    sftp.set_faults(reject={"stat": 3})
    directory = sftp.create_directory()
    partner.apply_agreement(receive=[sftp.make_poll_config(directory, after="delete")])
    write_atomically(directory / "po.txt", b"order")
    assert partner.wait_for_files(1) == [("po.txt", b"order")]
    wait_until(lambda: not read_files(directory), "the delete")


@pytest.mark.parametrize("command", ["LIST", "RETR"])
def test_dripping_ftp_data_times_out(partner, ftp, command):
    class DrippingProducer:
        def more(self):
            time.sleep(0.2)
            return b"x"

    def drip_data(handler, argument):
        handler.push_dtp_data(DrippingProducer(), isproducer=True, cmd=command)
        return True

    ftp.overrides[command] = drip_data
    directory = ftp.create_directory()
    write_atomically(directory / "po.txt", b"x" * 10_000)
    partner.apply_agreement(receive=[ftp.make_poll_config(directory, timeout="2s")])
    wait_until(partner.list_errors, "the timeout", timeout=10)
    ftp.overrides.clear()
    assert partner.wait_for_files(1) == [("po.txt", b"x" * 10_000)]
