"""`waybill backup` and `waybill restore`."""

import contextlib
import io
import os
import random
import stat
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import Gateway, get_binary_path, make_temp_directory, wait_until
from support.environment import DEFAULT_TIMEOUT_SECONDS
from support.s3 import SeaweedFs
from support.seed_data import LARGE, assert_seed_data, seed_gateway


@pytest.fixture
def make_gateway():
    """Returns a factory of unstarted gateways, which are closed at the end of the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *name, **settings: stack.enter_context(contextlib.closing(Gateway(*name, **settings)))


@pytest.fixture(scope="module")
def backups():
    """An online and an offline backup of one seeded gateway with the embedded database."""
    directory = make_temp_directory("backups")
    with Gateway(data_dir="it's, " + "long" * 30) as acme:
        metadata = seed_gateway(acme)
        output = acme.cli("backup", directory / "running.tar").stderr
        acme.stop()
        acme.cli("backup", directory / "stopped.tar")
        acme.start()
    return {"facts": metadata, "said": output, "running": directory / "running.tar",
            "stopped": directory / "stopped.tar"}


def run_failing_command(gateway, *arguments):
    result = gateway.cli(*arguments, check=False)
    assert result.returncode == 1, result
    return result.stderr


def list_payload_files(gateway):
    return sorted((gateway.directory / "data/payloads").glob("??/*"))


def start_backup(gateway, target="-"):
    return subprocess.Popen([get_binary_path(), "backup", target], cwd=gateway.directory, stdout=subprocess.PIPE)


def test_online_backup_restores_working_gateway(backups, make_gateway):
    acme = make_gateway()
    acme.cli("restore", backups["running"])
    files = [backups["running"], acme.directory / "data", acme.directory / "data/master.key", *list_payload_files(acme)]
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600, 0o700, 0o600, 0o600, 0o600, 0o600]
    assert_seed_data(acme.start(), backups["facts"])


def test_offline_backup_restores_to_external_server_and_unprivileged_schema(backups, postgres, make_gateway):
    first = make_gateway(database=postgres.new_database())
    first.cli("restore", backups["stopped"])
    piped = first.start().cli("backup", "-", text=False).stdout

    url = postgres.new_database()
    postgres.sql(r"CREATE USER plain PASSWORD 'it''s a \ word'; CREATE SCHEMA waybill AUTHORIZATION plain", url)
    address = rf"host=127.0.0.1 port={postgres.port} dbname={url.split('/')[-1]} user=plain password='it\'s a \\ word'"
    second = make_gateway(database=address, key_file="keys/ours.key", payloads="elsewhere", env={"PGPASSWORD": "other"})
    second.cli("restore", second.write("piped.tar", piped))
    assert_seed_data(second.start(), backups["facts"])


def test_payloads_move_to_a_bucket_and_back(backups, make_gateway):
    with SeaweedFs() as s3:
        bucket = s3.new_bucket()
        first = make_gateway(payloads=s3.get_settings(bucket, prefix="live"))
        first.cli("restore", backups["running"])
        first.start().cli("backup", "backup.tar")
        first.stop()
        assert "belongs to an installation" in run_failing_command(make_gateway(payloads=first.settings["payloads"]),
                                                                   "restore", backups["running"])
        lost = min(s3.list_objects(bucket))
        s3.call("DELETE", f"{bucket}/{lost}")
        assert lost.removeprefix("live/") in run_failing_command(first, "backup", "lacking.tar")
    second = make_gateway()
    second.cli("restore", first.directory / "backup.tar")
    second.start().cli("audit", "verify", "--checkpoint", backups["facts"]["checkpoint"])
    assert len(list_payload_files(second)) == 3


def test_a_backup_can_be_checked_and_read_without_waybill(backups, tmp_path):
    subprocess.run(["tar", "-xf", backups["running"]], cwd=tmp_path, check=True)
    script = "sha256sum label.json master.key database/* payloads/* | sha256sum; cat database/* | pg_restore --list"
    output = subprocess.check_output(script, shell=True, cwd=tmp_path / "waybill-backup", text=True)
    assert f"Digest: {output.split()[0]}" in backups["said"]
    assert "TABLE DATA waybill conversations" in output


def rewrite_archive(archive_bytes, change):
    """A well-formed archive of the (name, bytes) that `change` makes of the backup's."""
    with tarfile.open(fileobj=io.BytesIO(archive_bytes)) as old, \
            tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as new:
        for name, content in change([(entry.name, old.extractfile(entry).read()) for entry in old]):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            new.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def test_corrupt_backup_is_rejected_before_any_write(backups, make_gateway):
    acme, archive_bytes, rng = make_gateway(), backups["running"].read_bytes(), random.Random(4130)
    with tarfile.open(backups["running"]) as archive:
        entries = archive.getmembers()

    def flip_bit(offset):
        return archive_bytes[:offset] + bytes([archive_bytes[offset] ^ 1]) + archive_bytes[offset + 1:]

    damaged = [b"", b"not a backup" * 100, *(archive_bytes[:entry.offset] for entry in entries),
               *(archive_bytes[:entry.offset_data + entry.size - 1] for entry in entries),
               *(flip_bit(entry.offset_data + rng.randrange(entry.size)) for entry in entries),
               flip_bit(entries[-2].offset + 30), rewrite_archive(archive_bytes, lambda files: files[:-2] + files[-1:]),
               rewrite_archive(archive_bytes, lambda files: files + files[-2:-1]),
               rewrite_archive(archive_bytes,
                               lambda files: [*files[:-1], ("waybill-backup/../../escaped", b"x"), files[-1]])]
    for content in damaged:
        assert "is not a whole backup" in run_failing_command(acme, "restore", acme.write("damaged.tar", content))
    assert "is not a whole backup" in run_failing_command(acme, "restore", "--check", "damaged.tar")
    assert "A whole backup" in acme.cli("restore", "--check",
                                        acme.write("same.tar", rewrite_archive(archive_bytes, list))).stdout
    assert "not a pipe" in run_failing_command(acme, "restore", "-")
    assert not (acme.directory / "data").exists()


def test_restore_overwrites_nothing(backups, postgres, make_gateway):
    assert "BC-ACME" in run_failing_command(make_gateway("globex"), "restore", backups["running"])
    used = make_gateway().start()
    used.register("kept", "orders")
    assert "is not the backup's" in run_failing_command(used, "restore", backups["running"])
    used.configure(key_file="new.key")
    assert "another gateway is using" in run_failing_command(used, "restore", backups["running"])
    used.stop()
    assert "a gateway has run on this database" in run_failing_command(used, "restore", backups["running"])
    used.configure(database=postgres.new_database())
    assert "belongs to an installation" in run_failing_command(used, "restore", backups["running"])
    assert not (used.directory / "new.key").exists() and not list_payload_files(used)
    used.configure(database="embedded", key_file=None)
    used.start().get("/v1/listeners/kept")


def test_a_restore_that_failed_can_be_run_again(backups, postgres, make_gateway):
    url = postgres.new_database()
    postgres.sql("CREATE SCHEMA waybill; CREATE DOMAIN waybill.users AS text", url)
    acme = make_gateway(database=url)
    assert 'type "users" already exists' in run_failing_command(acme, "restore", backups["running"])
    postgres.sql("DROP DOMAIN waybill.users", url)
    acme.cli("restore", backups["running"])
    acme.start().cli("audit", "verify", "--checkpoint", backups["facts"]["checkpoint"])


def test_backup_reports_failed_preconditions(postgres, make_gateway):
    url = postgres.new_database()
    acme = make_gateway(database=url)
    assert "nothing to back up" in run_failing_command(acme, "backup", "first.tar")
    acme.start().register("erp", "orders")
    for _ in range(2):
        acme.publish("orders", LARGE).expect(202)
    assert "never overwritten" in run_failing_command(acme, "backup", "waybill.yaml")
    lost = list_payload_files(acme)[0]
    lost.unlink()
    assert lost.name in run_failing_command(acme, "backup", "lacking.tar")
    assert "1 large payload" in acme.cli("restore", "--check", "lacking.tar").stdout

    acme.stop()
    other = make_gateway(database=postgres.new_database()).start()
    acme.configure(key_file=str(other.directory / "data/master.key"))
    assert "not this database's" in run_failing_command(acme, "backup", "first.tar")
    acme.configure(key_file=None, database=postgres.new_database())
    assert "no gateway has run" in run_failing_command(acme, "backup", "first.tar")
    acme.configure(database=url)
    postgres.sql("INSERT INTO waybill.migrations (number) VALUES (999)", url)
    assert "newer Waybill" in run_failing_command(acme, "backup", "first.tar")
    assert not (acme.directory / "first.tar").exists()


def test_an_interrupted_backup_leaves_no_file_and_shows_no_password(postgres, make_gateway):
    url = postgres.new_database()
    acme = make_gateway(database=url).start()
    with postgres.session(url) as sql:
        sql("BEGIN; LOCK waybill.edi_sent")
        backup = start_backup(acme, "whole.tar")
        postgres.wait_for_blocked(url)
        dump_pid, = Path(f"/proc/{backup.pid}/task/{backup.pid}/children").read_text().split()
        command = Path(f"/proc/{dump_pid}/cmdline").read_text()
        backup.terminate()
    assert "pg_dump" in command and postgres.password not in command
    assert backup.wait(DEFAULT_TIMEOUT_SECONDS) == 1
    assert not [*acme.directory.glob("whole.tar"), *acme.directory.glob(".*.part")]


def test_backup_is_consistent_during_traffic_and_retention(postgres, make_gateway):
    acme = make_gateway(database=postgres.new_database(), retention={"payloads": "1s", "records": "2s"}).start()
    erp, stop_event = acme.create_listener("orders", "erp"), threading.Event()
    acme.register("away", "numbers")
    for _ in range(8):
        acme.publish("orders", LARGE).expect(202)
    expiring_files, acknowledged = list_payload_files(acme), []

    def generate_traffic():
        for number in range(5000):
            acme.publish("numbers", b"%d" % number).expect(202)
            acknowledged.append(number)
            if stop_event.wait(0.01):
                return

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(generate_traffic)
        before = len(wait_until(lambda: acknowledged))
        with start_backup(acme) as backup:
            # The backup has taken its snapshot, and blocks on its reader while all eight payloads expire.
            content = backup.stdout.read(1)
            assert len(erp.all()) == 8
            count = len(acknowledged)
            wait_until(lambda: len(acknowledged) > count + 250)
            content += backup.stdout.read()
        stop_event.set()
        future.result()
    assert backup.returncode == 0
    wait_until(lambda: not any(file.exists() for file in expiring_files), "retention to go on")

    copy = make_gateway()
    copy.cli("restore", copy.write("backup.tar", content))
    copy.start().cli("audit", "verify")
    assert [message.payload for message in copy.create_listener("orders", "erp").all()] == [LARGE] * 8
    numbers = [int(message.payload) for message in copy.create_listener("numbers", "away").all()]
    assert numbers == list(range(len(numbers))) and before <= len(numbers) <= count + 1


def test_multi_chunk_database_and_payload_are_restored(make_gateway):
    acme, rng = make_gateway().start(), random.Random(4130)
    acme.register("erp", "orders")
    bodies = [rng.randbytes(size) for size in [200_000] * 50 + [20_000_000]]
    for body in bodies:
        acme.publish("orders", body).expect(202)
    acme.cli("backup", "backup.tar")
    with tarfile.open(acme.directory / "backup.tar") as archive:
        assert "waybill-backup/database/00000002" in archive.getnames()
    copy = make_gateway()
    copy.cli("restore", acme.directory / "backup.tar")
    assert [message.payload for message in copy.start().create_listener("orders", "erp").all()] == bodies


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make this mistake")
def test_restore_as_root_into_other_users_directory_is_rejected(backups, make_gateway):
    acme = make_gateway()
    (acme.directory / "data").mkdir()
    os.chown(acme.directory / "data", 65534, 65534)
    assert "run this as that user" in run_failing_command(acme, "restore", backups["running"])
