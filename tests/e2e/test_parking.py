"""Only a poison message is parked, and discarding a backlog keeps parked messages."""

import subprocess
import time

import pytest
from support import Gateway, get_binary_path, new_id, wait_until

MAX_ATTEMPTS = 3


@pytest.fixture(scope="module")
def gateway():
    with Gateway(messaging={"max_attempts": MAX_ATTEMPTS, "redelivery": {"first": "1ms", "max": "1ms"}}) as instance:
        yield instance


def create_backlog(gateway, message_count):
    """Returns a listener whose messages are their sequence numbers."""
    name = new_id("listener")
    gateway.register(name, name)
    for sequence in range(1, message_count + 1):
        gateway.publish(name, str(sequence).encode()).expect(202)
    return name


def get_parked_sequences(gateway, name):
    return [message["sequence"] for message in gateway.get(f"/v1/listeners/{name}/parked")["messages"]]


def get_backlog(gateway, name):
    return gateway.get(f"/v1/listeners/{name}")["backlog"]


@pytest.mark.parametrize("worker, poison", [("", {5}), ("worker-1", {5}), ("worker-1", {1, 2, 20})])
def test_a_worker_that_crashes_within_a_batch_gets_only_the_poison_parked(gateway, worker, poison):
    name, confirmed = create_backlog(gateway, 20), []
    while get_backlog(gateway, name):
        messages = gateway.pull(name, lease="300ms", worker=worker)
        if poison & {message["sequence"] for message in messages}:
            time.sleep(0.35)
        elif messages and gateway.confirm(name, messages)["confirmed"]:
            confirmed += [message["sequence"] for message in messages]
    assert get_parked_sequences(gateway, name) == sorted(poison)
    assert confirmed == sorted(set(range(1, 21)) - poison)


def test_a_worker_that_holds_an_isolated_message_does_not_block_other_workers(gateway):
    name = create_backlog(gateway, 3)
    for _ in range(2):
        assert len(gateway.pull(name, lease="1ms", wait="5s")) == 3
    [first] = gateway.pull(name, worker="first", wait="5s")
    assert gateway.pull(name, worker="first") == []
    [second] = gateway.pull(name, worker="second")
    assert (first["sequence"], second["sequence"]) == (1, 2)


def test_a_prefetching_listener_that_crashes_gets_only_the_poison_parked(gateway, tmp_path):
    name, output = create_backlog(gateway, 12), tmp_path / "handled"
    handler = f'body=$(cat); if [ "$body" = 5 ]; then kill -9 $PPID; else echo "$body" >> {output}; fi'
    command = [get_binary_path(), "listen", name, "--name", name, "--worker", "fixed", "--tasks", "100", "--exec",
               handler]
    for _ in range(MAX_ATTEMPTS):
        assert subprocess.run(command, cwd=gateway.directory, capture_output=True, timeout=30).returncode == -9
    with subprocess.Popen(command, cwd=gateway.directory) as listener:
        try:
            wait_until(lambda: get_backlog(gateway, name) == 0, timeout=20)
        finally:
            listener.terminate()
    assert get_parked_sequences(gateway, name) == [5]
    assert set(map(int, output.read_text().split())) == set(range(1, 13)) - {5}


def test_parked_messages_are_discarded_or_replayed_only_explicitly(gateway):
    name = create_backlog(gateway, 2)
    for _ in range(MAX_ATTEMPTS):
        gateway.settle(name, "reject", gateway.pull(name, wait="5s"))

    def post_action(action, body=None):
        return gateway.request("POST", f"/v1/listeners/{name}/{action}", body).expect(200).json()

    gateway.publish(name, b"queued").expect(202)
    assert post_action("give-up") == {"givenUp": 1}
    assert get_parked_sequences(gateway, name) == [1, 2]
    assert [post_action("replay", {"sequences": [1]})["replayed"] for _ in range(2)] == [1, 0]
    assert post_action("give-up", {"parked": True}) == {"givenUp": 1}
    assert (get_parked_sequences(gateway, name), get_backlog(gateway, name)) == ([], 1)
