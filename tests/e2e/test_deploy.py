"""The files that `cmake --install` installs, and those in deploy/."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import types

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from support import (ROOT, Gateway, Reply, fetch, get_binary_path, make_agreement, make_config, make_https_send,
                     make_temp_directory, require, reserve_port, wait_until)
from support.api import Api
from support.daemon import Daemon

COMPOSE = ROOT / "deploy/compose"


def find_program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    require(path, f"{name} is not installed")
    return path


def run_program(name, *arguments, **options):
    result = subprocess.run([find_program(str(name)), *map(str, arguments)], capture_output=True, text=True, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def installed():
    root = make_temp_directory("root")
    run_program("cmake", "--install", get_binary_path().parent, "--prefix", "/usr",
                env={**os.environ, "DESTDIR": str(root)})
    return root / "usr"


def test_the_man_page_has_every_command_and_option_of_the_help(installed):
    page = run_program("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n",
                       installed / "share/man/man1/waybill.1")
    sections = {found[0]: found[1] for found in re.findall(r"^   waybill ([a-z0-9 ]*[a-z0-9])(.*?)(?=^ {0,3}\w)", page,
                                                           re.M | re.S)}
    commands = re.findall(r"^  ([a-z]+) ", run_program(get_binary_path(), "--help").split("Subcommands:")[1], re.M)
    assert {name.split()[0] for name in sections} == set(commands) and len(commands) > 15
    for name in ("send", "listen", "audit list", "restore"):
        own = run_program(get_binary_path(), *name.split(), "--help").split("Options of every command")[0]
        assert set(re.findall(r"--[a-z-]+", own)) - {"--help"} <= set(re.findall(r"--[a-z-]+", sections[name]))


# Each script prints the completions for its arguments, one per line, or FILES.
BASH_COMPLETION_DRIVER = """source "$1"; shift; COMP_WORDS=(waybill "$@"); COMP_CWORD=$#
compopt() { echo FILES; }; _waybill; printf '%s\\n' "${COMPREPLY[@]}" """
ZSH_COMPLETION_DRIVER = """fpath=(${1:h}); shift; words=(waybill "$@"); CURRENT=$#words; PREFIX=$words[-1]
_files() { echo FILES }; _describe() { print -rl -- ${(M)${${(P)2}%%:*}:#$PREFIX*} }; autoload _waybill; _waybill"""


@pytest.mark.parametrize("shell, driver, script",
                         [("bash", BASH_COMPLETION_DRIVER, "bash-completion/completions/waybill"),
                          ("zsh", ZSH_COMPLETION_DRIVER, "zsh/vendor-completions/_waybill")], ids=["bash", "zsh"])
def test_completion(installed, shell, driver, script):
    def get_completions(line):
        return set(run_program(shell, "-c", driver, shell, installed / "share" / script, *line.split(" ")).split())

    assert get_completions("res") == {"resend", "restore", "resume"}
    assert get_completions("-c audit evidence ") == {"export", "verify"}
    assert get_completions("audit verify --c") == {"--config", "--checkpoint"}
    assert get_completions("send order.xml --to audit --wa") == {"--wait"}
    assert get_completions("send --to ") == get_completions("serve ") == set()
    assert get_completions("restore ") == get_completions("serve -c ") == {"FILES"}


def test_systemd_unit_is_valid_and_hardened(installed):
    unit = installed / "lib/systemd/system/waybill.service"
    run_program("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    here = make_temp_directory("unit") / unit.name
    here.write_text(unit.read_text().replace("ExecStart=waybill", f"ExecStart={installed}/bin/waybill"))
    run_program("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", here)


def test_init_can_keep_the_data_apart_from_the_settings(tmp_path):
    run_program(get_binary_path(), "init", "etc", "--data-dir", "var/lib: waybill", cwd=tmp_path)
    assert yaml.safe_load((tmp_path / "etc/waybill.yaml").read_text())["data_dir"] == f"{tmp_path}/var/lib: waybill"


def test_dashboard_uses_only_existing_metrics_and_labels(gateway, start_server):
    gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(
        start_server(default=Reply(404)).url, tls="off")), listeners={"erp": {"subject": "orders"}}))
    gateway.wait_for_state(gateway.send(b"an order", "globex"), "failed")
    wait_until(lambda: "sealed" in gateway.request("GET", "/metrics").text)
    families = text_string_to_metric_families(gateway.request("GET", "/metrics").text)
    labels = {sample.name: {"instance", *sample.labels} for family in families for sample in family.samples}

    panels = json.loads((ROOT / "deploy/grafana/waybill.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    assert len(targets) > 10
    for target in targets:
        name, = re.findall(r"waybill_\w+", target["expr"])
        used_labels = re.findall(r"by \((.*?)\)",
                                 target["expr"]) + re.findall("{{(.*?)}}", target.get("legendFormat", ""))
        assert set(re.findall(r"\w+", " ".join(used_labels))) <= labels[name], target


def rewrite_compose_file(name, replacements):
    """Returns the compose file `name` with `replacements` applied, for servers on loopback."""
    text = (COMPOSE / name).read_text()
    assert all(original in text for original in replacements)
    return re.sub("|".join(map(re.escape, replacements)), lambda found: str(replacements[found[0]]), text)


def make_daemon(name, options, file, replacements):
    daemon_process = Daemon(name)
    (daemon_process.home / file).write_text(rewrite_compose_file(file, replacements(daemon_process)))
    daemon_process.command = [find_program(name), *options, daemon_process.home / file]
    return daemon_process


def test_the_configurations_of_the_compose_file_make_a_cluster(postgres):
    services = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]
    # The NATS password looks like a number.
    secrets = {"POSTGRES_PASSWORD": postgres.password, "NATS_PASSWORD": "12e45", "WAYBILL_ADMIN_TOKEN": "7" * 48}

    def get_service_env(service):
        return {name: re.sub(r"\$\{(\w+):[-?](.*?)}", lambda found: secrets.get(found[1], found[2]), value)
                for name, value in services[service]["environment"].items()}

    shared, public = make_temp_directory("shared"), reserve_port()
    run_program("sh", "-c", services["setup"]["entrypoint"][-1].replace("/var/lib/waybill", str(shared)),
                env={"PATH": str(get_binary_path().parent)})
    nats = make_daemon("nats-server", ["--config"], "nats.conf",
                       lambda server: {"0.0.0.0:4222": f"127.0.0.1:{server.port}", "/data": f'"{server.home}"'})
    nats.env = get_service_env("nats")
    balancer = make_daemon("haproxy", ["-f"], "haproxy.cfg", lambda server: {
        "bind ": "bind 127.0.0.1", "8443": public, "8080": server.port, "node1:": "127.0.0.2:", "node2:": "127.0.0.3:",
        "parse-resolv-conf": f"nameserver unused 127.0.0.1:{reserve_port()}"})
    database = postgres.new_database().split("@")[1]
    with nats, contextlib.ExitStack() as stack:
        def start_node(service, address):
            gateway = Gateway(env=get_service_env(service))
            gateway.url = f"http://{address}:{balancer.port}"
            gateway.write("waybill.yaml", rewrite_compose_file("waybill.yaml", {
                "0.0.0.0": address, "8443": public, "8080": balancer.port, "/var/lib/waybill": shared,
                "postgres:5432/waybill": database, "nats:4222": f"127.0.0.1:{nats.port}"}))
            return stack.enter_context(gateway)

        first, _ = start_node("node1", "127.0.0.2"), start_node("node2", "127.0.0.3")
        stack.enter_context(balancer)
        wait_until(lambda: list(nats.home.rglob("WAYBILL_IN_AX_BC_BC-ACME")), "the bridge to make its streams")
        front = Api(f"http://127.0.0.1:{balancer.port}", secrets["WAYBILL_ADMIN_TOKEN"], "BC-ACME")
        first.cli("apply", shared / "keys/trading.yaml")
        erp, large = front.create_listener("orders"), b"order" * 100_000
        front.publish("orders", large).expect(202)
        first.stop()
        assert [message.payload for message in erp.all()] == [large]
        trust = types.SimpleNamespace(certificate=shared / "keys/tls.crt")
        assert fetch("GET", f"https://127.0.0.1:{public}/metrics", trust=trust).status == 404
