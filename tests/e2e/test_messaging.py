"""Certified messaging through the HTTP API."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Gateway, make_agreement, make_as2_send, make_config, new_id, reserve_port, wait_until

SETTINGS = {"high_watermark": 40, "low_watermark": 10, "max_attempts": 3, "reliable_buffer": "1s",
            "redelivery": {"first": "300ms", "max": "600ms"}}


def make_unreachable_config(**extra):
    send = make_as2_send(f"http://127.0.0.1:{reserve_port()}/as2",
                         retry={"first": "1h", "max": "1h", "give_up_after": "7d"})
    return make_config(make_agreement("acme", "globex", send), make_agreement("acme", "initech", send), **extra)


@pytest.fixture(scope="module")
def gateway():
    with Gateway(messaging=SETTINGS) as instance:
        instance.apply(make_unreachable_config())
        yield instance


@pytest.fixture
def name(gateway):
    """A listener, whose name is also its subject."""
    listener_name = new_id("L")
    gateway.register(listener_name, listener_name)
    return listener_name


def publish(gateway, subject, *bodies, **fields):
    return [gateway.publish(subject, body, **fields).expect(202).json() for body in bodies]


def get_payloads(messages):
    return [m.payload for m in messages]


def post_action(gateway, name, verb, body=None, **query):
    return gateway.request("POST", f"/v1/listeners/{name}/{verb}", body, **query).expect(200).json()


def test_wildcards_and_letter_case(gateway):
    root = new_id()
    patterns = {"a.b": [b"a.b"], "a.*": [b"a.b", b"a.B"], "a.>": [b"a.b", b"a.B", b"a.b.c"], "*.*.c": [b"a.b.c"],
                ">": [b"a", b"a.b", b"a.B", b"a.b.c"]}
    listeners = {pattern: gateway.create_listener(f"{root}.{pattern}") for pattern in patterns}
    for subject in ("a", "a.b", "a.B", "a.b.c"):
        publish(gateway, f"{root}.{subject}", subject.encode())
    assert {pattern: get_payloads(listener.all()) for pattern, listener in listeners.items()} == patterns


@pytest.mark.parametrize("subject, status, expected_error", [
    ("nobody.listens", 404, "no listener"), ("a.*", 400, "wildcard"), ("a..b", 400, "empty"),
    ("a." * 128 + "a", 400, "255"), ("a" * 253, 400, "252"),
    ("AX.BC.BC-ACME.EZComm.INITIATOR.REQEST", 400, "INITIATOR.REQUEST"),
    ("AX.BC.BC-ACME.EZComm.RESPONDER.REQUEST", 400, "takes nothing")])
def test_invalid_subject_is_rejected_with_reason(gateway, subject, status, expected_error):
    assert expected_error in gateway.publish(subject, b"x").expect(status).json()["detail"]


def test_backlog_order_survives_kill(gateway, name):
    bodies = [b"%d" % n for n in range(30)]
    publish(gateway, name, *bodies, colour="blau")
    leased = gateway.pull(name, max=5, lease="500ms")
    gateway.kill()
    gateway.start()
    time.sleep(0.5)
    redelivered = gateway.pull(name)
    assert get_payloads(redelivered) == bodies and [m["sequence"] for m in redelivered] == list(range(1, 31))
    assert [(m["id"], m["attempt"]) for m in redelivered[:5]] == [(m["id"], 2) for m in leased]
    assert redelivered[0].fields["colour"] == "blau"
    assert gateway.confirm(name, leased) == {"confirmed": 0, "stale": [m.delivery for m in leased]}
    assert gateway.confirm(name, redelivered) == {"confirmed": 30, "stale": []}
    assert gateway.get(f"/v1/listeners/{name}")["backlog"] == 0


def test_a_lease_can_be_extended_and_released(gateway, name):
    publish(gateway, name, b"slow")
    leased = gateway.pull(name, lease="1s", worker="w")
    assert gateway.settle(name, "extend", leased, lease="1h")["extended"] == 1
    assert gateway.pull(name, wait="1500ms") == []
    for _ in range(SETTINGS["max_attempts"] + 1):
        assert post_action(gateway, name, "release", worker="w") == {"released": 1}
        assert get_payloads(gateway.pull(name, worker="w")) == [b"slow"]


def test_a_message_that_keeps_failing_is_parked_and_replayable(gateway, name):
    sent, _ = publish(gateway, name, b"poison", b"good")
    poison = gateway.pull(name, max=1)
    rejected_at = time.monotonic()
    gateway.settle(name, "reject", poison, reason="cannot parse")
    seen = []
    while len(seen) < 3:
        for message in gateway.pull(name, wait="30s"):
            seen.append(message.payload)
            gateway.settle(name, *(("confirm", [message]) if message.payload == b"good" else ("reject", [message])))
    assert sorted(seen) == [b"good", b"poison", b"poison"] and time.monotonic() - rejected_at >= 0.9
    assert gateway.inbox.wait("ERROR", sent["transactionID"]).fields["listener"] == name
    assert [m["sequence"] for m in gateway.get(f"/v1/listeners/{name}/parked")["messages"]] == [1]
    assert {"backlog": 0, "parked": 1}.items() <= gateway.get(f"/v1/listeners/{name}").items()
    assert post_action(gateway, name, "replay", {"sequences": [1]}) == {"replayed": 1}
    gateway.confirm(name, gateway.pull(name))
    events = gateway.wait_for_state(sent, "completed")["events"]
    kinds = [event["kind"] for event in events if not event["detail"].startswith("ERROR")]
    assert kinds == ["published", "rejected", "rejected", "parked", "replayed", "confirmed", "completed"]


def test_a_message_that_kills_its_workers_is_parked(gateway, name):
    publish(gateway, name, b"deadly")
    attempts = [gateway.pull(name, lease="1ms", wait="30s")[0]["attempt"] for _ in range(3)]
    wait_until(lambda: not gateway.pull(name) and gateway.get(f"/v1/listeners/{name}")["parked"])
    assert attempts == [1, 2, 3]


def test_expiry_reports_unconfirmed_listeners_and_sends_advisory(gateway):
    subject, advisory_subject = new_id(), new_id()
    advisories = gateway.create_listener(advisory_subject)
    prompt, slow, absent = (gateway.create_listener(subject) for _ in range(3))
    [sent] = publish(gateway, subject, b"x", timeLimit="3s", advisorySubject=advisory_subject)
    prompt.wait()
    error_text = gateway.inbox.wait("ERROR", sent["transactionID"]).fields["statusMsg"]
    assert [listener.name in error_text for listener in (prompt, slow, absent)] == [False, True, True]
    assert gateway.wait_for_state(sent, "failed")["statusCode"] == 711 and slow.all() == []
    publish(gateway, subject, b"y", advisorySubject=advisory_subject)
    for listener in (prompt, slow, absent):
        listener.all()
    received_advisories = [(m.fields["advisory"], m.fields.get("listener")) for m in advisories.all()]
    assert received_advisories == [("confirmed", prompt.name), ("failed", None), ("confirmed", prompt.name),
                                   ("confirmed", slow.name), ("confirmed", absent.name), ("complete", None)]


def test_message_time_limit_overrides_default():
    with Gateway(messaging={"time_limit": "300ms"}) as gateway:
        gateway.register("erp", "orders")
        lasting = publish(gateway, "orders", b"lasting", timeLimit="1h")
        gateway.wait_for_state(publish(gateway, "orders", b"fleeting")[0], "failed")
        assert gateway.get_conversation(lasting[0])["state"] == "awaiting-confirmation"
        # The ERROR had no listener, and has been waiting for one.
        assert gateway.inbox.wait("ERROR").fields["subject"] == "orders"


def test_backlog_discard_is_explicit_and_audited(gateway, name):
    first, _ = publish(gateway, name, b"1", b"2")
    assert "backlog of 2" in gateway.request("DELETE", f"/v1/listeners/{name}").expect(409).json()["detail"]
    assert post_action(gateway, name, "give-up") == {"givenUp": 2}
    assert f"{name} gave up" in gateway.wait_for_state(first, "cancelled")["events"][1]["detail"]
    publish(gateway, name, b"3")
    gateway.request("DELETE", f"/v1/listeners/{name}", discard="true").expect(204)
    gateway.publish(name, b"4").expect(404)


def test_apply_keeps_backlog_without_discard_option(gateway):
    listeners = {"billing": {"subject": "billing.>", "description": "Rechnungen"}}
    gateway.apply(make_unreachable_config(listeners=listeners))
    publish(gateway, "billing.new", b"invoice")
    assert gateway.register("billing", "billing.>")["description"] == "Rechnungen"
    assert "backlog" in gateway.apply(make_unreachable_config(), check=False).stderr
    assert gateway.get("/v1/listeners/billing")["backlog"] == 1
    gateway.apply(make_unreachable_config(), "--discard")
    gateway.request("GET", "/v1/listeners/billing").expect(404)


def test_cancel_removes_message_from_backlog(gateway, name):
    first, _ = publish(gateway, name, b"mistake", b"right")
    gateway.request("POST", f"/v1/conversations/{first['conversation']}/cancel").expect(200)
    assert get_payloads(gateway.pull(name)) == [b"right"]


def start_pull(pool, gateway, name, worker, **query):
    pulled = pool.submit(gateway.pull, name, worker=worker, wait="30s", max=1, **query)
    # The API does not expose waiting pulls, so allow ample time for this one to arrive.
    time.sleep(0.7)
    return pulled


def test_highest_weight_worker_with_capacity_is_selected(gateway, name):
    with ThreadPoolExecutor() as pool:
        light = start_pull(pool, gateway, name, "light", weight=1)
        heavy = start_pull(pool, gateway, name, "heavy", weight=9, tasks=1)
        publish(gateway, name, b"first")
        leased = heavy.result()
        heavy = start_pull(pool, gateway, name, "heavy", weight=9, tasks=1)
        publish(gateway, name, b"second", b"third")
        assert get_payloads(leased + light.result()) == [b"first", b"second"] and not heavy.done()
        gateway.confirm(name, leased)
        assert get_payloads(heavy.result()) == [b"third"]


def test_equal_weight_workers_are_served_round_robin(gateway, name):
    with ThreadPoolExecutor() as pool:
        pulls = {worker: start_pull(pool, gateway, name, worker) for worker in "ab"}
        served = ""
        for _ in range(4):
            publish(gateway, name, b"x")
            [worker] = wait_until(lambda: [w for w, pulled in pulls.items() if pulled.done()])
            served += worker
            pulls[worker] = start_pull(pool, gateway, name, worker)
        publish(gateway, name, b"x", b"x")
    assert served == "abab"


def test_heartbeats_extend_leases_and_timeout_triggers_redelivery(gateway, name):
    publish(gateway, name, b"long job")
    gateway.pull(name, worker="first", lease="3500ms")
    for _ in range(5):
        last_heartbeat = time.monotonic()
        assert post_action(gateway, name, "heartbeat", worker="first") == {"tasks": 1}
        assert gateway.pull(name, worker="second", wait="900ms") == []
    assert get_payloads(gateway.pull(name, worker="second", wait="30s")) == [b"long job"]
    assert time.monotonic() - last_heartbeat >= 3.5
    assert post_action(gateway, name, "heartbeat", worker="first") == {"tasks": 0}


def test_a_worker_that_replaces_a_dead_one_keeps_the_order(gateway, name):
    publish(gateway, name, b"1", b"2")
    gateway.pull(name, worker="dead", lease="3500ms", max=1)
    post_action(gateway, name, "join")
    assert get_payloads(gateway.pull(name, worker="successor")) == [b"1", b"2"]


def test_racing_workers_get_each_message_once(gateway, name):
    def work(worker):
        received = []
        while not is_finished or gateway.get(f"/v1/listeners/{name}")["backlog"]:
            messages = gateway.pull(name, worker=worker, max=3, wait="200ms")
            received += get_payloads(messages)
            gateway.confirm(name, messages)
        return received

    def send(body):
        wait_until(lambda: gateway.publish(name, body).expect(202, 429).status == 202)

    is_finished, bodies = False, [b"%03d" % n for n in range(150)]
    with ThreadPoolExecutor(8) as pool:
        workers = [pool.submit(work, f"w{n}") for n in range(4)]
        try:
            list(pool.map(send, bodies))
        finally:
            is_finished = True
        assert sorted(body for worker in workers for body in worker.result()) == bodies


def test_reliable_listener_receives_lost_message_count(gateway):
    subject = new_id()
    name = gateway.request("POST", "/v1/listeners", {"subject": subject}).expect(201).json()["name"]
    publish(gateway, subject, b"missed", b"missed")
    wait_until(lambda: gateway.get(f"/v1/listeners/{name}")["backlog"] == 0)
    assert post_action(gateway, name, "pull", wait="30s") == {"messages": [], "lost": 2}
    with ThreadPoolExecutor() as pool:
        pulled = start_pull(pool, gateway, name, "")
        publish(gateway, subject, b"seen")
        assert get_payloads(pulled.result()) == [b"seen"]
    wait_until(lambda: gateway.get(f"/v1/listeners/{name}")["backlog"] == 0)
    assert post_action(gateway, name, "pull") == {"messages": []}


def test_tap_does_not_consume_messages(gateway, name):
    tap = gateway.create_listener(">", kind="tap")
    by_subject = gateway.create_listener(gateway.make_subject("INITIATOR.REQUEST"))
    [sent] = publish(gateway, name, b"private")
    request = gateway.send(b"order", "globex")
    gateway.publish("mistyped", b"x").expect(404)
    assert get_payloads(tap.all()) == [b"private", b"order"] and get_payloads(by_subject.all()) == [b"order"]
    assert gateway.get_conversation(sent)["state"] == "awaiting-confirmation"
    assert get_payloads(gateway.pull(name)) == [b"private"]
    wait_until(lambda: "attempt-failed" in str(gateway.get_conversation(request)))
    gateway.request("DELETE", f"/v1/listeners/{tap.name}").expect(204)


def test_backpressure_lasts_from_high_to_low_watermark(gateway, name):
    first = publish(gateway, name, *[b"x"] * 40)[0]
    rejected = gateway.publish(name, b"x").expect(429)
    assert rejected.headers["Retry-After"] and name in rejected.json()["detail"]
    gateway.publish(name, b"x", transactionID=first["transactionID"]).expect(200)
    gateway.confirm(name, gateway.pull(name, max=29))
    gateway.publish(name, b"x").expect(429)
    gateway.confirm(name, gateway.pull(name, max=1))
    gateway.publish(name, b"x").expect(202)
    assert len(gateway.pull(name)) == 11


def test_full_partner_queue_does_not_block_other_partners(gateway):
    for _ in range(40):
        gateway.send(b"x", "initech")
    gateway.publish(gateway.make_subject("INITIATOR.REQUEST"), b"x", toTp="initech").expect(429)
    gateway.send(b"x", "globex")


def test_large_payloads_come_by_url_and_a_pull_is_bounded(gateway, name):
    large, medium = bytes(range(256)) * 5000, b"m" * 256 * 1024
    publish(gateway, name, large, b"", *[medium] * 35)
    pulled = gateway.pull(name)
    assert "payload" not in pulled[0] and get_payloads(pulled[:3]) == [large, b"", medium]
    assert (len(pulled), len(gateway.pull(name))) == (34, 3)
