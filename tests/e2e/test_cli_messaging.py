"""The command line: publish, listen and listeners."""

import base64
import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest

from support import Gateway, Reply, get_binary_path, new_id, wait_until
from support.background_process import BackgroundProcess, make_client_env
from support.environment import LOW_MEMORY_ASAN_ENV

BINARY = bytes(range(256))


@pytest.fixture(scope="module")
def gateway():
    with Gateway(messaging={"max_attempts": 2, "redelivery": {"first": "10ms", "max": "10ms"}}) as instance:
        yield instance


@pytest.fixture
def name(gateway):
    """A certified listener on the subjects `NAME.>`. Returns its name."""
    name = new_id("L")
    gateway.cli("listeners", "add", name, f"{name}.>", "--description", "Order desk")
    return name


def run_listen(gateway, name, *options, **extra):
    return gateway.cli("listen", f"{name}.>", "--name", name, *options, **extra)


def get_listener_info(gateway, name):
    return json.loads(gateway.cli("listeners", "show", name, "--json").stdout)


def test_count_consumes_only_printed_messages(gateway, name):
    for text in ("one", "two", "three"):
        gateway.cli("publish", f"tibrv://{name}.$site$", "-f", "site=oslo", input=text)
    header, payload = run_listen(gateway, name, "--count", "1").stdout.splitlines()
    assert f"{name}.oslo" in header and "site=oslo" in header and payload == "one"
    second = json.loads(gateway.cli("listen", f"tibrv://{name}.>?cmname={name}", "-n", "1", "--json").stdout)
    assert (base64.b64decode(second["payload"]), second["attempt"]) == (b"two", 1)
    assert (get_listener_info(gateway, name)["backlog"],
            get_listener_info(gateway, name)["description"]) == (1, "Order desk")
    result = run_listen(gateway, name, "--count", "2", "--give-up-backlog", "--timeout", "100ms", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "0 of 2" in result.stderr


def test_publish_reports_invalid_subject(gateway):
    for subject, expected_error in [("NOBODY.HERE", "NOBODY.HERE"), ("A.*", "wildcard"), ("tibrv://A.$x$", "dot")]:
        result = gateway.cli("publish", subject, "-f", "x=B.C", input="x", check=False)
        assert result.returncode == 1 and expected_error in result.stderr


def test_reliable_listener_and_tap_do_not_consume_messages(gateway, name):
    command = [get_binary_path(), "listen", f"{name}.*"]
    with BackgroundProcess(*command, env=make_client_env(gateway)) as reliable, \
            BackgroundProcess(*command, "--tap", "--name", new_id("tap"), env=make_client_env(gateway)) as tap:
        for observer in (reliable, tap):
            observer.wait("Listening")
        gateway.cli("publish", f"{name}.A", input="seen by all")
        for observer in (reliable, tap):
            observer.wait("seen by all")
            assert observer.terminate() == 0
    assert get_listener_info(gateway, name)["backlog"] == 1
    listeners = json.loads(gateway.cli("listeners", "--json").stdout)["listeners"]
    assert not [item for item in listeners if item["kind"] == "reliable"]


def test_output_never_overwrites_or_escapes_its_directory(gateway, name, tmp_path):
    directory = tmp_path / "in"
    directory.mkdir()
    (directory / "a.txt").write_text("mine")
    (directory / "link").symlink_to(tmp_path / "target")
    names = ["a.txt", "a.txt", "../escape", f"{tmp_path}/absolute", "..", "..\\win", ".profile", "-rf",
             "link", "x" * 300, ""]
    for number, file_name in enumerate(names):
        gateway.publish(f"{name}.A", str(number).encode(), fileName=file_name).expect(202)
    paths = run_listen(gateway, name, "--count", len(names), "--output", directory).stdout.splitlines()
    assert [open(path).read() for path in paths] == [str(number) for number in range(len(names))]
    assert (directory / "a.txt").read_text() == "mine" and os.listdir(tmp_path) == ["in"]
    assert len(os.listdir(directory)) == len(names) + 2
    assert not [entry for entry in os.listdir(directory) if entry[0] in ".-"]


def test_exec_gets_the_message_as_data_and_never_as_code(gateway, name):
    hostile = "$(touch ran) `touch ran`; touch ran '\""
    fields = {"fileName": hostile, "PATH": "/nowhere", "a-b": "c"}
    gateway.publish(f"{name}.$(touch${{IFS}}ran)", BINARY, **fields).expect(202)
    script = 'cat > got; printf "%s\\n" "$WAYBILL_FIELD_FILENAME" "$WAYBILL_FIELD_A_B" "$WAYBILL_SUBJECT"'
    printed = run_listen(gateway, name, "--count", "1", "--exec", script).stdout.splitlines()
    assert printed == [hostile, "c", f"{name}.$(touch${{IFS}}ran)"]
    assert (gateway.directory / "got").read_bytes() == BINARY and not (gateway.directory / "ran").exists()
    assert get_listener_info(gateway, name)["backlog"] == 0


def test_repeatedly_failing_exec_parks_message_for_replay(gateway, name):
    gateway.cli("publish", f"{name}.A", "--id", "PO-9", input="poison")
    assert run_listen(gateway, name, "--count", "2", "--exec", "exit 3", check=False).returncode == 1
    _, row = gateway.cli("listeners", "parked", name).stdout.splitlines()
    assert "PO-9" in row and "exited with 3" in row
    assert gateway.cli("listeners", "replay", name, "999999", check=False).returncode == 1
    gateway.cli("listeners", "replay", name, row.split()[0])
    assert "discard" in gateway.cli("listeners", "remove", name, check=False).stderr
    assert run_listen(gateway, name, "--count", "1", "--exec", "cat").stdout == "poison"
    gateway.cli("listeners", "remove", name)
    assert name not in gateway.cli("listeners", "list").stdout


def test_a_stop_signal_lets_the_program_finish(gateway, name, tmp_path):
    gateway.cli("publish", f"{name}.A", input="x")
    script = "echo started; until [ -e go ]; do sleep 0.05; done"
    with BackgroundProcess(get_binary_path(), "listen", f"{name}.>", "--name", name, "--exec", script, cwd=tmp_path,
                           env=make_client_env(gateway)) as listener:
        listener.wait("started")
        listener.process.terminate()
        (tmp_path / "go").touch()
        assert listener.finish() == 0
    assert get_listener_info(gateway, name)["backlog"] == 0


def test_a_message_that_cannot_be_printed_is_not_confirmed(gateway, name):
    gateway.cli("publish", f"{name}.A", input="precious")
    with open("/dev/full", "w") as full:
        result = subprocess.run([get_binary_path(), "listen", f"{name}.>", "--name", name], env=make_client_env(
            gateway), stdout=full, stderr=subprocess.PIPE, text=True, timeout=120)
    assert result.returncode == 1 and "No space left" in result.stderr
    assert wait_until(lambda: gateway.pull(name))[0].payload == b"precious"


def test_a_terminal_is_shown_no_control_characters(gateway, name):
    gateway.cli("publish", f"{name}.A", input="a\033[2Jb")
    master_fd, slave_fd = pty.openpty()
    with open(master_fd, "rb", buffering=0) as screen, open(slave_fd, "wb") as terminal:
        subprocess.run([get_binary_path(), "listen", f"{name}.>", "--name", name, "-n", "1"],
                       env=make_client_env(gateway), stdout=terminal, check=True, timeout=120)
        output = b""
        while output.count(b"\n") < 2:
            output += screen.read(4096)
    assert b"a\\x1b[2Jb" in output and b"\033" not in output


def test_publish_and_listen_convert_formats(gateway, name):
    incoming = {"TP": "globex", "price": 12.5, "DATA": {"$opaque": base64.b64encode(BINARY).decode()}}
    for _ in range(3):
        gateway.cli("publish", f"{name}.A", "--format=map", "--field-map=toTp=TP", input=json.dumps(incoming))
    assert run_listen(gateway, name, "-n", "1", "--format", "raw", text=False).stdout == BINARY
    packed = json.loads(run_listen(gateway, name, "-n", "1", "--format", "map", "--other-fields", "pack").stdout)
    assert packed["DATA"] == incoming["DATA"]
    assert {"toTp=globex", "price=12.5"} <= {*packed["FIELDS"].split(",")}
    document = run_listen(gateway, name, "-n", "1", "--format", "xml").stdout
    root = ElementTree.fromstring(document)
    assert root.tag == f"{{http://schemas.microsoft.com/TibcoRendezvous/Types/{name}.GTWILDCARD}}{name}.A"
    assert root.findtext("toTp") == "globex" and base64.b64decode(root.findtext("DATA")) == BINARY
    gateway.cli("publish", f"{name}.B", "--format", "xml", input=document)
    assert gateway.pull(name)[0].payload == BINARY
    assert "line 1" in gateway.cli("publish", f"{name}.A", "--format", "map", input="{", check=False).stderr


def test_large_payloads_pass_in_bounded_memory(gateway, name, tmp_path):
    def measure_peak_memory(*arguments):
        with open(tmp_path / "printed", "wb") as printed:
            process = subprocess.Popen([get_binary_path(), *map(str, arguments)], stdout=printed,
                                       env={**make_client_env(gateway), **LOW_MEMORY_ASAN_ENV})
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_maxrss * 1024

    def measure_peaks(size):
        with (tmp_path / "sent").open("wb") as sent:
            sent.truncate(size)
        return [measure_peak_memory("publish", f"{name}.A", tmp_path / "sent"),
                measure_peak_memory("listen", f"{name}.>", "--name", name, "-n", "1", "--json")]

    small, large = measure_peaks(2**20), measure_peaks(100 * 2**20 + 1)
    assert all(large_peak - small_peak < 30 * 2**20 for small_peak, large_peak in zip(small, large)), (small, large)
    printed = json.loads((tmp_path / "printed").read_bytes())
    assert base64.b64decode(printed["payload"]) == bytes(100 * 2**20 + 1)


def test_truncated_download_is_not_passed_to_exec_or_output(start_server, tmp_path):
    def respond_with_truncated_body(request):
        if request.path == "/large":
            return b"HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n" + bytes(500000)
        message = {"delivery": "d", "id": "m", "subject": "A", "size": 900000, "payloadUrl": "/large"}
        return Reply(body=json.dumps({"subject": "A", "messages": [message]}).encode())

    for options in (["--exec", "touch ran"], ["--output", "."]):
        server = start_server(default=respond_with_truncated_body)
        result = subprocess.run([get_binary_path(), "listen", "A", "--name", "n", "-n", "1", "--url", server.url,
                                 "--token", "t", *options], cwd=tmp_path, capture_output=True, timeout=120)
        outcomes = {request.path.split("/")[-1] for request in server.requests} & {"confirm", "reject"}
        assert (result.returncode, outcomes, os.listdir(tmp_path)) == (1, {"reject"}, [])
