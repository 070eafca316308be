"""An upload is reported as delivered only on a definite result, and is never repeated blindly."""

import socket

import pytest

from support import file_fixtures, new_id, wait_until
from support.file_fixtures import NOT_IMPLEMENTED, read_files
from support.file_servers import Vsftpd

partner, ftp, sshd, sftp = file_fixtures.partner, file_fixtures.ftp, file_fixtures.sshd, file_fixtures.sftp

LOCAL_ERROR = "451 Local error in processing."
PERMISSION_DENIED, FAILURE = 3, 4


def get_status(partner, sent):
    fields = partner.wait_for_outcome(sent).fields
    return fields["statusCode"], fields["statusMsg"]


def wait_for_failed_attempts(partner, sent, attempt_count):
    def has_retried():
        assert partner.gateway.get_conversation(sent)["state"] == "pending"
        return len(partner.list_event_details(sent, "attempt-failed")) >= attempt_count
    wait_until(has_retried, f"{attempt_count} failed attempts")


def enable_ingestion(ftp_server):
    ingested = ftp_server.create_directory()
    ftp_server.after_write = lambda path: path.rename(ingested / new_id("upload"))
    return ingested


@pytest.mark.parametrize("temporary_name", [True, False])
@pytest.mark.parametrize("overrides", [
    {"SIZE": NOT_IMPLEMENTED}, {"SIZE": NOT_IMPLEMENTED, "MDTM": NOT_IMPLEMENTED},
    {"SIZE": "550 Action not taken.", "MDTM": "550 Action not taken."}, {"SIZE": LOCAL_ERROR, "MDTM": LOCAL_ERROR},
], ids=["no-size", "no-size-no-mdtm", "550", "451"])
def test_existing_file_is_kept_without_size(partner, ftp, overrides, temporary_name):
    ftp.overrides.update(overrides)
    directory = ftp.create_directory()
    (directory / "po.xml").write_bytes(b"earlier")
    partner.apply_agreement(ftp.make_send_config(directory, temporary_name=temporary_name))
    conversation = partner.deliver(b"later", fileName="po.xml")["id"]
    partner.deliver(b"other", fileName="free.xml")
    assert read_files(directory) == {"po.xml": b"earlier", f"po-{conversation}.xml": b"later", "free.xml": b"other"}


def test_existing_file_is_kept_when_vsftpd_denies_size_and_mdtm(partner):
    with Vsftpd("off", cmds_denied="SIZE,MDTM") as server:
        directory = server.create_directory()
        (directory / "po.xml").write_bytes(b"earlier")
        partner.apply_agreement(server.make_send_config(directory, if_exists="fail"))
        assert "already on the server" in partner.send_expecting_failure(fileName="po.xml")[1]
        partner.deliver(b"other", fileName="free.xml")
        assert read_files(directory) == {"po.xml": b"earlier", "free.xml": b"other"}


@pytest.mark.parametrize("rejected_requests", [["stat"], ["stat", "opendir"]], ids=["listed", "write-only"])
def test_existing_file_is_kept_when_sftp_denies_stat(partner, sftp, rejected_requests):
    sftp.set_faults(reject=dict.fromkeys(rejected_requests, PERMISSION_DENIED), deny_reads=True)
    directory = sftp.create_directory()
    (directory / "po.xml").write_bytes(b"earlier")
    partner.apply_agreement(sftp.make_send_config(directory, temporary_name=False))
    conversation = partner.deliver(b"later", fileName="po.xml")["id"]
    assert read_files(directory) == {"po.xml": b"earlier", f"po-{conversation}.xml": b"later"}


@pytest.mark.parametrize("stat_reply", [LOCAL_ERROR, "550 Permission denied."])
@pytest.mark.parametrize("can_list", [True, False])
def test_rejected_rename_with_unknown_stat_is_not_a_delivery(partner, ftp, stat_reply, can_list):
    def reject_rename(handler, argument):
        ftp.overrides.update(SIZE=stat_reply, MDTM=stat_reply)
        if not can_list:
            ftp.overrides.update(LIST=stat_reply, NLST=stat_reply)
        return LOCAL_ERROR

    ftp.overrides["RNFR"] = reject_rename
    directory = ftp.create_directory()
    partner.apply_agreement(ftp.make_send_config(directory))
    sent = partner.send(b"order", fileName="po.xml")
    wait_for_failed_attempts(partner, sent, 3)
    ftp.overrides.clear()
    assert get_status(partner, sent)[0] == "200"
    assert [(name[:2], content) for name, content in read_files(directory).items()] == [("po", b"order")]


def test_purged_temporary_file_is_not_a_delivery(partner, ftp):
    ftp.overrides["RNFR"] = LOCAL_ERROR
    directory = ftp.create_directory()
    partner.apply_agreement(ftp.make_send_config(directory, retry={"first": "2s", "max": "2s"}))
    sent = partner.send(b"order", fileName="po.xml")
    partner.wait_for_failed_attempt(sent)
    next(directory.iterdir()).unlink()
    ftp.overrides.clear()
    assert get_status(partner, sent)[0] == "200" and read_files(directory) == {"po.xml": b"order"}


@pytest.mark.parametrize("overrides", [{}, {"SIZE": NOT_IMPLEMENTED}], ids=["size", "no-size"])
def test_ftp_server_that_ingests_uploads_gets_one_copy(partner, ftp, overrides):
    ftp.overrides.update(overrides)
    ingested = enable_ingestion(ftp)
    partner.apply_agreement(ftp.make_send_config(ftp.create_directory()))
    assert get_status(partner, partner.send(b"order"))[0] == "200"
    assert list(read_files(ingested).values()) == [b"order"]


def test_ingesting_server_with_transient_rename_errors_gets_one_copy(partner, ftp):
    ftp.overrides["RNFR"] = "450 File unavailable."
    ingested = enable_ingestion(ftp)
    partner.apply_agreement(ftp.make_send_config(ftp.create_directory()))
    wait_for_failed_attempts(partner, sent := partner.send(b"order"), 3)
    assert list(read_files(ingested).values()) == [b"order"]
    partner.gateway.cli("cancel", sent["conversation"])


def test_sftp_server_that_ingests_uploads_gets_one_copy(partner, sftp):
    ingested = sftp.create_directory()
    sftp.set_faults(ingest_into=str(ingested))
    partner.apply_agreement(sftp.make_send_config(sftp.create_directory(),
                                                  retry={"first": "100ms", "max": "100ms", "give_up_after": "2s"}))
    assert get_status(partner, partner.send(b"order"))[0] == "200"
    assert list(read_files(ingested).values()) == [b"order"]


def test_unconfirmed_and_collected_upload_is_not_repeated(partner, ftp):
    def drop_confirmation(handler, argument):
        def respond(reply, send=handler.respond, **_):
            return handler.socket.shutdown(socket.SHUT_RDWR) if reply.startswith("226") else send(reply)
        handler.respond = respond

    ftp.overrides["STOR"] = drop_confirmation
    directory = ftp.create_directory()
    partner.apply_agreement(ftp.make_send_config(directory, temporary_name=False, retry={"first": "2s", "max": "2s"}))
    sent = partner.send(b"order", fileName="po.xml")
    partner.wait_for_failed_attempt(sent)
    (directory / "po.xml").unlink()
    status_code, message = get_status(partner, sent)
    assert status_code == "601" and "outcome is unknown" in message and ftp.command_counts["STOR"] == 1


def test_older_file_of_equal_size_is_not_a_delivery(partner, ftp):
    ftp.overrides["STOR"] = LOCAL_ERROR
    directory = ftp.create_directory()
    (directory / "po.xml").write_bytes(b"old")
    partner.apply_agreement(ftp.make_send_config(directory, temporary_name=False, if_exists="overwrite"))
    wait_for_failed_attempts(partner, sent := partner.send(b"new", fileName="po.xml"), 2)
    ftp.overrides.clear()
    assert get_status(partner, sent)[0] == "200" and read_files(directory) == {"po.xml": b"new"}


@pytest.mark.parametrize("faults, temporary_name", [
    ({"fail_close": True}, False), ({"fail_close": True}, True),
    ({"reject": {"rename": FAILURE, "stat": PERMISSION_DENIED}, "deny_reads": True}, True),
], ids=["close", "close-temporary", "rename"])
def test_sftp_failure_is_not_a_delivery(partner, sftp, faults, temporary_name):
    sftp.set_faults(**faults)
    directory = sftp.create_directory()
    partner.apply_agreement(sftp.make_send_config(directory, temporary_name=temporary_name))
    wait_for_failed_attempts(partner, sent := partner.send(b"order", fileName="po.xml"), 2)
    sftp.set_faults()
    assert get_status(partner, sent)[0] == "200" and read_files(directory) == {"po.xml": b"order"}


def test_lost_sftp_rename_reply_delivers_once(partner, sftp):
    sftp.set_faults(disconnect_after="rename")
    directory = sftp.create_directory()
    partner.apply_agreement(sftp.make_send_config(directory))
    sent = partner.send(b"order", fileName="po.xml")
    assert get_status(partner, sent)[0] == "200" and read_files(directory) == {"po.xml": b"order"}
    assert "connection was lost" in partner.wait_for_failed_attempt(sent)


@pytest.mark.parametrize("command, reply", [
    ("PASS", "530 Sorry, the maximum number of clients (2) for this user are already connected."),
    ("USER", "530 Too many connections."), ("PASS", "530 Zu viele Verbindungen."),
    ("STOR", "530 Not logged in."), ("STOR", "552 Exceeded storage allocation."),
    ("RNTO", "550 The file is being used by another process."),
])
def test_transient_5xx_reply_is_retried(partner, ftp, command, reply):
    ftp.overrides[command] = reply
    directory = ftp.create_directory()
    partner.apply_agreement(ftp.make_send_config(directory))
    wait_for_failed_attempts(partner, sent := partner.send(b"order", fileName="po.xml"), 2)
    ftp.overrides.clear()
    assert get_status(partner, sent)[0] == "200" and read_files(directory) == {"po.xml": b"order"}


def test_upload_succeeds_when_sftp_denies_only_stat(partner, sftp):
    sftp.set_faults(reject={"stat": PERMISSION_DENIED})
    directory = sftp.create_directory()
    partner.apply_agreement(sftp.make_send_config(directory))
    partner.deliver(b"order", fileName="po.xml")
    assert read_files(directory) == {"po.xml": b"order"}


def test_cancel_stops_a_slow_upload(partner):
    with Vsftpd("off", anon_max_rate=1 << 20) as server:
        directory = server.create_directory()
        partner.apply_agreement(server.make_send_config(directory))
        sent = partner.send(bytes(40 << 20), fileName="po.bin")
        wait_until(lambda: server.count_commands("STOR"), "the upload")
        partner.gateway.cli("cancel", sent["conversation"])
        wait_until(lambda: "stopped on our side" in partner.gateway.log, "the upload to stop", timeout=10)
        assert not server.count_commands("RNFR")
