"""Slow, dripping and unavailable partners: each wait has a timeout and delays no other partner."""

import contextlib
import socketserver
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import Gateway, Reply, make_agreement, make_config, make_https_send, new_id, require, wait_until
from support.as2 import wait_for_outcome

NO_RETRY = {"first": "1h", "max": "1h", "give_up_after": "2h"}
RESPONSE_HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 1000000000000\r\n\r\n"


class _DripHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.opened.set()
        with contextlib.suppress(OSError):
            self.request.sendall(self.server.prefix)
            while not self.server.closing.wait(self.server.interval):
                self.request.sendall(self.server.chunk)
        self.server.disconnected.set()


class DrippingServer(socketserver.ThreadingTCPServer):
    """Sends `prefix`, and then `chunk` at each interval without end."""

    request_queue_size = 4096

    def __init__(self, prefix=RESPONSE_HEAD, chunk=b"x", interval=0.2):
        super().__init__(("127.0.0.1", 0), _DripHandler)
        self.prefix, self.chunk, self.interval = prefix, chunk, interval
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.opened, self.disconnected, self.closing = threading.Event(), threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def add_partner(gateway, url, **settings):
    """A new partner for each test, so that none inherits another's queue."""
    name = new_id("partner")
    entry = make_agreement("acme", name, make_https_send(url, tls="off", **settings), receive=None)
    gateway.apply(make_config(entry, partners={name: {"as2_id": name}}))
    return name


def get_failures(gateway, sent):
    return [event["detail"] for event in gateway.get_conversation(sent)["events"] if event["kind"] == "attempt-failed"]


@pytest.mark.parametrize("prefix, chunk", [
    (RESPONSE_HEAD, b"x"), (b"HTTP/1.1 200 OK\r\n", b"A: b\r\n"), (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
], ids=["body", "headers", "informational"])
def test_dripping_response_runs_into_the_timeout(gateway, prefix, chunk):
    with DrippingServer(prefix, chunk) as server:
        sent = gateway.send(b"order", add_partner(gateway, server.url, timeout="2s", retry=NO_RETRY))
        assert "for 2s" in wait_until(lambda: get_failures(gateway, sent), "the timeout", timeout=20)[0]


def test_endless_response_body_is_cut_off(gateway):
    with DrippingServer(chunk=b"x" * 65536, interval=0.01) as server:
        sent = gateway.send(b"order", add_partner(gateway, server.url))
        assert wait_for_outcome(gateway, sent)["statusCode"] == "200"


def test_time_limit_aborts_transfer_and_reports_unknown_result(gateway):
    with DrippingServer() as server:
        sent = gateway.send(b"order", add_partner(gateway, server.url), timeLimit="2s")
        fields = wait_for_outcome(gateway, sent)
        assert fields["statusCode"] == "711" and "may have received it" in fields["statusMsg"]
        assert server.disconnected.wait(20)


def test_cancel_aborts_a_transfer(gateway):
    with DrippingServer() as server:
        sent = gateway.send(b"order", add_partner(gateway, server.url))
        assert server.opened.wait(20)
        gateway.request("POST", f"/v1/conversations/{sent['conversation']}/cancel").expect(200)
        assert server.disconnected.wait(20)


@pytest.mark.parametrize("connections", [1, 2])
def test_time_limit_applies_to_queued_document(gateway, connections):
    with DrippingServer() as server:
        name = add_partner(gateway, server.url, connections=connections)
        first = [gateway.send(b"order", name) for _ in range(6)][0]
        fields = wait_for_outcome(gateway, gateway.send(b"order", name, timeLimit="1s"))
        assert (fields["statusCode"], fields["statusMsg"]) == ("711", "not delivered within its timeLimit")
        assert gateway.get_conversation(first)["state"] == "pending"


def test_slow_partners_leave_threads_for_a_healthy_one(start_server):
    """Synchronous requests start without waiting for a window to grow, so ten partners demand 2,200 threads."""
    names = [f"slow{index}" for index in range(10)]
    operations = {"Orders/1.0/Quote": {"type": "sync", "timeout": "10m"}}
    healthy = start_server()
    with Gateway(drain="100ms") as acme, DrippingServer(b"", b"", interval=60) as slow:
        acme.apply(make_config(
            make_agreement("acme", "globex", make_https_send(healthy.url, tls="off")),
            *(make_agreement("acme", name, make_https_send(slow.url, tls="off"), operations=operations, receive=None)
              for name in names),
            partners={name: {"as2_id": name} for name in names}))
        for name in names:
            for _ in range(220):
                acme.send(b"request", name, operationID="Orders/1.0/Quote")
        assert wait_for_outcome(acme, acme.send(b"order", "globex"))["statusCode"] == "200"


class FlakyPartner:
    """Responds with 503 until it is up, and always with 500 to a document that starts with `poison`."""

    def __init__(self, start_server):
        self.is_up, self.accepted, self.server = False, [], start_server(default=self.respond)

    def respond(self, request):
        if not self.is_up or request.body.startswith(b"poison"):
            return Reply(500 if self.is_up else 503)
        self.accepted.append(int(request.body))
        return Reply()


def test_one_connection_keeps_strict_order_across_an_outage_and_a_restart(start_server):
    partner = FlakyPartner(start_server)
    with Gateway() as acme:
        name = add_partner(acme, partner.server.url, connections=1, retry={"first": "500ms", "max": "2s"})
        for number in range(20):
            acme.send(b"%d" % number, name)
            time.sleep(0.05)
            if number == 9:
                acme.restart()
            partner.is_up = number >= 14
        wait_until(lambda: len(partner.accepted) == 20, "all documents")
    assert partner.accepted == list(range(20))


def test_destination_backs_off_as_a_whole_and_resumes_oldest_first(gateway, start_server):
    partner = FlakyPartner(start_server)
    name = add_partner(gateway, partner.server.url, connections=2, retry={"first": "500ms", "max": "500ms"})
    sent = [gateway.send(b"%d" % number, name) for number in range(30)]
    wait_until(lambda: len(get_failures(gateway, sent[0])) >= 5 and get_failures(gateway, sent[-1]), "five rounds")
    attempt_count, round_count = len(partner.server.requests), len(get_failures(gateway, sent[0]))
    assert attempt_count <= 30 + 2 * round_count + 10
    partner.is_up = True
    wait_until(lambda: len(partner.accepted) == 30, "all documents")
    # One probe may succeed out of turn, and two connections may swap neighbours.
    assert 0 in partner.accepted[:3] and set(partner.accepted[:10]) >= set(range(5))


def test_documents_that_the_partner_cannot_process_do_not_block_others(gateway, start_server):
    partner = FlakyPartner(start_server)
    partner.is_up = True
    name = add_partner(gateway, partner.server.url, retry={"first": "1s", "max": "1h"})
    poisoned = [gateway.send(b"poison %d" % number, name) for number in range(10)]
    wait_until(lambda: get_failures(gateway, poisoned[-1]), "each to fail")
    for number in range(3):
        assert wait_for_outcome(gateway, gateway.send(b"%d" % number, name))["statusCode"] == "200"


@pytest.mark.parametrize("connections", [1, 8])
def test_documents_for_unavailable_destination_expire_together(gateway, start_server, connections):
    retry = {"first": "1s", "max": "1s", "give_up_after": "4s"}
    name = add_partner(gateway, FlakyPartner(start_server).server.url, connections=connections, retry=retry)
    sent = [gateway.send(b"%d" % number, name) for number in range(20)]
    # One after the other they would take 80 s.
    wait_until(lambda: gateway.get_conversation(sent[-1])["state"] == "failed", "the last to fail", timeout=30)
    assert {wait_for_outcome(gateway, item)["statusCode"] for item in sent} == {"510"}


@contextlib.contextmanager
def fail_thread_creation(gateway):
    """strace makes each new thread fail with EAGAIN, as a limit on tasks does. Such limits exempt root."""
    command = ["strace", "-f", "-o/dev/null", "-etrace=clone,clone3", "-einject=clone,clone3:error=EAGAIN"]
    with subprocess.Popen([*command, f"-p{gateway.process.pid}"], stderr=subprocess.PIPE, text=True) as tracer:
        try:
            require("attached" in tracer.stderr.readline(), "strace cannot attach to the gateway")
            yield
        finally:
            tracer.terminate()


def test_gateway_works_on_when_no_thread_can_be_created(start_server):
    server = start_server(default=lambda request: time.sleep(0.2) or Reply())
    with Gateway() as acme:
        name = add_partner(acme, server.url)
        with fail_thread_creation(acme):
            sent = [acme.send(b"x" * size, name) for size in [1] * 8 + [6 << 20]]
            assert {wait_for_outcome(acme, item)["statusCode"] for item in sent} == {"200"}
        assert len(server.requests) == 9 and "cannot create a thread" in acme.log


class FakeClock:
    """Steps the wall clock of the processes that have `env`."""

    def __init__(self, path, offset="+0"):
        libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        require(libraries, "libfaketime is not installed")
        self.path = path
        self.set_offset(offset)
        self.env = {"LD_PRELOAD": str(libraries[0]), "FAKETIME_TIMESTAMP_FILE": str(path), "FAKETIME_NO_CACHE": "1",
                    "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1",
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def set_offset(self, offset):
        self.path.with_suffix(".new").write_text(offset)
        self.path.with_suffix(".new").replace(self.path)


@pytest.mark.parametrize("offset", ["-1h", "+1h"])
def test_step_of_the_wall_clock_neither_stalls_retries_nor_expires_time_limits(start_server, tmp_path, offset):
    clock, partner = FakeClock(tmp_path / "clock"), FlakyPartner(start_server)
    with Gateway(env=clock.env) as acme:
        name = add_partner(acme, partner.server.url, retry={"first": "2s", "max": "2s"})
        sent = acme.send(b"1", name, timeLimit="10m")
        wait_until(lambda: get_failures(acme, sent), "the first attempt")
        clock.set_offset(offset)
        partner.is_up = True
        assert wait_for_outcome(acme, sent)["statusCode"] == "200"
        events = acme.get_conversation(sent)["events"]
        assert (events[-1]["at"] < events[0]["at"]) == (offset == "-1h"), "the audit keeps the wall clock"


def test_node_whose_clock_is_ahead_does_not_take_over_a_running_transfer(postgres, start_server, tmp_path):
    released = threading.Event()
    server = start_server(default=lambda request: released.wait(60) and Reply())
    with Gateway(database=postgres.new_database()) as first:
        sent = first.send(b"order", add_partner(first, server.url), timeLimit="10m")
        server.wait()
        with Gateway(env=FakeClock(tmp_path / "clock", "+1h").env, **first.get_cluster_settings()):
            time.sleep(2)
            released.set()
            assert wait_for_outcome(first, sent)["statusCode"] == "200"
    assert len(server.requests) == 1
