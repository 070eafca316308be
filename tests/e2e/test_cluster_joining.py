"""Node admission checks and node status reporting."""

import shutil
import signal

import pytest

from support import Gateway, wait_until
from support.nodes import Nodes, get_node_states

LARGE = b"x" * 300_000


@pytest.fixture
def nodes(postgres):
    with Nodes(postgres) as cluster:
        yield cluster


def get_startup_error(node):
    result = node.cli("serve", check=False)
    assert result.returncode != 0
    return result.stderr


def test_node_states_track_start_stop_kill_and_freeze(nodes):
    first_node, second_node, third_node = nodes.start(3)
    assert get_node_states(first_node) == {node.private_port: "active"
                                           for node in (first_node, second_node, third_node)}
    assert [node["name"] for node in second_node.get("/v1/nodes")["nodes"]
            if node["self"]][0].endswith(f":{second_node.private_port}")
    assert sorted(path.name for path in (nodes.directory / "payloads").iterdir()) == ["incoming", "waybill-store"]

    third_node.stop()
    second_node.kill()
    wait_until(lambda: get_node_states(first_node) == {first_node.private_port: "active",
                                                       second_node.private_port: "lost"})
    metrics = first_node.request("GET", "/metrics").text
    assert 'waybill_nodes{state="active"} 1' in metrics and 'waybill_nodes{state="lost"} 1' in metrics
    second_node.start()
    assert [node["state"] for node in first_node.get("/v1/nodes")["nodes"]] == ["active"] * 2

    second_node.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: get_node_states(first_node)[second_node.private_port] == "lost", "the frozen node to be lost")
    second_node.process.send_signal(signal.SIGCONT)
    wait_until(lambda: get_node_states(first_node)[second_node.private_port] == "active", "it to be back")


def test_mismatched_node_is_rejected_with_reason(nodes, postgres):
    [first] = nodes.start(1)
    first.create_listener("files")
    first.publish("files", LARGE).expect(202)
    keyless, wrong_key = nodes.new(key_file=None), nodes.new(key_file="other.key")
    with Gateway(database=postgres.new_database()) as other_installation:
        shutil.copy(other_installation.directory / "data/master.key", wrong_key.directory / "other.key")
    assert "copy it from another node" in get_startup_error(keyless) \
        and not (keyless.directory / "data/master.key").exists()
    assert "under another key" in get_startup_error(wrong_key)
    assert "belongs to AX.BC.BC-ACME, and this node is AX.BC.BC-B" in get_startup_error(nodes.new(installation="BC-B"))
    assert "this node is OTHER.BC-ACME" in get_startup_error(nodes.new(prefix="OTHER"))

    own, copied = nodes.new(payloads=None), nodes.new(payloads="copy")
    shutil.copytree(nodes.directory / "payloads", copied.directory / "copy")
    for node in (own, copied):
        assert "is not the one that the node" in (output := get_startup_error(node)) \
            and f":{first.private_port} uses" in output
    assert get_node_states(first) == {first.private_port: "active"}

    first.stop()
    assert "is not the database's payload store" in get_startup_error(own)
    assert "belongs to another database" in get_startup_error(nodes.new(database=postgres.new_database()))


def test_payload_store_can_be_moved_restored_or_replaced(nodes):
    [node] = nodes.start(1)
    listener = node.create_listener("files", confirms=False)
    node.publish("files", LARGE).expect(202)
    node.stop()
    (nodes.directory / "payloads").rename(nodes.directory / "moved")
    node.configure(payloads=str(nodes.directory / "moved"))
    node.start()
    message = listener.wait()
    assert message.payload == LARGE

    node.stop()
    shutil.copytree(nodes.directory / "moved", nodes.directory / "restored",
                    ignore=shutil.ignore_patterns("waybill-store"))
    node.configure(payloads=str(nodes.directory / "restored"))
    node.start()
    assert message.payload == LARGE
    node.stop()
    assert "moved on to another store" in get_startup_error(nodes.new(payloads=str(nodes.directory / "moved")))

    node.configure(payloads="empty")
    node.write("empty/waybill-store", get_startup_error(node).split()[-1])
    node.start()


def test_embedded_database_accepts_installation_rename():
    with Gateway() as gateway:
        gateway.configure(installation="BC-RENAMED")
        assert gateway.restart().get("/v1/node")["installation"] == "BC-RENAMED"
