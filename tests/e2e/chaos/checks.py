"""Invariants checked after fault injection. A violation is a (kind, description) pair."""

import collections
import contextlib

from support import wait_until
from support.gateway import SANITIZER_REPORT

from .environment import LISTENER, NOTIFY, SYNC
from .traffic import compute_digest, generate_reply

# Status codes of expected ERROR messages: a truncated body and a synchronous request timeout.
TRUNCATED, TIMED_OUT = "719", "620"


def wait_until_idle(environment, traffic, timeout):
    """Waits up to `timeout` seconds for all work to finish. collect_violations() reports any unfinished work."""
    traffic.stop_publishing()
    with contextlib.suppress(AssertionError):
        wait_until(lambda: not traffic.publishing and not any(_check_unfinished_work(environment)), timeout=timeout)


def collect_violations(environment, traffic):
    violations = collections.defaultdict(list)
    for check in (_check_requests(traffic), _check_messages(environment, traffic), _check_unfinished_work(environment),
                  _check_audit_logs(environment), _check_process_errors(environment, traffic)):
        for kind, description in check:
            violations[kind].append(description)
    return dict(violations)


def get_timed_out_transactions(traffic):
    return {delivery.transaction for delivery in traffic.deliveries
            if delivery.suffix == "INITIATOR.RESPONSE" and delivery.fields["statusCode"] == TIMED_OUT}


def _check_requests(traffic):
    seen = collections.defaultdict(list)
    for delivery in traffic.deliveries:
        seen[delivery.suffix, delivery.transaction].append(delivery)
    for request in traffic.acknowledged:
        name = request.transaction
        inbound_requests, responses = seen.pop(("RESPONDER.REQUEST", name),
                                               []), seen.pop(("INITIATOR.RESPONSE", name), [])
        is_sync_timeout = request.operation == SYNC and {delivery.fields["statusCode"]
                                                         for delivery in responses} == {TIMED_OUT}
        if not inbound_requests and not is_sync_timeout:
            yield "lost", request
        if len({delivery.id for delivery in inbound_requests}) > 1:
            yield "delivered as new twice", request
        sent = (request.sender, request.receiver, request.digest)
        if any((delivery.fields["fromTp"], delivery.fields["toTp"], delivery.digest) != sent
               for delivery in inbound_requests):
            yield "wrong bytes", request
        if (count := len({delivery.id for delivery in responses})) != 1:
            yield "no INITIATOR.RESPONSE" if count == 0 else "several INITIATOR.RESPONSEs", request
        verdicts = {delivery.id: delivery.fields["verdict"] for delivery in seen["INITIATOR.ACK", name]}
        if request.is_edi and list(verdicts.values()) != ["accepted"]:
            yield "not one INITIATOR.ACK", f"{request}: {verdicts}"
        for response in [] if is_sync_timeout else responses:
            if response.fields["statusCode"] != "200":
                yield "failed", f"{request}: {response.fields['details']}"
            elif request.operation != NOTIFY and response.digest != compute_digest(generate_reply(name)):
                yield "wrong bytes", f"the reply to {request}"
    for suffix, name in seen:
        if suffix in ("RESPONDER.REQUEST", "INITIATOR.RESPONSE"):
            yield "never acknowledged", f"{suffix} of {name}"


def _check_messages(environment, traffic):
    for delivery in traffic.deliveries:
        if delivery.attempt > traffic.confirmed.get(delivery.id, delivery.attempt):
            yield "came again after its confirmation", delivery
        late = delivery.fields.get("statusCode") == TIMED_OUT and delivery.fields.get("operationID") == SYNC
        if delivery.suffix == "ERROR" and delivery.fields["statusCode"] != TRUNCATED and not late:
            yield "false alarm", delivery.fields["details"]
    for api in (environment.nodes[0], environment.partner):
        numbered = {(delivery.sequence, delivery.id)
                    for delivery in traffic.deliveries if delivery.installation == api.installation}
        last = api.get(f"/v1/listeners/{LISTENER}")["sequence"]
        if sorted(sequence for sequence, _ in numbered) != list(range(1, last + 1)):
            yield "sequence broken", f"{api.installation} numbered {last} messages, and {len(numbered)} came"


def _check_unfinished_work(environment):
    for api in (environment.nodes[0], environment.partner):
        for conversation in api.list_conversations(state="open", limit=10):
            yield "never ended", {key: conversation[key] for key in ("id", "role", "state", "transactionID")}
        listener = api.get(f"/v1/listeners/{LISTENER}")
        if listener["backlog"] or listener["parked"]:
            yield "left in a queue", listener
    if (jobs := environment.postgres.sql("SELECT count(*) FROM waybill.jobs")) != "0":
        yield "left in a queue", f"{jobs} jobs"


def _check_audit_logs(environment):
    for gateway in (environment.nodes[1], environment.partner):
        verified = gateway.cli("audit", "verify", check=False)
        if verified.returncode != 0:
            yield "audit verify failed", verified.stdout + verified.stderr


def _check_process_errors(environment, traffic):
    yield from (("unexpected answer", description) for description in traffic.unexpected_responses)
    yield from (("crashed", description) for description in environment.crashes)
    for gateway in environment.gateways:
        if report := SANITIZER_REPORT.search(gateway.log):
            yield "sanitizer report", gateway.log[report.start():][:8000]
