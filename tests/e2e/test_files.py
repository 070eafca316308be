"""Partners over FTP, FTPS and SFTP, against vsftpd and OpenSSH. Pitfalls 23 to 27."""

import os
import re
import signal
import subprocess
import time

import pytest

from support import Gateway, get_tls_identity, make_agreement, make_config, new_id, reserve_port, wait_until
from support.environment import LOW_MEMORY_ASAN_ENV
from support.file_servers import DroppingProxy, Sshd, Vsftpd, generate_ssh_key
from support.partner_fixture import PartnerFixture

BINARY = bytes(range(256)) + b"\r\nline\nline\r"


@pytest.fixture(scope="module")
def ftp():
    with Vsftpd() as server:
        yield server


@pytest.fixture(scope="module")
def sftp():
    with Sshd() as server:
        yield server


@pytest.fixture(params=["ftp", "sftp"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def partner_fixture(gateway):
    return PartnerFixture(gateway)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def write_atomically(directory, name, content, modified=None):
    """Writes to a temporary name and then renames, so that a poll never sees a partial file."""
    (directory / ".new").write_bytes(content)
    if modified:
        os.utime(directory / ".new", (modified, modified))
    (directory / ".new").rename(directory / name)


def wait_for_poll_cycles(partner_fixture, directory):
    """Waits until two more poll cycles have listed `directory`."""
    for _ in range(2):
        name = new_id("probe")
        write_atomically(directory, name, name.encode())
        partner_fixture.inbox.wait("RESPONDER.REQUEST", fileName=name)


def exclude_probes(files):
    return [file for file in files if not file[0].startswith("probe")]


@pytest.mark.parametrize("make_server", [lambda: Vsftpd("explicit", "TLSv1.2"), lambda: Vsftpd("explicit", "TLSv1.3"),
                                         lambda: Vsftpd("implicit"), Sshd],
                         ids=["tls1.2", "tls1.3", "implicit", "sftp"])
def test_many_files_are_uploaded_and_polled_with_few_logins(partner_fixture, make_server):
    files = {f"Bestellung '{i}' für 100% #{i}.bin": BINARY * (i * i * 9) for i in range(20)}
    with make_server() as server:
        directory = server.create_directory()
        partner_fixture.apply_agreement(server.make_send_config(directory, connections=2))
        for sent in [partner_fixture.send(body, fileName=name) for name, body in files.items()]:
            assert partner_fixture.wait_for_outcome(sent).fields["statusCode"] == "200"
            assert partner_fixture.list_event_details(sent, "attempt-failed") == []
        assert read_files(directory) == files

        files['a "quoted" name.xml'] = b"<a/>"
        write_atomically(directory, 'a "quoted" name.xml', b"<a/>")
        (directory / "subfolder").mkdir()
        partner_fixture.apply_agreement(receive=[server.make_poll_config(directory, after="delete", connections=2)])
        assert partner_fixture.wait_for_files(len(files)) == sorted(files.items())
        assert {m.fields["operationType"] for m in partner_fixture.wait_for_messages()} == {"notify"}
        wait_until(lambda: not read_files(directory), "the files to be deleted")
        assert server.login_count <= 4 and partner_fixture.list_errors() == []
        partner_fixture.apply_agreement()


def test_names_come_from_the_mask_and_never_become_paths(partner_fixture, server):
    directory = server.create_directory()
    partner_fixture.apply_agreement(server.make_send_config(
        directory, file_name="#(DocID)_#(HostName)_#(TpName)_#(YYYY)#(MM)#(DD)#(FileExt)", marker=".ok"))
    created = partner_fixture.deliver(b"x", transactionID="../../up/*", fileName="po.xml")["createdAt"]
    name = f"_._.._up___acme_{partner_fixture.partner}_{created[:10].replace('-', '')}.xml"
    assert read_files(directory) == {name: b"x", name + ".ok": b""}


def test_attachments_become_files(partner_fixture, ftp, gateway):
    directory = ftp.create_directory()
    partner_fixture.apply_agreement(ftp.make_send_config(directory))
    gateway.cli("send", gateway.write("a.xml", "<a/>"), gateway.write("b.pdf", BINARY), "--together", "--to",
                partner_fixture.partner, "--wait")
    assert read_files(directory) == {"a.xml": b"<a/>", "b.pdf": BINARY}


def test_existing_file_name_follows_if_exists_setting(partner_fixture, server):
    directory = server.create_directory()
    partner_fixture.apply_agreement(server.make_send_config(directory))
    for sent in [partner_fixture.send(b"%d" % i, fileName="po.xml") for i in range(12)]:
        assert partner_fixture.wait_for_outcome(sent).fields["statusCode"] == "200"
    assert sorted(map(int, read_files(directory).values())) == list(range(12))
    assert all(re.fullmatch(r"po(-[\w-]{36})?\.xml", name) for name in read_files(directory))

    before = read_files(directory)
    partner_fixture.apply_agreement(server.make_send_config(directory, if_exists="fail"))
    assert partner_fixture.send_expecting_failure(fileName="po.xml") == (
        601, '"po.xml" is already on the server, and if_exists is fail')
    assert read_files(directory) == before
    partner_fixture.apply_agreement(server.make_send_config(directory, if_exists="overwrite"))
    partner_fixture.deliver(b"newer", fileName="po.xml")
    assert read_files(directory) == {**before, "po.xml": b"newer"}
    partner_fixture.apply_agreement(server.make_send_config(directory, if_exists="wait"))
    sent = partner_fixture.send(b"patient", fileName="po.xml")
    assert "already on the server" in partner_fixture.wait_for_failed_attempt(sent)
    (directory / "po.xml").unlink()
    partner_fixture.wait_for_outcome(sent)
    assert read_files(directory) == {**before, "po.xml": b"patient"}


def test_server_without_rename_requires_temporary_name_false(partner_fixture):
    # Its passive replies name an address on which it does not listen.
    with Vsftpd("off", cmds_denied="RNFR,EPSV", pasv_address="127.0.0.2") as server:
        directory = server.create_directory()
        partner_fixture.apply_agreement(server.make_send_config(directory))
        code, message = partner_fixture.send_expecting_failure()
        assert code == 601 and "refused: 550" in message and "temporary_name: false" in message
        assert read_files(directory) == {}
        partner_fixture.apply_agreement(server.make_send_config(directory, temporary_name=False))
        partner_fixture.deliver(BINARY, fileName="po.bin")
        assert read_files(directory) == {"po.bin": BINARY}
        assert server.count_commands("EPSV") and server.count_commands("PASV") and not server.count_commands("TYPE A")


@pytest.mark.parametrize("dropped_reply, direct, uploads", [(b"226", False, 2), (b"350", False, 2),
                                                            (b"250 Rename", False, 1), (b"226", True, 1)])
def test_upload_checks_server_state_before_retry_after_lost_reply(partner_fixture, dropped_reply, direct, uploads):
    collected = []

    def collect():
        if not direct and (directory / "po.xml").exists():
            collected.append((directory / "po.xml").read_bytes())
            (directory / "po.xml").unlink()

    with Vsftpd("off") as server, DroppingProxy(server.port, dropped_reply, collect) as proxy:
        directory = server.create_directory()
        partner_fixture.apply_agreement(server.make_send_config(directory, temporary_name=not direct,
                                                                **server.make_endpoint(directory, proxy.port)))
        conversation = partner_fixture.deliver(BINARY, fileName="po.xml")
        assert proxy.dropped.is_set() and len(partner_fixture.list_event_details(conversation, "attempt-failed")) == 1
        assert collected + list(read_files(directory).values()) == [BINARY]
        assert server.count_commands("STOR") == uploads


def test_failures_name_the_stage_and_the_reply(partner_fixture, ftp, sftp):
    directory = ftp.create_directory()
    partner_fixture.apply_agreement(ftp.make_send_config(directory, password="wrong"))
    assert partner_fixture.send_expecting_failure() == (601,
                                                        f"127.0.0.1:{ftp.port}: login refused: 530 Login incorrect.")
    partner_fixture.apply_agreement(ftp.make_send_config(directory / "missing"))
    assert "refused: 550 Failed to change directory" in partner_fixture.send_expecting_failure()[1]
    partner_fixture.apply_agreement(sftp.make_send_config(directory, password="wrong"))
    assert "login refused" in partner_fixture.send_expecting_failure()[1]
    partner_fixture.apply_agreement(sftp.make_send_config(directory))
    assert "No such file" in partner_fixture.send_expecting_failure()[1]
    partner_fixture.apply_agreement(ftp.make_send_config(directory), operations={"Orders/1.0/Quote": {"type": "sync"}})
    assert partner_fixture.send_expecting_failure(operationID="Orders/1.0/Quote")[0] == 660

    partner_fixture.apply_agreement(ftp.make_send_config(directory, trust=str(get_tls_identity("other").certificate)))
    sent = partner_fixture.send(b"x")
    assert "certificate not trusted" in partner_fixture.wait_for_failed_attempt(sent)
    partner_fixture.apply_agreement(ftp.make_send_config(directory))
    assert partner_fixture.wait_for_outcome(sent).fields["statusCode"] == "200"

    with Vsftpd("off") as clear:
        partner_fixture.apply_agreement(clear.make_send_config(directory, tls=None))
        assert "TLS refused: 530" in partner_fixture.send_expecting_failure()[1]
        assert not clear.count_commands("USER")
    assert ftp.password not in partner_fixture.gateway.log + partner_fixture.gateway.cli("export").stdout


# Not ECDSA: libssh2 1.10 leaks 112 bytes when it loads such a key, which the sanitizer would report.
@pytest.mark.parametrize("password", ["", "open sesame"])
def test_sftp_logs_in_by_key_and_pins_the_host(partner_fixture, sftp, tmp_path, password):
    sftp.authorized_keys.write_text(generate_ssh_key(tmp_path / "id", password=password))
    directory = sftp.create_directory()
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", sftp.home / "host-ecdsa"], text=True).split()[1]
    settings = sftp.make_send_config(directory, url=f"sftp://127.0.0.1:{sftp.port}{directory}/", password=None,
                                     key=str(tmp_path / "id"), key_password=password or None, host_key=[fingerprint])
    partner_fixture.apply_agreement(settings)
    partner_fixture.deliver(b"1", fileName="one")
    assert "PRIVATE KEY" not in partner_fixture.gateway.cli("export").stdout

    # The pooled connection must not be reused with the new host key.
    partner_fixture.apply_agreement({**settings, "host_key": "SHA256:" + "A" * 43})
    sent = partner_fixture.send(b"2")
    assert f"host key {fingerprint} is not pinned" in partner_fixture.wait_for_failed_attempt(sent)
    assert read_files(directory) == {"one": b"1"}
    partner_fixture.gateway.cli("cancel", sent["conversation"])


def test_only_complete_files_are_downloaded(partner_fixture, server):
    growing, marked = server.create_directory(), server.create_directory()
    for name in ["a.xml.tmp", "a.xml.filepart", ".hidden.xml", "other.txt"]:
        (growing / name).write_bytes(b"no")
    (marked / "late.xml").write_bytes(b"half")
    partner_fixture.apply_agreement(
        receive=[server.make_poll_config(growing, pattern="*.xml*", steady_for="3s"),
                 server.make_poll_config(marked, marker=".ok", after="move", move_to="done")])
    with (growing / "slow.XML").open("wb", buffering=0) as slow:
        for _ in range(20):
            slow.write(b"0123456789")
            time.sleep(0.1)
    assert partner_fixture.wait_for_files(1) == [("slow.XML", b"0123456789" * 20)]

    for count, content in [(2, b"whole"), (3, b"another")]:
        (marked / "late.xml").write_bytes(content)
        (marked / "late.xml.ok").touch()
        assert ("late.xml", content) in partner_fixture.wait_for_files(count)
        wait_until(lambda: not list(marked.glob("late*")), "the file and its marker to go")
    assert sorted(read_files(marked / "done").values()) == [b"another", b"whole"]
    assert len(partner_fixture.wait_for_files()) == 3


def test_undeleted_file_is_redelivered_only_when_content_changes(partner_fixture, server):
    directory, minute = server.create_directory(), time.time() // 60 * 60
    write_atomically(directory, "po.xml", b"one", minute)
    partner_fixture.apply_agreement(receive=[server.make_poll_config(directory)])
    partner_fixture.wait_for_messages(1)
    # Its line in the listing stays the same.
    write_atomically(directory, "po.xml", b"two", minute + 5)
    partner_fixture.wait_for_messages(2)
    write_atomically(directory, "po.xml", b"two", minute - 600)
    wait_for_poll_cycles(partner_fixture, directory)
    partner_fixture.gateway.restart()
    wait_for_poll_cycles(partner_fixture, directory)
    assert exclude_probes(partner_fixture.wait_for_files()) == [("po.xml", b"one"), ("po.xml", b"two")]


def test_a_failed_delete_is_reported_once_and_delivers_nothing_twice(partner_fixture):
    with Vsftpd(cmds_denied="DELE") as server:
        directory = server.create_directory()
        write_atomically(directory, "po.xml", b"one")
        partner_fixture.apply_agreement(receive=[server.make_poll_config(directory, after="delete")])
        partner_fixture.wait_for_error('deleting "po.xml" refused: 550')
        wait_for_poll_cycles(partner_fixture, directory)
        assert exclude_probes(partner_fixture.wait_for_files()) == [("po.xml", b"one")]
        assert len(partner_fixture.list_errors("po.xml")) == 1 and server.count_commands("RETR po.xml") == 1
        partner_fixture.apply_agreement()


def test_old_files_cause_no_commands_beyond_listing(partner_fixture):
    with Vsftpd("off") as server:
        directory = server.create_directory()
        for i in range(20000):
            (directory / f"old-{i}.txt").touch()
        for i in range(120):
            write_atomically(directory, f"probe-{i}", b"%d" % i, time.time() - 10 * 86400)
        partner_fixture.apply_agreement(receive=[server.make_poll_config(directory, pattern="probe*")])
        partner_fixture.wait_for_messages(120)
        wait_for_poll_cycles(partner_fixture, directory)
        command_counts = [server.count_commands(f"{verb} probe-7\"") for verb in ("MDTM", "RETR")]
        wait_for_poll_cycles(partner_fixture, directory)
        assert [server.count_commands(f"{verb} probe-7\"") for verb in ("MDTM", "RETR")] == command_counts == [2, 1]
        assert not server.count_commands("MDTM old")
        partner_fixture.apply_agreement()


def test_unreachable_server_is_reported_once_and_blocks_no_other_poll(partner_fixture, ftp):
    directory = ftp.create_directory()
    with Vsftpd() as frozen:
        other, unreachable_url = frozen.create_directory(), f"ftp://127.0.0.1:{reserve_port()}/"
        partner_fixture.apply_agreement(receive=[frozen.make_poll_config(other), ftp.make_poll_config(
            directory, url=unreachable_url), ftp.make_poll_config(directory)])
        wait_for_poll_cycles(partner_fixture, other)
        frozen.signal(signal.SIGSTOP)
        assert partner_fixture.wait_for_error("connection refused")["statusCode"] == "601"
        partner_fixture.gateway.restart()
        wait_for_poll_cycles(partner_fixture, directory)
        assert len(partner_fixture.list_errors(unreachable_url)) == 1
        partner_fixture.apply_agreement()


def test_poll_of_frozen_sftp_server_is_aborted_on_shutdown():
    # A separate gateway, whose stop() fails if the aborted session has leaked.
    with Sshd() as server, Gateway() as gateway:
        partner_fixture, directory = PartnerFixture(gateway), server.create_directory()
        # A second connection might freeze in its key exchange, of which libssh2 itself leaks 64 bytes.
        partner_fixture.apply_agreement(receive=[server.make_poll_config(directory, connections=1)])
        wait_for_poll_cycles(partner_fixture, directory)
        server.signal(signal.SIGSTOP)
        time.sleep(1)
        gateway.stop()
        server.signal(signal.SIGCONT)
        gateway.start()
        wait_for_poll_cycles(partner_fixture, directory)
        assert partner_fixture.list_errors() == []


@pytest.mark.parametrize("victim", ["gateway", "server"])
def test_kill_during_transfer_causes_no_loss_truncation_or_duplicates(partner_fixture, victim):
    big = os.urandom(3 << 20)
    with Vsftpd(anon_max_rate=1 << 20) as server:
        upload_directory, download_directory = server.create_directory(), server.create_directory()
        write_atomically(download_directory, "in.bin", big)
        partner_fixture.apply_agreement(server.make_send_config(upload_directory),
                                        [server.make_poll_config(download_directory, after="delete")])
        sent = partner_fixture.send(big, fileName="out.bin")
        wait_until(lambda: server.count_commands("RETR") and any(p.stat().st_size for p in upload_directory.iterdir()),
                   "transfers")
        killed = partner_fixture.gateway if victim == "gateway" else server
        killed.kill()
        assert read_files(upload_directory).get("out.bin", big) == big
        killed.start()
        assert partner_fixture.wait_for_outcome(sent).fields["statusCode"] == "200"
        wait_until(lambda: not read_files(download_directory), "the download")
        assert read_files(upload_directory) == {"out.bin": big} \
            and partner_fixture.wait_for_files(1) == [("in.bin", big)]
        partner_fixture.apply_agreement()


def test_a_large_file_streams_both_ways(ftp):
    directory, big = ftp.create_directory(), os.urandom(1 << 20) * 160
    with Gateway(env=LOW_MEMORY_ASAN_ENV) as gateway:
        partner_fixture = PartnerFixture(gateway)
        partner_fixture.apply_agreement(ftp.make_send_config(directory),
                                        [ftp.make_poll_config(directory, after="delete")])
        before = gateway.get_peak_memory()
        partner_fixture.deliver(big, fileName="big")
        assert partner_fixture.wait_for_files(1) == [("big", big)]
        assert gateway.get_peak_memory() - before < 48 << 20


def test_one_node_polls_at_a_time_and_another_takes_over(postgres, ftp):
    directory, downloads = ftp.create_directory(), ftp.count_commands("RETR")
    with Gateway(database=postgres.new_database()) as first:
        partner_fixture = PartnerFixture(first)
        first.apply(
            make_config(make_agreement("acme", partner_fixture.partner, receive=[ftp.make_poll_config(directory)])))
        wait_for_poll_cycles(partner_fixture, directory)
        with Gateway(**first.get_cluster_settings()) as second:
            wait_for_poll_cycles(partner_fixture, directory)
            assert "received by ftp" not in second.log
            first.stop()
            write_atomically(directory, "last", b"x")
            wait_until(lambda: "received by ftp" in second.log, "the second node to poll")
    assert ftp.count_commands("RETR") == downloads + 5


@pytest.mark.parametrize("settings, expected_error", [
    ({"transport": "sftp", "url": "sftp://127.0.0.1/", "user": "a", "password": "b"}, "host_key"),
    ({"transport": "ftp", "url": "ftps://127.0.0.1/", "tls": "off"}, "always uses TLS"),
    ({"transport": "ftp", "url": "ftp://127.0.0.1/", "file_name": "#(Doc)"}, 'no variable "Doc"'),
    ({"transport": "ftp", "url": "ftp://127.0.0.1/", "file_name": "../#(DocID)"}, "put the directory in"),
    ({"transport": "ftp", "url": "ftp://127.0.0.1/", "pgp": {"sign": True}}, "no OpenPGP key"),
])
def test_unsafe_settings_are_rejected(partner_fixture, settings, expected_error):
    result = partner_fixture.apply_agreement(settings, check=False)
    assert result.returncode != 0 and expected_error in result.stdout + result.stderr


def test_edi_is_exchanged_over_ftp(partner_fixture, ftp):
    directory = ftp.create_directory()
    write_atomically(
        directory, "850.edi", b"ISA*00*          *00*          *ZZ*GLOBEX         *ZZ*ACME           *270102*1200*U*"
        b"00401*000000001*0*P*>~GS*PO*GLOBEX*ACME*20270102*1200*1*X*004010~ST*850*0001~BEG*00*SA*PO-1**20270102~"
        b"SE*3*0001~GE*1*1~IEA*1*000000001~")
    ack_directory = ftp.create_directory()
    partner_fixture.apply_agreement(ftp.make_send_config(ack_directory), [ftp.make_poll_config(directory)],
                                    standard="EDI-X12", host={"x12": {"qualifier": "ZZ", "id": "ACME"}},
                                    partner={"x12": {"qualifier": "ZZ", "id": "GLOBEX"}})
    assert b"BEG*00*SA*PO-1" in partner_fixture.wait_for_messages(1)[0].payload
    [acknowledgment] = wait_until(lambda: list(ack_directory.glob("[!.]*")), "the acknowledgment")
    assert b"ST*997" in acknowledgment.read_bytes()
