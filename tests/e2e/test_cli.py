"""The command line: setting up, sending and the audit."""

import json
import os
import subprocess

import pytest

from support import (Gateway, GatewayPair, Reply, get_binary_path, make_agreement, make_config, make_https_send,
                     make_temp_directory, new_id, reserve_port)
from support.background_process import BackgroundProcess

OPERATIONS = {"Orders/1.0/Quote": {"type": "sync", "timeout": "2m"}}


@pytest.fixture(scope="module")
def pair():
    with GatewayPair() as instance:
        yield instance.apply(operations=OPERATIONS)


def run_waybill(*arguments, cwd="/", **environment):
    return subprocess.run([get_binary_path(), *map(str, arguments)], cwd=cwd, env={**os.environ, **environment},
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_help_version_and_usage_errors():
    assert run_waybill("--version").stdout.startswith("waybill 0.")
    assert "--partner" in run_waybill("audit", "list", "--help").stdout
    for invalid_arguments in ([], ["audit"], ["frobnicate"], ["send", "a.xml"], ["serve", "--bogus"]):
        result = run_waybill(*invalid_arguments)
        assert (result.returncode, result.stdout) == (2, "") and result.stderr
    assert "-c FILE" in run_waybill("audit", "list").stderr


def test_init_output_passes_check_and_serves():
    directory, port = make_temp_directory("init") / "new", reserve_port()
    options = ["--host", "initech", "--public-port", reserve_port(), "--private-port", port]
    assert run_waybill("init", directory, *options).returncode == 0
    assert run_waybill("init", directory).returncode == 1
    assert run_waybill("check", cwd=directory).stdout == "waybill.yaml is valid\ntrading.yaml is valid\n"
    settings = directory / "waybill.yaml"
    with BackgroundProcess(get_binary_path(), "-c", settings, "serve") as server_process:
        try:
            assert run_waybill("listen", "A", "-c", settings, "--retry", "2m", "--timeout", "1ms").returncode == 0
            assert "+ hosts.initech" in run_waybill("apply", "-c", settings).stdout
        finally:
            assert server_process.terminate() == 0


def test_check_detects_file_type_and_needs_no_other_file(tmp_path):
    (tmp_path / "partners.yml").write_text("partners:\n  globex: {as2_id: GLOBEX}\n")
    assert run_waybill("check", "partners.yml", cwd=tmp_path).returncode == 0
    (tmp_path / "trading.yaml").write_text("partners:\n  a: {colour: red}\n  b: {size: 2}\n")
    result = run_waybill("check", "--json", cwd=tmp_path)
    assert result.returncode == 1 and "trading.yaml:2:" in result.stderr
    assert [problem["line"] for problem in parse_json_lines(result)[0]["problems"]] == [2, 3]
    (tmp_path / "node.yaml").write_text("installation: X\nprivat: {}\n")
    assert "node.yaml:2:" in run_waybill("check", "node.yaml", cwd=tmp_path).stderr
    assert "absent.yaml" in run_waybill("check", "absent.yaml", cwd=tmp_path).stderr


def test_options_override_environment_and_environment_overrides_config_file(pair):
    acme, globex = pair.acme, pair.globex
    to_globex = {"WAYBILL_URL": globex.url, "WAYBILL_TOKEN": globex.token}

    def get_exported_host(*options, **environment):
        result = run_waybill("export", *options, cwd=acme.directory, **environment)
        return result.stdout.split("hosts:")[1].split()[0] if result.returncode == 0 else result.stderr

    assert get_exported_host() == "acme:"
    assert get_exported_host(**to_globex) == "globex:"
    assert get_exported_host("-c", "waybill.yaml", **to_globex) == "acme:"
    assert get_exported_host("--url", acme.url + "/", "--token", acme.token, **to_globex) == "acme:"
    assert "no token" in get_exported_host("--url", globex.url)
    assert "token" in get_exported_host("--token", "wrong")
    assert "no answer from the gateway" in get_exported_host("--url", f"http://127.0.0.1:{reserve_port()}", "--token",
                                                             "t")


def test_apply_shows_the_difference_and_export_applies_again(pair):
    changed = {**pair.make_config(pair.acme, operations=OPERATIONS), "listeners": {"erp": {"subject": "ERP.>"}}}
    assert "+ listeners.erp" in pair.acme.apply(changed, "--dry-run").stdout
    exported = pair.acme.cli("export").stdout
    assert "erp" not in exported and "PRIVATE KEY" not in exported
    assert "No changes" in pair.acme.cli("apply", pair.acme.write("exported.yaml", exported)).stdout


def test_send_many_files_and_wait_without_taking_a_listeners_messages(pair):
    outcomes, inbox = pair.acme.inbox, pair.globex.inbox
    files = [pair.acme.write(f"{new_id('order ü')}.xml", f"<order n='{n}'/>") for n in range(30)]
    reports = parse_json_lines(pair.acme.cli("send", *files, "--to", "globex", "--wait", "--json"))
    assert sorted(report["file"] for report in reports) == sorted(map(str, files))
    for report in reports:
        assert report["state"] == "completed"
        assert outcomes.wait("INITIATOR.RESPONSE", report["transactionID"]).fields["statusCode"] == "200"
    for file in files:
        arrived = inbox.wait("RESPONDER.REQUEST", fileName=file.name, contentType="application/xml")
        assert arrived.payload == file.read_bytes()


def test_send_from_standard_input_is_idempotent_under_an_id(pair):
    send_arguments = ["send", "--to", "globex", "--id", new_id(), "--field", "closure=a=b c"]
    assert "accepted (" in pair.acme.cli(*send_arguments, input="one").stdout
    assert "accepted before" in pair.acme.cli(*send_arguments, input="one").stdout
    assert pair.acme.cli(*send_arguments, input="two", check=False).returncode == 1
    assert pair.acme.inbox.wait("INITIATOR.RESPONSE", send_arguments[4]).fields["closure"] == "a=b c"


def test_send_refuses_bad_input_before_sending_anything(pair):
    good = pair.acme.write("good.txt", "good")
    before = pair.acme.list_conversations(limit=1)
    for arguments, expected_error in [([good, "absent.xml"], "absent.xml"), ([good, "."], "directory"),
                                      ([good, good, "--id", "x"], "one message"), ([good, "--id", ""], "empty"),
                                      ([good, "--field", "x"], "NAME=VALUE"), ([good, "-f", "tpName=other"], "twice"),
                                      ([good, "--timeout", "soon"], "--timeout")]:
        result = pair.acme.cli("send", "--to", "globex", *arguments, check=False)
        assert result.returncode == 1 and expected_error in result.stderr, result
    assert pair.acme.list_conversations(limit=1) == before
    assert "nobody" in pair.acme.cli("send", good, "--to", "nobody", check=False).stderr


def test_send_together_makes_attachments(pair):
    files = {"order.xml": b"<a/>\n", 'dra"wing é.bin': bytes(range(256)) * 2000}
    paths = [pair.acme.write(name, content) for name, content in files.items()]
    send_arguments = ["send", *paths, "--to", "globex", "--together", "--id", new_id(), "--wait", "--json"]
    assert [parse_json_lines(pair.acme.cli(*send_arguments))[0]["duplicate"] for _ in range(2)] == [False, True]
    arrived = pair.globex.inbox.all("RESPONDER.REQUEST", send_arguments[-3])
    assert {message.fields["fileName"]: message.payload for message in arrived} == files


def test_send_writes_the_reply(pair):
    subject, name = pair.globex.make_subject("RESPONDER.RESPONSE"), new_id("desk")
    reply_command = f'{get_binary_path()} publish {subject} -f "closure=$WAYBILL_FIELD_CLOSURE"'
    # The inbox claims the requests of earlier tests.
    pair.globex.inbox.all()
    pair.globex.register(name, pair.globex.make_subject("RESPONDER.REQUEST"))
    with BackgroundProcess(get_binary_path(),
                           "listen", pair.globex.make_subject("RESPONDER.REQUEST"), "--name", name, "--count", "2",
                           "--exec", f"tr a-z A-Z | {reply_command}", cwd=pair.globex.directory) as responder:
        send_arguments = ["send", "--to", "globex", "--operation", "Orders/1.0/Quote", "-o"]
        assert pair.acme.cli(*send_arguments, "-", input="price?").stdout == "PRICE?"
        pair.acme.cli(*send_arguments, "reply.txt", input="stock?")
        assert (pair.acme.directory / "reply.txt").read_text() == "STOCK?"
        assert responder.finish() == 0
    pair.globex.cli("listeners", "remove", name)


def test_failure_resend_cancel_and_the_audit(gateway, start_server):
    def respond(request):
        return {b"bad": Reply(403 if len(server.requests) == 1 else 200), b"slow": Reply(503)}[request.body]
    server = start_server(default=respond)
    gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(server.url, tls="off"))))
    bad, slow = new_id("bad"), new_id("slow")

    result = gateway.cli("send", "--to", "globex", "--id", bad, "--wait", input="bad", check=False)
    assert result.returncode == 1 and "failed: 403" in result.stdout
    timeline = gateway.cli("audit", "show", bad).stdout
    [failed] = parse_json_lines(gateway.cli("audit", "show", bad, "--json"))
    assert "acme to globex" in timeline and all(event["kind"] in timeline for event in failed["events"])
    assert "completed" in gateway.cli("resend", failed["id"], "--wait").stdout

    result = gateway.cli("send", "--to", "globex", "--id", slow, "--timeout=200ms", input="slow", check=False)
    assert result.returncode == 1 and "still pending" in result.stdout
    assert "Cancelled" in gateway.cli("cancel", slow).stdout
    assert gateway.cli("cancel", slow, check=False).returncode == 1
    assert "no conversation" in gateway.cli("audit", "show", "../nothing", check=False).stderr

    header, row = gateway.cli("audit", "list", "--state", "failed", "--since", "1h").stdout.splitlines()
    assert row.index(bad) == header.index("TRANSACTION") and row.startswith(failed["id"])
    [page] = parse_json_lines(gateway.cli("audit", "list", "--partner", "globex", "--limit", "2", "--json"))
    assert [item["state"] for item in page["conversations"]] == ["cancelled", "completed"]
    assert failed["id"] in gateway.cli("audit", "list", "--after", page["next"]).stdout


def test_a_private_port_with_tls_is_reached_through_the_settings_or_trust():
    gateway = Gateway(private={"tls": {"certificate": "tls.crt", "key": "tls.key"}})
    try:
        gateway.start(wait=False).cli("listen", "A", "--retry", "2m", "--timeout", "1ms")
        remote = ["listeners", "--url", gateway.url.replace("http", "https"), "--token", gateway.token]
        assert "certificate" in run_waybill(*remote).stderr
        assert run_waybill(*remote, "--trust", gateway.directory / "tls.crt").stdout.startswith("NAME")
    finally:
        gateway.close()
