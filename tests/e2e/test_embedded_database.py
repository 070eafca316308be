"""`database: embedded`: the gateway's own PostgreSQL, with unusual paths and after crashes."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import Gateway, get_binary_path, wait_until

# Too long for a socket's address, with characters that libpq and the shell read specially.
SPECIAL_CHARACTER_PATH = "private/it's, " + "long" * 30


def get_cluster_path(gateway):
    return gateway.directory / gateway.settings["data_dir"] / "postgres"


def get_server_pid(gateway):
    return int((get_cluster_path(gateway) / "postmaster.pid").read_text().split()[0])


def read_process_status(process_id):
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def has_ended(process_id):
    try:
        return read_process_status(process_id)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def run_sql(gateway, statement):
    command = ["psql", "-XAt", "--host=/proc/self/cwd", "--username=waybill", "--command", statement]
    return subprocess.check_output(command, cwd=get_cluster_path(gateway), text=True).strip()


def get_startup_error(gateway, **settings):
    """Starts a second gateway on other ports, asserts that it fails, and returns its stderr."""
    ports = {"public": {"listen": "127.0.0.1:0", "tls": "off"},
             "private": {"listen": "127.0.0.1:0", "admin_token": "second"}}
    file = gateway.write("second.yaml", {**gateway.settings, **ports, **settings})
    result = gateway.cli("serve", "-c", file, check=False)
    assert result.returncode != 0
    return result.stderr


def has_test_listener(gateway):
    return gateway.request("GET", "/v1/listeners/kept").status == 200


@pytest.fixture(scope="module")
def gateway():
    instance = Gateway(data_dir=SPECIAL_CHARACTER_PATH)
    (instance.directory / "private").mkdir(mode=0o700)
    # Simulates a gateway that was killed during its first start.
    partial_cluster = get_cluster_path(instance).with_suffix(".new")
    partial_cluster.mkdir(parents=True)
    (partial_cluster / "PG_VERSION").write_text("9\n")
    with instance:
        instance.register("kept", "a.b")
        yield instance


def test_database_is_private_and_durable(gateway):
    names = ["listen_addresses", "fsync", "synchronous_commit", "server_encoding"]
    assert [run_sql(gateway, f"SHOW {name}") for name in names] == ["", "on", "on", "UTF8"]
    for directory in [get_cluster_path(gateway), gateway.directory / "private"]:
        assert directory.stat().st_mode & 0o777 == 0o700
    assert not get_cluster_path(gateway).with_suffix(".new").exists()


def test_database_runs_in_separate_session(gateway):
    assert os.getsid(get_server_pid(gateway)) != os.getsid(gateway.process.pid)


def test_a_second_gateway_is_refused(gateway):
    server = get_server_pid(gateway)
    assert "another gateway is using" in get_startup_error(gateway)
    assert gateway.is_ready() and get_server_pid(gateway) == server


def test_database_is_restarted_after_crash(gateway):
    restarts = gateway.log.count("the embedded database runs again")
    os.kill(get_server_pid(gateway), signal.SIGKILL)
    wait_until(lambda: gateway.log.count("the embedded database runs again") > restarts)
    wait_until(lambda: has_test_listener(gateway))
    # This server was started while the gateway's ports were open, and must not have inherited them.
    gateway.kill()
    assert has_test_listener(gateway.start())


def test_database_exits_when_gateway_is_killed(gateway):
    server = get_server_pid(gateway)
    gateway.kill()
    wait_until(lambda: has_ended(server))
    assert has_test_listener(gateway.start())


def test_database_shuts_down_cleanly_and_ignores_stale_pid_file(gateway):
    server, pid_file = get_server_pid(gateway), get_cluster_path(gateway) / "postmaster.pid"
    lines, owner = pid_file.read_text().splitlines(keepends=True), pid_file.stat().st_uid
    gateway.stop()
    assert has_ended(server) and not pid_file.exists()

    # After a reboot, the number may be that of any process of the same user.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner) as unrelated_process:
        pid_file.write_text("".join([f"{unrelated_process.pid}\n", *lines[1:]]))
        assert has_test_listener(gateway.start())
        assert unrelated_process.poll() is None


def test_database_log_size_is_bounded(gateway):
    log = get_cluster_path(gateway).with_suffix(".log")
    run_sql(gateway, "DO $$ BEGIN RAISE LOG '%', repeat('x', 5000000); END $$")
    wait_until(lambda: log.stat().st_size < 2**20)


def test_a_copy_of_the_data_works(gateway):
    gateway.stop()
    shutil.copytree(get_cluster_path(gateway).parent, gateway.directory / "copy")
    (gateway.directory / "copy/postgres").chmod(0o755)
    gateway.configure(data_dir="copy")
    assert has_test_listener(gateway.start())


def test_data_of_other_version_is_rejected_and_unmodified(gateway):
    (gateway.directory / "old/postgres").mkdir(parents=True)
    version = gateway.write("old/postgres/PG_VERSION", "8.4\n")
    assert "8.4" in get_startup_error(gateway, data_dir="old")
    assert list(version.parent.iterdir()) == [version]


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_database_runs_as_unprivileged_user():
    gateway = Gateway()
    try:
        program = shutil.copy(get_binary_path(), gateway.directory)
        for path in [gateway.directory, *gateway.directory.iterdir()]:
            shutil.chown(path, "nobody")
        with (gateway.directory / "serve.log").open("ab") as log:
            gateway.process = subprocess.Popen([program, "serve"], cwd=gateway.directory, user="nobody",
                                               group="nogroup", extra_groups=[], stdout=log, stderr=log)
        gateway.wait_until_ready()
        assert read_process_status(get_server_pid(gateway))["Uid"] == read_process_status(gateway.process.pid)["Uid"]
    finally:
        gateway.close()
