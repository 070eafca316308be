"""The C++ client library, through programs/private_process.cpp."""

import contextlib
import json
import signal

import pytest

from support import Gateway, Reply, get_binary_path, new_id, wait_until
from support.background_process import BackgroundProcess, make_client_env


@pytest.fixture(scope="module")
def gateway():
    with Gateway(messaging={"redelivery": {"first": "50ms", "max": "50ms"}}) as instance:
        yield instance


@pytest.fixture
def start(gateway):
    """Starts a sender or a listener, and waits until it is ready."""
    with contextlib.ExitStack() as processes:
        def start_process(role, env=None, ready=True, **options):
            process = processes.enter_context(BackgroundProcess(
                get_binary_path().parent / "private_process", role, *(f"{k}={v}" for k, v in options.items()),
                env={**make_client_env(gateway), **(env or {})}))
            if ready:
                process.wait("ready")
            return process
        yield start_process


class Queue:
    """A subject of its own, with a certified listener."""

    def __init__(self, gateway):
        self.gateway, self.name = gateway, new_id("queue")
        self.subject = f"TEST.{self.name}"
        self.address = f"tibrv://{self.subject}?cmname={self.name}"
        self.listener = gateway.create_listener(self.subject, self.name)

    def publish(self, *texts):
        for text in texts:
            self.gateway.publish(self.subject, str(text).encode()).expect(202)

    def list_payloads(self):
        return [message.payload.decode() for message in self.listener.all()]

    def wait_until_empty(self):
        wait_until(lambda: self.gateway.get(f"/v1/listeners/{self.name}")["backlog"] == 0, "an empty backlog")


@pytest.fixture
def queue(gateway):
    return Queue(gateway)


def make_number_strings(first, end):
    return [str(number) for number in range(first, end)]


def format_first_attempts(texts):
    return [f"{text} 1" for text in texts]


def test_repeatedly_killed_sender_delivers_once_and_in_order(start, queue, tmp_path):
    for first in range(0, 300, 100):
        sender = start("send", ledger=tmp_path / "ledger")
        sender.write_lines(*(f"send {queue.subject} {text}" for text in make_number_strings(first, first + 100)))
        sender.wait("sent", 100)
        sender.kill()
    with (tmp_path / "ledger").open("ab") as ledger:
        ledger.write(b"\xf1WBR\x01torn")
    sender = start("send", ledger=tmp_path / "ledger")
    sender.write_lines("flush")
    assert sender.wait("flush") == ["ok"]
    assert queue.list_payloads() == make_number_strings(0, 300)
    second = start("send", ready=False, ledger=tmp_path / "ledger")
    assert "another sender is using" in second.wait("ended")[0]


def test_sender_and_listeners_survive_gateway_restart(gateway, start, queue, tmp_path):
    worker = start("listen", subject=queue.address, confirm="later")
    observer = start("listen", subject=queue.subject)
    sender = start("send")
    sender.write_lines(f"send {queue.subject} 0")
    worker.wait("got 0")
    gateway.kill()
    worker.write_lines("confirm")
    late = start("send", ledger=tmp_path / "ledger")
    sender.write_lines(*(f"send {queue.subject} {text}" for text in make_number_strings(1, 50)), "flush 1")
    assert "yet to take" in sender.wait("flush")[0]
    worker.wait("outage")
    observer.wait("lost")
    gateway.start()
    assert worker.wait("got", 50) == format_first_attempts(make_number_strings(0, 50))
    late.write_lines(f"send {queue.subject} last")
    worker.wait("got last")
    worker.write_lines("confirm")
    queue.wait_until_empty()
    wait_until(lambda: queue.publish("ping") or observer.get_lines_after("got ping"), "the reliable listener's return")
    assert [sender.finish(), late.finish(), worker.finish(), observer.finish()] == [0, 0, 0, 0]
    assert len(sender.get_lines_after("outage")) == 1


def test_sender_retries_transient_errors_with_same_transaction_id(start, start_server):
    def make_problem_reply(status, code):
        return Reply(status, json.dumps({"detail": "not now", "statusCode": code}).encode())
    accepted = Reply(202, json.dumps({"conversation": "c"}).encode())
    server = start_server(make_problem_reply(429, 709), make_problem_reply(503, 707), None,
                          make_problem_reply(401, 705), default=accepted)
    sender = start("send", env={"WAYBILL_URL": server.url})
    sender.write_lines("send tibrv://A.$site$ first site x/y", "send A.B second", "flush")
    assert sender.wait("flush") == ["ok"]
    assert [request.body for request in server.requests] == [b"first"] * 5 + [b"second"]
    assert {(request.path, request.query["transactionID"]) for request in server.requests[:5]} == {
        ("/v1/subjects/A.x%2Fy", sender.get_lines_after("sent first")[0])}


def test_a_refused_message_is_reported_and_kept_until_it_is_retried(gateway, start, queue, tmp_path):
    subject = f"TEST.{new_id()}"
    sender = start("send", ledger=tmp_path / "ledger")
    sender.write_lines(f"send {subject} stray", f"send {queue.subject} fine", "flush")
    assert "refused 1" in sender.wait("flush")[0] and sender.get_lines_after("refused") == ["stray"]
    assert queue.list_payloads() == ["fine"]
    sender.kill()
    listener = gateway.create_listener(subject)
    sender = start("send", ledger=tmp_path / "ledger")
    sender.write_lines("retry", "flush")
    assert sender.wait("flush") == ["ok"] and subject in sender.get_lines_after("kept stray")[0]
    assert listener.wait().payload == b"stray"


def test_sender_receives_advisories_after_reconnect(gateway, start, queue):
    name, unconsumed_queue = new_id("sender"), Queue(gateway)
    sender = start("send", name=name)
    sender.write_lines(f"send {queue.subject} a transactionID good", "flush")
    assert sender.wait("flush") == ["ok"] and sender.finish() == 0
    queue.listener.wait()
    sender = start("send", name=name)
    sender.write_lines(f"send {unconsumed_queue.subject} b transactionID bad timeLimit 100ms")
    assert sender.wait("advisory confirmed good") == [queue.name]
    sender.wait("advisory complete good")
    sender.wait("advisory failed bad")


def test_single_dispatcher_preserves_order_and_exception_rejects(gateway, start, queue):
    queue.publish(*make_number_strings(0, 40), "throw")
    worker = start("listen", subject=queue.address, tasks=7)
    assert worker.wait("got", 41) == format_first_attempts(make_number_strings(0, 40)) + ["throw 2"]
    queue.wait_until_empty()
    assert worker.finish() == 0


def test_dispatchers_run_concurrently(start, queue):
    queue.publish(*make_number_strings(0, 8))
    worker = start("listen", subject=queue.address, dispatchers=4, together=4)
    assert sorted(worker.wait("got", 8)) == format_first_attempts(make_number_strings(0, 8))


def test_heartbeats_extend_leases_and_crash_triggers_redelivery(gateway, start, queue):
    queue.publish("a", "b", "c")
    lease_holder = start("listen", subject=queue.address, confirm="later", tasks=2)
    lease_holder.wait("got", 2)
    other = start("listen", subject=queue.address)
    other.wait("got c")
    assert gateway.pull(queue.name, wait="5s") == [] and other.get_lines_after("got") == ["c 1"]
    lease_holder.kill()
    assert other.wait("got", 3) == ["c 1", "a 2", "b 2"]
    queue.wait_until_empty()


def test_late_confirmation_from_suspended_worker_is_ignored(start, queue):
    queue.publish("a")
    lease_holder = start("listen", subject=queue.address, confirm="later", tasks=1)
    lease_holder.wait("got a")
    lease_holder.process.send_signal(signal.SIGSTOP)
    assert start("listen", ready=False, subject=queue.address, receive=60000).wait("ended") == ["ok"]
    lease_holder.process.send_signal(signal.SIGCONT)
    lease_holder.write_lines("confirm")
    queue.publish("b")
    assert lease_holder.wait("got", 2) == ["a 1", "b 1"]


def test_clean_stop_releases_messages_immediately(gateway, start, queue):
    queue.publish("a", "b")
    worker = start("listen", ready=False, subject=queue.address, receive=60000)
    assert worker.finish() == 0 and worker.get_lines_after("got") == ["a"]
    assert [message.payload for message in gateway.pull(queue.name)] == [b"b"]


def test_reconnecting_listener_can_discard_backlog(start, queue):
    queue.publish("old")
    worker = start("listen", ready=False, subject=queue.address, backlog="give-up", receive=50)
    assert worker.finish() == 0 and worker.lines == ["nothing", "ended ok"]
    queue.publish("new")
    assert queue.list_payloads() == ["new"]


def test_a_wrong_token_or_a_removed_name_ends_a_listener(gateway, start, queue):
    unauthenticated_listener = start("listen", ready=False, subject=queue.address, env={"WAYBILL_TOKEN": "wrong"})
    assert "token" in unauthenticated_listener.wait("ended failed")[0]
    worker = start("listen", subject=queue.address)
    gateway.request("DELETE", f"/v1/listeners/{queue.name}").expect(204)
    assert queue.name in worker.wait("stopped failed")[0]


def test_a_large_payload_passes_through_the_ledger_and_the_listener(start, queue, tmp_path):
    (tmp_path / "large").write_bytes(b"123456789\n" * 2_000_000)
    sender = start("send", ledger=tmp_path / "ledger")
    sender.write_lines(f"file {queue.subject} {tmp_path / 'large'}", "flush")
    assert start("listen", subject=queue.address).wait("got") == ["2000000-lines 1"]
    assert sender.wait("flush") == ["ok"] and (tmp_path / "ledger").stat().st_size < 100
